import asyncio
import contextlib
from functools import partial

from pydantic_ai.exceptions import AgentRunError, ModelServerError
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.matcher_choices import compute_matcher_choices
from routelings.course.stub_model import ModelCall, StubReply, StubScript, format_stub_answer
from routelings.models.json_schema import find_label_fields

# The labels contradict the ticket's keywords, so only a router that uses `triage`'s output passes.
TICKET = "I was charged twice, and the app crashes."
LABEL_PAIR = ["product", "account"]
EXPERTS = [f"{label}_expert" for label in LABEL_PAIR]
SINGLE_LABEL_TASK = "Pick the single best category for the support ticket."


def get_label_fields(call: ModelCall) -> dict[str, bool]:
    """Map the name of each label field in the output schema to whether it is a list."""
    return {name: label_set.is_list for name, label_set in find_label_fields(call.schema).items()}


def build_reply(call: ModelCall, labels: list[str]) -> StubReply:
    if call.agent != "triage":
        return format_stub_answer(call.agent)
    return {name: labels if is_list else labels[0] for name, is_list in get_label_fields(call).items()}


def list_experts(run: CheckRun) -> list[str]:
    return sorted(call.agent for call in run.calls if call.agent.endswith("_expert"))


def list_editor_calls(run: CheckRun) -> list[ModelCall]:
    return [call for call in run.calls if call.agent != "triage" and not call.agent.endswith("_expert")]


async def run_with_two_labels(context: CheckContext) -> tuple[CheckRun, bool]:
    """Block the first specialist until the second starts. Return the run and whether the two overlapped."""
    started: list[str] = []
    both_started = asyncio.Event()
    overlapped = False

    async def reply_to_call(call: ModelCall) -> StubReply:
        nonlocal overlapped
        if call.agent in EXPERTS:
            started.append(call.agent)
            if len(started) > 1:
                both_started.set()
            else:
                for _ in range(200):  # yield to the event loop first: a timeout alone is unreliable under load
                    await asyncio.sleep(0)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(both_started.wait(), 0.02)
                overlapped = both_started.is_set()
        return build_reply(call, LABEL_PAIR)

    return await context.run_query(TICKET, reply_to_call), overlapped


def create_failing_script(failing_agent: str) -> StubScript:
    """Create a script whose `failing_agent` raises, and whose editor otherwise echoes its prompt."""

    def reply_to_call(call: ModelCall) -> StubReply:
        if call.agent == failing_agent:
            raise ModelServerError(call.spec, "The check made this agent fail.")
        return build_reply(call, LABEL_PAIR) if call.agent in ("triage", *EXPERTS) else call.prompt

    return reply_to_call


async def require_fan_out(context: CheckContext) -> CheckRun:
    run, _ = await context.run_once(run_with_two_labels)
    assert_that(len(list_experts(run)) > 1, "Only one specialist ran, so this cannot be checked yet.", "TODO 1 first.")
    return run


async def get_triage_call(context: CheckContext) -> ModelCall:
    calls = (await context.run_once(run_with_two_labels))[0].get_agent_calls("triage")
    assert_that(calls, "`triage` was not run.", "every ticket goes to `triage` first.")
    assert_that(any(get_label_fields(calls[0]).values()), "`Triage` can hold only one label.", "a list of `Category`.")
    return calls[0]


@define_check(1, "Every label is announced and reaches its specialist")
async def check_every_label_is_routed(context: CheckContext) -> None:
    await get_triage_call(context)
    run, _ = await context.run_once(run_with_two_labels)
    scenario = f"The check had `triage` say {' and '.join(LABEL_PAIR)}"
    assert_that(
        list_experts(run) == sorted(EXPERTS),
        f"{scenario}, but {' and '.join(list_experts(run)) or 'nobody'} ran.",
        "those two.",
    )
    announced = sorted(label for route in run.record.routes for label in route.labels)
    assert_that(
        announced == sorted(LABEL_PAIR),
        f"{scenario}, but `[route]` named {announced}.",
        f"`[route] {','.join(LABEL_PAIR)}`.",
    )
    for call in (call for call in run.calls if call.agent in EXPERTS):
        assert_that(TICKET in call.prompt, f"`{call.agent}` was given “{call.prompt}”.", "the ticket, word for word.")


@define_check(1, "The prompt no longer asks for a single label")
async def check_task_is_reworded(context: CheckContext) -> None:
    assert_that(
        SINGLE_LABEL_TASK not in (await get_triage_call(context)).instructions.splitlines(),
        f"`triage` is still told “{SINGLE_LABEL_TASK}” The matcher ignores that, but an LLM would obey.",
        "a `TASK` that asks for every category that the ticket needs.",
    )


@define_check(1, "A label given twice counts once")
async def check_repeats_count_once(context: CheckContext) -> None:
    await get_triage_call(context)
    agents = list_experts(await context.run_query(TICKET, lambda call: build_reply(call, ["account", "account"])))
    assert_that(
        agents == ["account_expert"], f"`triage` said account twice, and {len(agents)} specialists ran.", "one."
    )


