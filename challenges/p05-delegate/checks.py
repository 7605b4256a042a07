from pydantic_ai.exceptions import AgentRunError, ModelHTTPError, UsageLimitExceeded
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.prompt_check import check_prompt
from routelings.course.stub_model import ModelCall, StubReply, StubScript, StubToolCall, format_stub_answer
from routelings.runner.route_line import find_mentioned_labels

LABELS = ["weather", "booking", "general"]
# The questions differ from QUERY and contradict their tools' topics, so only the tool call's arguments can pass.
QUERY = "Where can I eat near the museum?"
QUESTIONS = {"weather": "Is the museum open?", "booking": "Is it windy?", "general": "Are there any flights?"}
TEST_REQUEST_LIMIT = 2
SUMMARY = format_stub_answer("supervisor")


def create_supervisor_script(*tools: str, failing: str = "", rounds: int = 1) -> StubScript:
    """Create a script whose supervisor calls `tools` in parallel, `rounds` times, and then answers."""

    def reply_to_call(call: ModelCall) -> StubReply:
        if call.agent == failing:
            raise ModelHTTPError(503, "scripted")
        if call.schema:
            return {"category": "general"}
        completed_rounds = sum(message.kind == "response" for message in call.messages)
        if call.agent != "supervisor" or completed_rounds >= rounds:
            return format_stub_answer(call.agent)
        first_argument = {
            tool.name: list(tool.parameters_json_schema.get("properties", ()))[:1]
            for tool in call.parameters.function_tools
        }
        tool_calls = [
            StubToolCall(tool, dict.fromkeys(first_argument[tool], QUESTIONS[tool]))
            for tool in tools
            if tool in call.tools
        ]
        return tool_calls or SUMMARY

    return reply_to_call


async def run_supervisor(context: CheckContext, script: StubScript, *, may_crash: bool = False) -> CheckRun:
    """Run the supervisor directly, so that TODOs 1 and 2 do not depend on TODO 3."""
    supervisor = context.get_symbol("supervisor")
    return await context.call_function(lambda: supervisor.run(QUERY), script, may_crash=may_crash)


async def run_all_tools(context: CheckContext) -> CheckRun:
    return await run_supervisor(context, create_supervisor_script(*LABELS))


def list_question_recipients(tool: str, run: CheckRun) -> list[str]:
    """Return the specialists that received the question passed to `tool`."""
    return [call.agent for call in run.calls if call.agent != "supervisor" and QUESTIONS[tool] in call.prompt]


def list_specialists(run: CheckRun) -> list[str]:
    return sorted(call.agent for call in run.calls if call.agent != "supervisor")


def format_agents(agents: list[str]) -> str:
    return " and ".join(f"`{agent}`" for agent in agents) or "no specialist"


@define_check(1, "A tool asks its specialist, and returns the answer")
async def check_tool_asks_its_specialist(context: CheckContext) -> None:
    run = await context.run_once(run_all_tools)
    recipients = list_question_recipients("weather", run)
    assert_that(
        recipients == ["weather_expert"],
        f"The supervisor gave `weather` a question, and it reached {format_agents(recipients)}.",
        "a run of `weather_expert` on that question.",
    )
    returned = "".join(run.calls[-1].tool_results[:1])
    assert_that(
        format_stub_answer("weather_expert") in returned and "AgentRunResult" not in returned,
        f"The tool returned “{returned[:120]}”.",
        "the `.output` of the specialist's run.",
    )


@define_check(1, "A `[route]` line names the specialist")
async def check_route_line_names_specialist(context: CheckContext) -> None:
    lines = [route.line for route in (await context.run_once(run_all_tools)).record.routes]
    assert_that(
        any(find_mentioned_labels(line, LABELS) == ["weather"] for line in lines),
        f"The supervisor called `weather`, and the line was “{lines[0]}”."
        if lines
        else "No `[route]` line was printed.",
        "a line such as `[route] weather  chosen by the supervisor`",
    )


@define_check(1, "The specialist's request counts towards the supervisor's usage")
async def check_usage_is_shared(context: CheckContext) -> None:
    run = await context.run_once(run_all_tools)
    assert_that(list_specialists(run), "No specialist ran.", "a run with `usage=ctx.usage`.")
    counted = run.value.usage.requests
    assert_that(
        counted == len(run.calls),
        f"{len(run.calls)} requests were made, but the supervisor's usage counts {counted}.",
        "`usage=ctx.usage` on the specialist's run. Without it, totals and limits miss that work.",
    )


@define_check(1, "A failing specialist doesn't end the run")
async def check_failure_is_reported(context: CheckContext) -> None:
    run = await run_supervisor(context, create_supervisor_script("weather", failing="weather_expert"), may_crash=True)
    assert_that(list_specialists(run), "No specialist ran.", "a run of `weather_expert`, with its errors caught.")
    assert_that(
        not run.record.problem,
        "The check made `weather_expert`'s model fail, and the whole run failed with it.",
        "`AgentRunError` caught, and `ToolFailed` raised, so that the supervisor can go on.",
    )


