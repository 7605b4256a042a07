from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import create_model
from pydantic_ai import Agent
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.prompt_check import check_prompt
from routelings.course.stub_model import ModelCall, create_script, format_stub_answer

QUERY = "Will it rain on my flight?"  # its keywords match no route that a check selects for it
DESCRIPTION = "taking cats and dogs along"
STEPS = ["vet", "carrier", "packer"]
HISTORY = [("Is my cat too old?", "pets", "Not at nine."), ("Is Oslo cold?", "weather", "In winter.")]


def get_route(context: CheckContext, name: str) -> Any:
    names = [route.name for route in context.get_symbol("ROUTES")]
    assert_that(
        name in names, f"The table has {', '.join(names)}, but no {name}.", f"a `Route` named {name} in `ROUTES`."
    )
    return context.get_symbol("ROUTES")[names.index(name)]


def build_pets_route(context: CheckContext) -> Any:
    """Build a route that the learner's file does not define. Only its last step has memory."""
    steps = [context.get_symbol("Step")(Agent(model, name=name), memory=int(name == STEPS[-1])) for name in STEPS]
    return context.get_symbol("Route")("pets", DESCRIPTION, steps)


@contextmanager
def register_pets_route(context: CheckContext) -> Iterator[None]:
    routes = context.get_symbol("ROUTES")
    routes.append(build_pets_route(context))
    try:
        yield
    finally:
        routes.pop()


def get_triage_call(run: CheckRun) -> ModelCall:
    assert_that(run.get_agent_calls("triage"), "`triage` was not run.", "one call for each query, as in the starter.")
    return run.get_agent_calls("triage")[0]


async def run_pets_query(context: CheckContext) -> CheckRun:
    with register_pets_route(context):
        return await context.run_query(QUERY, create_script(route="pets"), may_crash=True)


async def run_follow(context: CheckContext) -> tuple[CheckRun, list[tuple[str, ...]]]:
    """Call `follow` directly. Return the run, and its model and hook calls in order."""
    events: list[tuple[str, ...]] = []

    def reply_to_call(call: ModelCall) -> str:
        events.append((call.agent,))
        return format_stub_answer(call.agent)

    def record_step(route: Any, step: Any, output: str) -> None:
        events.append((route.name, step.agent.name, output))

    follow = context.get_symbol("follow")
    route = build_pets_route(context)
    return await context.call_function(lambda: follow(route, QUERY, HISTORY, record_step), reply_to_call), events


@define_check(1, "The `weather` specialist has its own model")
async def check_weather_has_its_own_model(context: CheckContext) -> None:
    agent = get_route(context, "weather").steps[-1].agent
    call = (await context.call_function(lambda: agent.run(QUERY), create_script())).calls[0]
    assert_that(
        call.spec == "builtin:small", f"`{call.agent}` doesn't run on `small_model`.", "`Agent(small_model, ...)`."
    )
    assert_that(call.instructions, f"`{call.agent}` has no instructions.", "its `instructions=`, as in the starter.")


@define_check(1, "The `booking` specialist has its own tool and memory")
async def check_booking_has_tool_and_memory(context: CheckContext) -> None:
    steps = get_route(context, "booking").steps
    assert_that(isinstance(steps, Sequence), "Its steps are not in a list.", "`[Step(agent, memory=2)]`.")
    step = steps[-1]
    assert_that(
        isinstance(step, context.get_symbol("Step")),
        f"Its step is a bare {type(step).__name__}.",
        "`Step(agent, memory=2)`.",
    )
    call = (await context.call_function(lambda: step.agent.run(QUERY), create_script())).calls[0]
    assert_that("fare_rules" in call.tools, f"`{call.agent}` is not offered `fare_rules`.", "`tools=[fare_rules]`.")
    assert_that(call.agent == "booking_expert", f"Its agent is named `{call.agent}`.", '`name="booking_expert"`.')
    assert_that(step.memory == 2, f"Its step has `memory={step.memory}`.", "`memory=2` on the `Step`.")


@define_check(1, "The table's descriptions route well")
async def check_descriptions_route_well(context: CheckContext) -> str:
    get_route(context, "booking")
    # The check builds its own prompt from the table, so that it does not depend on TODO 2.
    routes = context.get_symbol("ROUTES")
    labels: Any = Literal[tuple(route.name for route in routes)]
    menu = "\n".join(f"- {route.name}: {route.description}" for route in routes)
    classifier = Agent(model, output_type=create_model("Sorted", route=labels), instructions=menu)
    return await check_prompt(
        context, (await context.call_function(lambda: classifier.run(QUERY), create_script())).calls[0]
    )


@define_check(2, "`triage`'s prompt lists every row, a new one too")
async def check_prompt_comes_from_the_table(context: CheckContext) -> None:
    call = get_triage_call(await context.run_once(run_pets_query))
    rows = [(route.name, route.description) for route in context.get_symbol("ROUTES")] + [("pets", DESCRIPTION)]
    for name, description in rows:
        message_prefix = "The check added a `pets` row, but" if name == "pets" else f"The table has a `{name}` row, but"
        assert_that(
            name in call.get_allowed_labels("route"),
            f"{message_prefix} `triage` can't choose it.",
            "`names` built from `routes`.",
        )
        assert_that(
            name in call.instructions and description in call.instructions,
            f"{message_prefix} the prompt doesn't hold its name and the description from the table.",
            f"a line such as “- {name}: {description}”, built from `routes`.",
        )


