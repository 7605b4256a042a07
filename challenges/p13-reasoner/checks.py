import json
from unittest.mock import patch

from pydantic_ai import Agent
from pydantic_ai.exceptions import AgentRunError, OutputRetriesExceeded
from routelings import model
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.stub_model import ModelCall, StubReply, StubScript, create_script

REQUEST = "Sort out my trip."
# Each label contradicts its task's keywords, so only a router that uses `triage`'s output passes.
ROUTES = {"Find a hotel.": "weather", "Pick a museum.": "booking", "Check the forecast.": "general"}
REFUSED = "Rent a boat."
NEXT_TASK = "Buy a map."
PLAN = [*ROUTES, REFUSED, NEXT_TASK, "Pack a bag."]
REWORDED = "Pick a museum near that hotel."
STEP_LIMIT = 4


def format_task_result(task: str) -> str:
    return f"<the result of: {task}>"


def list_steps(run: CheckRun) -> list[tuple[str, str]]:
    """Return each (label, task) that reached a specialist."""
    return [(call.agent.removesuffix("_expert"), call.prompt) for call in run.calls if call.agent.endswith("_expert")]


def format_steps(steps: list[tuple[str, str]]) -> str:
    return ", then ".join(f"{label} (“{task}”)" for label, task in steps) or "nobody"


async def run_request(context: CheckContext, script: StubScript, may_crash: bool = False) -> CheckRun:
    """Run REQUEST. A specialist with a custom model, such as the lesson's refuser, is moved to the stub model."""
    specialists = context.get_symbol("specialists")
    unscripted = [label for label, agent in specialists.items() if agent.model is not model]
    with patch.dict(specialists, {label: Agent(model, name=f"{label}_expert") for label in unscripted}):
        return await context.run_query(REQUEST, script, may_crash=may_crash)


async def run_long_request(context: CheckContext) -> CheckRun:
    """Complete three tasks, the second reworded by the reviser. The fourth is refused, and reaches STEP_LIMIT."""

    async def classify(task):  # saves five agent runs; the other checks use the learner's `classify`
        label = ROUTES.get(PLAN[1] if task.text == REWORDED else task.text)
        others = [label for label in ROUTES.values() if label not in task.refused_by]
        return context.get_symbol("Verdict")([label] if label else others, "(scripted)")

    def reply_to_call(call: ModelCall) -> StubReply:
        if call.agent == "planner":
            return {"tasks": PLAN}
        if call.agent == "reviser":
            return {"tasks": [REWORDED if task == PLAN[1] else task for task in json.loads(call.prompt)]}
        return context.get_symbol("HAND_BACK") if call.prompt == REFUSED else format_task_result(call.prompt)

    context.get_symbol("MAX_STEPS"), context.get_symbol("classify")
    with patch.multiple(context.router.module, MAX_STEPS=STEP_LIMIT, classify=classify):
        return await run_request(context, reply_to_call)


async def run_simple_request(context: CheckContext) -> CheckRun:
    def reply_to_call(call: ModelCall) -> StubReply:
        return {"routes": ["booking", "booking"], "tasks": []} if call.schema else format_task_result(call.prompt)

    return await run_request(context, reply_to_call)


@define_check(1, "A long request reaches three specialists, in order")
async def check_three_specialists_run_in_order(context: CheckContext) -> None:
    run = await context.run_once(run_long_request)
    steps = [(label, PLAN[1] if task == REWORDED else task) for label, task in list_steps(run)[:3]]
    expected = [(label, task) for task, label in ROUTES.items()]
    assert_that(
        steps == expected,
        f"`triage` named three routes, and the work went to {format_steps(list_steps(run)[:3])}.",
        f"{format_steps(expected)}.",
    )
    for _, task in list_steps(run)[:3]:
        assert_that(
            format_task_result(task) in run.record.text,
            f"The reply lacks the result of “{task}”.",
            "all three results.",
        )


@define_check(1, "A simple request skips planning")
async def check_simple_skips_planning(context: CheckContext) -> None:
    run = await context.run_once(run_simple_request)
    agents = [call.agent for call in run.calls if call.agent != "reviser"]
    assert_that(
        agents == ["triage", "booking_expert"],
        f"`triage` said booking, booking, and these ran: {', '.join(agents)}.",
        "`triage` and `booking_expert` alone: one label, even if named twice, needs no plan.",
    )


@define_check(1, "Two labels are planned, and an empty plan keeps the request")
async def check_empty_plan_keeps_request(context: CheckContext) -> None:
    run = await context.call_function(
        lambda: context.get_symbol("first_plan")(REQUEST), create_script(routes=["booking", "weather"], tasks=[])
    )
    assert_that(
        run.get_agent_calls("planner"),
        "`triage` named two different routes, and `planner` was not run.",
        "a plan for two or more labels.",
    )
    tasks = [task.text for task in run.value or ()]
    assert_that(tasks == [REQUEST], f"`planner` gave no tasks, and `first_plan` returned {tasks}.", "`whole`.")


