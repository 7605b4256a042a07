"""Run a reference in the test process, on stub models or on the matcher."""

from contextlib import contextmanager

from pydantic_ai.models.test import TestModel
from routelings.course.catalog import COURSE_DIRECTORY, find_challenge
from routelings.course.check_api import create_stub_builder
from routelings.course.prompt_check import load_labelled_cases
from routelings.models.current import override_models
from routelings.models.matcher.model import MatcherModel
from routelings.models.settings import Settings
from routelings.runner.capabilities import intercept_models
from routelings.runner.imports import LocalImports
from routelings.runner.route_line import parse_route
from routelings.runner.router import load_router


def load_reference(challenge, source=None):
    """Load the challenge's reference as a new module, from `source` if given."""
    try:
        return load_router(COURSE_DIRECTORY / "finish" / find_challenge(challenge).file, source).module
    finally:
        LocalImports.deactivate()


def load_cases(challenge):
    return load_labelled_cases(find_challenge(challenge).cases_path)


@contextmanager
def use_stub_models(script):
    """Replace every model with a stub that runs `script`, and yield the list of calls."""
    calls = []
    builder = create_stub_builder(lambda call: calls.append(call) or script(call))
    with (
        override_models(Settings(), builder),
        intercept_models(traced=True),
    ):  # tracing gives a script the agents' names
        yield calls


async def run_with_stubs(handle, query, script):
    """Return the answer of `handle(query)` and its model calls."""
    with use_stub_models(script) as calls:
        return await handle(query), calls


async def run_on_matcher(agent, text):
    with override_models(Settings()):
        return (await agent.run(text)).output


def use_matcher_with_stub_chat():
    """Use the matcher for classification, and a fixed reply for text output."""
    matcher = MatcherModel(TestModel(custom_output_text="An answer."))
    return override_models(Settings(), lambda spec: matcher)


def read_printed_routes(capsys):
    """Return the labels printed since the last read, with "*" appended to a fallback."""
    routes = filter(None, map(parse_route, capsys.readouterr().out.splitlines()))
    return [",".join(route.labels) + ("*" if route.fallback else "") for route in routes]