@define_check(2, "`classify` offers the table that it is given")
async def check_routes_parameter_is_used(context: CheckContext) -> None:
    routes = [build_pets_route(context), get_route(context, "default")]
    run = await context.call_function(lambda: context.get_symbol("classify")(QUERY, routes), create_script())
    call = get_triage_call(run)
    labels = call.get_allowed_labels("route")
    scenario = "`classify` was given a table with only pets and default, but"
    assert_that(
        sorted(labels) == ["default", "pets"],
        f"{scenario} `triage` could choose {', '.join(labels)}.",
        "`names` built from the `routes` parameter, not from the global `ROUTES`.",
    )
    assert_that(
        DESCRIPTION in call.instructions,
        f"{scenario} the prompt does not describe pets.",
        "`menu` built from the `routes` parameter, not from the global `ROUTES`.",
    )


@define_check(2, "A new row is routed to, with no other edit")
async def check_new_row_is_reached(context: CheckContext) -> None:
    run = await context.run_once(run_pets_query)
    agents = [call.agent for call in run.calls if call.agent != "triage"]
    assert_that(
        run.record.labels == ("pets",) and agents[:1] == STEPS[:1],
        f"The check added a `pets` row and had `triage` choose it, but {f'`{agents[0]}`' if agents else 'nobody'} ran.",
        f"`[route] pets`, and that row's first step, `{STEPS[0]}`.",
    )


@define_check(3, "An unknown label takes `default`, marked as a fallback")
async def check_unknown_takes_default(context: CheckContext) -> None:
    look_up = context.get_symbol("look_up")
    default = get_route(context, "default")
    for label in ("submarines", None):
        for routes in (context.get_symbol("ROUTES"), context.get_symbol("ROUTES")[::-1]):
            run = await context.call_function(
                lambda label=label, routes=routes: look_up(label, routes), create_script(), may_crash=True
            )
            problem = run.record.problem
            actual = f"failed: {problem.message}" if problem else f"gave {getattr(run.value, 'name', run.value)!r}."
            assert_that(
                run.value == default, f"For the label {label!r}, `look_up` {actual}", "the `Route` named default."
            )
    run = await context.run_query(QUERY, create_script(route="submarines"))
    assert_that(
        [(route.labels, route.fallback) for route in run.record.routes] == [(("default",), True)],
        f"`triage` kept saying submarines, and the line was “{' '.join(route.line for route in run.record.routes)}”.",
        "`[route] default (fallback)`, as `handle` prints it in the starter.",
    )


@define_check(3, "A known label takes its own row")
async def check_known_takes_its_row(context: CheckContext) -> None:
    look_up = context.get_symbol("look_up")
    routes = context.get_symbol("ROUTES")
    found = (
        await context.call_function(lambda: [look_up(route.name, routes) for route in routes], create_script())
    ).value
    for route, actual in zip(routes, found, strict=True):
        name = getattr(actual, "name", actual)
        assert_that(
            actual == route, f"For the label {route.name}, `look_up` gave {name!r}.", f"the `Route` named {route.name}."
        )


@define_check(3, "A rejected key or an outage stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    await assert_errors_propagate(
        context, QUERY, agent="triage", caught_type=OutputRetriesExceeded, location="`classify` in start/table.py"
    )


@define_check(4, "Every step runs, each on the one before")
async def check_steps_are_chained(context: CheckContext) -> None:
    run, _ = await context.run_once(run_follow)
    agents = [call.agent for call in run.calls]
    assert_that(
        agents == STEPS,
        f"The check's route has the steps {', '.join(STEPS)}. These ran: {', '.join(agents) or 'none'}.",
        "all three, in order.",
    )
    for before, call in zip([None, *STEPS], run.calls, strict=False):
        assert_that(
            QUERY in call.prompt and (not before or format_stub_answer(before) in call.prompt),
            f"The step `{call.agent}` was given “{call.prompt}”.",
            f"the query, and the output of `{before}`." if before else "the query.",
        )
    assert_that(
        run.value == format_stub_answer(STEPS[-1]), f"`follow` returned “{run.value}”.", "the last step's output."
    )


@define_check(4, "The hook fires after each step")
async def check_hook_runs_after_each_step(context: CheckContext) -> None:
    _, events = await context.run_once(run_follow)
    order = ["the hook" if len(event) > 1 else f"`{event[0]}`" for event in events]
    assert_that(
        order == [part for name in STEPS for part in (f"`{name}`", "the hook")],
        f"A route of three steps ran: {', '.join(order) or 'nothing'}.",
        "a call to `after_step` straight after each step.",
    )
    for name, (_, step, output) in zip(STEPS, events[1::2], strict=True):
        assert_that(
            (step, output) == (name, format_stub_answer(name)),
            f"After `{name}`, the hook was given the step `{step}` and “{output}”.",
            "the route, the step that just ran, and that step's `.output`.",
        )


@define_check(4, "Each step has its own memory")
async def check_memory_is_per_step(context: CheckContext) -> None:
    run, _ = await context.run_once(run_follow)
    agents_with_history = [call.agent for call in run.calls if HISTORY[0][0] in call.text]
    assert_that(
        agents_with_history == STEPS[-1:] and not any(HISTORY[1][0] in call.text for call in run.calls),
        f"Only the last step has a memory, but earlier turns went to: {', '.join(agents_with_history) or 'no step'}.",
        "`message_history=recall(step, route, history)` on each step's run.",
    )