@define_check(1, "The Pro ticket gets billing and technical, and a plain one a single label")
async def check_demo_ticket_labels(context: CheckContext) -> None:
    worlds = context.get_symbol("worlds")
    tickets = [worlds.STILL_ON_BASIC, worlds.NO_RESET_MAIL]
    choices = await compute_matcher_choices(await get_triage_call(context), [ticket.text for ticket in tickets])
    for ticket, choice in zip(tickets, choices, strict=True):
        assert_that(
            set(choice.labels) == set(ticket.routes),
            f"The matcher labelled “{ticket.subject}” as {' and '.join(choice.labels)}.",
            f"{' and '.join(ticket.routes)}. Are the descriptions and examples still in the instructions?",
        )


@define_check(2, "The specialists run concurrently")
async def check_specialists_run_concurrently(context: CheckContext) -> None:
    await require_fan_out(context)
    _, overlapped = await context.run_once(run_with_two_labels)
    assert_that(
        overlapped,
        "The second specialist was asked only after the first had answered.",
        "both asked before either ends.",
    )


@define_check(2, "The results are in the order of the labels")
async def check_results_keep_label_order(context: CheckContext) -> None:
    async def reply_out_of_order(call: ModelCall) -> StubReply:
        for _ in range(200 if call.agent == EXPERTS[0] else 0):
            await asyncio.sleep(0)
        return format_stub_answer(call.agent)

    run = await context.call_function(lambda: context.get_symbol("fan_out")(LABEL_PAIR, TICKET), reply_out_of_order)
    assert_that(
        list(run.value or ()) == [format_stub_answer(agent) for agent in EXPERTS],
        f"For the labels {LABEL_PAIR}, with `{EXPERTS[0]}` the slower, `fan_out` returned {run.value!r}.",
        "the order of `labels`, or `handle` blames a failure on the wrong specialist. "
        "`asyncio.gather` keeps that order; `as_completed` does not.",
    )


@define_check(3, "The editor makes one reply of the ticket and every draft")
async def check_drafts_are_merged(context: CheckContext) -> None:
    run = await require_fan_out(context)
    calls = list_editor_calls(run)
    assert_that(len(calls) == 1, f"For two drafts, the editor ran {len(calls)} times.", "once.")
    for what, text in [
        *((f"the draft of `{agent}`", format_stub_answer(agent)) for agent in EXPERTS),
        ("the ticket", TICKET),
    ]:
        assert_that(text in calls[0].text, f"The editor was not given {what}.", "the ticket and all the drafts.")
    reply = run.record.text
    assert_that(
        format_stub_answer(calls[0].agent) in reply and "AgentRunResult" not in reply,
        f"`handle` gave “{reply}”.",
        "the `.output` of the editor's run.",
    )


@define_check(3, "A single draft is returned unchanged")
async def check_single_draft_is_not_merged(context: CheckContext) -> None:
    run = await context.run_query(TICKET, lambda call: build_reply(call, ["account"]))
    assert_that(
        not list_editor_calls(run),
        "The editor ran for a single draft.",
        "two calls in all: `triage` and one specialist.",
    )
    assert_that(
        format_stub_answer("account_expert") in run.record.text, f"`handle` gave “{run.record.text}”.", "the draft."
    )


@define_check(3, "An editor's failure is not hidden")
async def check_editor_failure_is_not_hidden(context: CheckContext) -> None:
    drafts = [format_stub_answer(agent) for agent in EXPERTS]
    merge_drafts = partial(context.get_symbol("merge"), TICKET, drafts)
    run = await context.call_function(merge_drafts, create_failing_script("editor"), may_crash=True)
    assert_that(
        run.record.problem or all(draft in str(run.value) for draft in drafts),
        f"The check made `editor` fail, and `merge` returned {run.value!r}.",
        "both drafts, or the error.",
    )
    await assert_errors_propagate(context, merge_drafts, agent="editor", caught_type=AgentRunError)


@define_check(4, "One failing specialist doesn't lose the other's draft")
async def check_failure_is_isolated(context: CheckContext) -> None:
    await require_fan_out(context)
    failing_expert, working_expert = EXPERTS
    record = (await context.run_query(TICKET, create_failing_script(failing_expert), may_crash=True)).record
    assert_that(
        not record.problem,
        f"The check made `{failing_expert}` fail, and `handle` raised.",
        f"the draft of `{working_expert}`.",
    )
    assert_that(
        format_stub_answer(working_expert) in record.text,
        f"`handle` gave “{record.text}”.",
        f"the draft of `{working_expert}`.",
    )
    assert_that(
        "The check made" not in str(record.answer),
        "The error's text went into the reply, as if it were a draft.",
        "the error itself from `consult`, not a string.",
    )


@define_check(4, "`consult` returns a model's error, and raises any other")
async def check_only_model_errors_are_returned(context: CheckContext) -> None:
    consult_expert = partial(context.get_symbol("consult"), LABEL_PAIR[0], TICKET)
    run = await context.call_function(consult_expert, create_failing_script(EXPERTS[0]), may_crash=True)
    assert_that(
        run.record.problem or isinstance(run.value, AgentRunError),
        f"The check made `{EXPERTS[0]}` fail, and `consult` returned {run.value!r}.",
        "the error itself: `handle` raises it if every specialist fails.",
    )
    await assert_errors_propagate(context, consult_expert, agent=EXPERTS[0], caught_type=AgentRunError)
