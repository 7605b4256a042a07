"""The interceptor sees every agent's requests, and telemetry settings have no effect on it."""

import json

import pytest
from routelings.models.providers.catalog import PROVIDERS

from tests.support.lab import CLASSIFIER_ROUTER
from tests.support.provider_mock import ProviderMock
from tests.support.routers import run_router

TELEMETRY_SETTINGS = {
    "OTEL_SDK_DISABLED": "true",
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "5",
    "OTEL_ATTRIBUTE_COUNT_LIMIT": "1",
    "OTEL_TRACES_SAMPLER": "always_off",
    "OTEL_PROPAGATORS": "not-installed",
}

OWN_AGENT = """
from pydantic_ai import Agent
from pydantic_ai.capabilities import Hooks
from pydantic_ai.models.test import TestModel

def look_up(order: int) -> str:
    return "shipped"

async def handle(query):
    clerk = Agent(TestModel(custom_output_text="Done."), instructions="Be brief.", tools=[look_up])
    {}
"""


@pytest.mark.parametrize(
    "call",
    [
        "await clerk.run(query)",
        "await clerk.run(query, capabilities=[Hooks()])",
        "async with clerk.run_stream(query) as result: await result.get_output()",
        "async with clerk.iter(query) as run: [node async for node in run]",
        "await __import__('asyncio').to_thread(lambda: setattr(clerk, 'name', 'clerk') or clerk.run_sync(query))",
    ],
)
def test_every_way_to_run_an_agent_is_traced(worker, workspace, call):
    """Fails if pydantic-ai stops running agents through `Agent.iter`."""
    path = workspace.root / "router.py"
    path.write_text(OWN_AGENT.format(call))
    (record,) = run_router(worker, workspace, path, "Where is it?")
    assert record.problem is None
    agent, tool = record.build_trace()
    assert (agent.span.name, tool.span.name, tool.depth, tool.span.reply) == ("clerk", "look_up", 1, "shipped")
    first, second = agent.request_spans
    assert (first.instructions, first.prompt, second.reply) == ("Be brief.", "Where is it?", "Done.")
    assert "user: look_up: shipped" in second.prompt
    assert first.input_tokens > 0


def remove_timings(value):
    if isinstance(value, dict):
        return {key: remove_timings(item) for key, item in value.items() if key not in ("seconds", "start", "end")}
    return list(map(remove_timings, value)) if isinstance(value, list) else value


def test_telemetry_settings_change_no_trace_and_no_usage(run_cli, workspace):
    (workspace.root / "router.py").write_text(CLASSIFIER_ROUTER)
    (workspace.root / "cases.csv").write_text("text,label\nrefund please,billing\nit crashes,technical\n")
    with ProviderMock() as provider:
        environment = provider.build_environment(PROVIDERS["openai"].example_spec)
        arguments = ("run", "router.py", "-q", "refund please", "--json")
        expected = json.loads(run_cli(*arguments, env=environment).stdout)
        actual = json.loads(run_cli(*arguments, env=environment | TELEMETRY_SETTINGS).stdout)
        report = run_cli("eval", "router.py", "cases.csv", "--yes", env=environment | TELEMETRY_SETTINGS).stdout
    assert remove_timings(actual) == remove_timings(expected)
    assert "specialist" in json.dumps(actual)
    assert "2 calls" in report
    assert "free" not in report