@define_check(1, "A rejected key or an outage stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    location = "the `except` clauses in start/reasoner.py"
    await assert_errors_propagate(
        context, REQUEST, agent="triage", caught_type=OutputRetriesExceeded, location=location
    )
    script = create_script(routes=["general", "booking"], tasks=[])
    for agent in ("planner", "general_expert"):
        await assert_errors_propagate(
            context, REQUEST, agent=agent, caught_type=AgentRunError, script=script, location=location
        )


@define_check(2, "The step limit ends the work, with what was done")
async def check_stops_at_the_limit(context: CheckContext) -> None:
    run = await context.run_once(run_long_request)
    assert_that(
        len(list_steps(run)) == STEP_LIMIT,
        f"With MAX_STEPS set to {STEP_LIMIT} and {len(PLAN)} tasks to plan, {len(list_steps(run))} steps were taken.",
        f"exactly {STEP_LIMIT} steps, counting those that are handed back. This needs TODO 1.",
    )
    for text, what in (
        (format_task_result(PLAN[0]), "the first task's result"),
        (NEXT_TASK, "the tasks that were left"),
    ):
        assert_that(
            text in run.record.text, f"At the limit, `handle` gave “{run.record.text}”.", f"a reply with {what}."
        )


@define_check(3, "A task that is handed back goes to somebody else, until nobody is left")
async def check_refused_task_is_rerouted(context: CheckContext) -> None:
    hand_back = context.get_symbol("HAND_BACK")
    labels = list(context.get_symbol("specialists"))

    def reply_to_call(call: ModelCall) -> StubReply:
        return {"routes": call.get_allowed_labels("routes")[:1], "tasks": []} if call.schema else hand_back

    with patch.object(context.router.module, "MAX_STEPS", len(labels) + 1):
        run = await run_request(context, reply_to_call, may_crash=True)
    assert_that(
        sorted(list_steps(run)) == sorted((label, REQUEST) for label in labels),
        f"Everybody handed the task back, and it went to {format_steps(list_steps(run))}.",
        "each specialist once. Make a new Task, with no `verdict`, whose `refused_by` holds all who refused.",
    )
    outcome = f"failed: {run.record.problem.message}" if run.record.problem else f"gave “{run.record.text}”."
    assert_that(
        not run.record.problem and REQUEST in run.record.text and hand_back not in run.record.text,
        f"After all had refused the task, `handle` {outcome}",
        "the task in `given_up`, and no refusal among the results.",
    )


@define_check(3, "Any other answer is a result")
async def check_ordinary_answer_is_kept(context: CheckContext) -> None:
    text = (await context.run_once(run_simple_request)).record.text
    assert_that(
        format_task_result(REQUEST) in text,
        f"A specialist answered the task, and `handle` gave “{text}”.",
        "that answer. Reroute a task only if `handed_back(answer)`.",
    )


@define_check(3, "It keeps its position in the plan")
async def check_refused_task_stays_first(context: CheckContext) -> None:
    text = (await context.run_once(run_long_request)).record.text
    assert_that(
        REFUSED in text and NEXT_TASK in text and text.index(REFUSED) < text.index(NEXT_TASK),
        f"“{REFUSED}” was handed back at the last step, and is not ahead of “{NEXT_TASK}” among the tasks left.",
        "it at the front, as later tasks may build on it. This needs TODO 1 and 2.",
    )


@define_check(4, "Each result can change the rest of the plan")
async def check_plan_is_revised(context: CheckContext) -> None:
    run = await context.run_once(run_long_request)
    calls = run.get_agent_calls("reviser")
    tasks = [task for _, task in list_steps(run)]
    assert_that(calls, "`reviser` was never run.", "a call after each result. This needs TODO 1.")
    assert_that(
        REWORDED in tasks, f"`reviser` changed a task to “{REWORDED}”, but that was not run.", "its list as `todo`."
    )
    for task in tasks[:3]:
        assert_that(
            any(format_task_result(task) in call.text for call in calls[: tasks.index(task) + 1]),
            f"The next step was chosen before `reviser` had seen the result of “{task}”.",
            "a revision after each result has been added to `done`.",
        )


@define_check(4, "A simple request is not revised")
async def check_simple_is_not_revised(context: CheckContext) -> None:
    run = await context.run_once(run_simple_request)
    assert_that(
        not run.get_agent_calls("reviser"), "`reviser` ran for a request that had no plan.", "a call only if `planned`."
    )