@define_check(1, "An error that is not a model's ends the run")
async def check_other_errors_propagate(context: CheckContext) -> None:
    await assert_errors_propagate(
        context,
        lambda: context.get_symbol("supervisor").run(QUERY),
        agent="weather_expert",
        caught_type=AgentRunError,
        script=create_supervisor_script("weather"),
    )


async def require_all_tools(context: CheckContext) -> ModelCall:
    call = (await context.run_once(run_all_tools)).calls[0]
    missing = [label for label in LABELS if label not in call.tools]
    assert_that(
        not missing,
        f"The supervisor is offered {format_agents(list(call.tools))}, but no tool named {' or '.join(missing)}.",
        "one tool for each specialist, registered with `@supervisor.tool`.",
    )
    return call


@define_check(2, "`booking` and `general` reach their own specialists")
async def check_each_tool_has_its_specialist(context: CheckContext) -> None:
    await require_all_tools(context)
    for label in ("booking", "general"):
        recipients = list_question_recipients(label, await context.run_once(run_all_tools))
        assert_that(
            recipients == [f"{label}_expert"],
            f"The supervisor gave `{label}` a question, and it reached {format_agents(recipients)}.",
            f"`{label}_expert`." + ("" if recipients else " This needs TODO 1 too."),
        )


@define_check(2, "The docstrings describe the tools well")
async def check_tools_are_described(context: CheckContext) -> str:
    call = await require_all_tools(context)
    for label in LABELS:
        assert_that(
            call.tools[label].strip(), f"`{label}` has no description.", "a docstring that says what belongs there."
        )
    return await check_prompt(context, call)


@define_check(3, "The supervisor gets the query, and writes the reply")
async def check_supervisor_answers(context: CheckContext) -> None:
    run = await context.run_query(QUERY, create_supervisor_script())
    calls = run.get_agent_calls("supervisor")
    assert_that(calls, "`handle` never ran `supervisor`.", "a run of `supervisor` in `by_supervisor`.")
    assert_that(
        not run.get_agent_calls("triage"), "`triage` ran too.", "no call to `by_router`: the supervisor chooses."
    )
    assert_that(QUERY in calls[0].prompt, f"`supervisor` was given “{calls[0].prompt}”.", f"the query, “{QUERY}”")
    assert_that(
        SUMMARY in run.record.text, f"`handle` gave “{run.record.text}”.", "the `.output` of `supervisor`'s run."
    )


@define_check(3, "A supervisor that never stops is stopped")
async def check_requests_are_limited(context: CheckContext) -> None:
    limit = context.get_symbol("MAX_REQUESTS")
    rounds = min(limit, 15) + 1
    vars(context.router.module)["MAX_REQUESTS"] = TEST_REQUEST_LIMIT  # only saves time: a hard-coded limit also passes
    try:
        run = await context.run_query(QUERY, create_supervisor_script("weather", rounds=rounds), may_crash=True)
    finally:
        vars(context.router.module)["MAX_REQUESTS"] = limit
    request_count = len(run.get_agent_calls("supervisor"))
    assert_that(request_count, "`handle` never ran `supervisor`.", "a run with `usage_limits`.")
    assert_that(
        request_count < rounds,
        f"The check had the supervisor call a tool over and over, and nothing stopped it in {request_count} requests.",
        "`usage_limits=UsageLimits(request_limit=MAX_REQUESTS)` on its run.",
    )
    assert_that(
        len(run.calls) in (TEST_REQUEST_LIMIT, limit + limit % 2),  # a round is two requests
        f"With MAX_REQUESTS set to {TEST_REQUEST_LIMIT}, the run made {len(run.calls)} requests in all.",
        "`request_limit=MAX_REQUESTS`. `tool_calls_limit` counts tool calls, not the requests that are billed.",
    )
    error = run.record.problem and run.record.problem.message.partition(":")[0]
    assert_that(
        not error and run.record.text,
        f"At the limit, `handle` raised `{error}`." if error else "At the limit, `handle` gave no answer.",
        "`UsageLimitExceeded` caught, and an apology returned.",
    )


@define_check(3, "A rejected key or an outage stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    await assert_errors_propagate(context, QUERY, agent="supervisor", caught_type=UsageLimitExceeded)


@define_check(3, "A query that a specialist answered counts as routed")
async def check_answered_query_is_routed(context: CheckContext) -> None:
    routes = (await context.run_query(QUERY, create_supervisor_script("weather"))).record.routes
    assert_that(
        all(route.labels for route in routes),
        f"The supervisor called `weather`, and the route lines were {[route.line for route in routes]}.",
        "`[route] ?` only if no tool was called.",
    )


@define_check(3, "The router still works beside it")
async def check_router_still_works(context: CheckContext) -> None:
    run = await context.run_query(QUERY, create_supervisor_script("weather"), strategy="router")
    agents = [call.agent for call in run.calls]
    assert_that(
        agents == ["triage", "general_expert"],
        f"With the strategy router, {format_agents(agents)} ran.",
        "`triage` and one specialist, as in the starter.",
        "`by_router` in start/delegate.py",
    )
