import json
from dataclasses import dataclass
from pathlib import Path

from pydantic_ai.exceptions import (
    ModelServerError,
    OutputRetriesExceeded,
)
from routelings.course.check_api import CheckContext, CheckFailedError, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.matcher_choices import compute_matcher_choices
from routelings.course.prompt_check import check_prompt, load_labelled_cases
from routelings.course.stub_model import ModelCall, StubScript, create_script, format_stub_answer

REASONING = "That is the best fit."
MAX_REGRESSIONS = 2
MIN_FEEDBACK_RECALL = 0.5

# Each label contradicts its ticket's keywords, so only a router that uses `triage`'s output passes.
LABELLED_TICKETS = [
    ('Crash\nThe app says "error 7" and closes.', "billing"),
    ("Refund\nI was charged 49 € twice.", "technical"),
]
PASSWORD_TICKET = "I forgot my password."


@dataclass(frozen=True)
class TicketResult:
    ticket: str
    label: str
    run: CheckRun
    trail_before: str
    trail_after: str

    @property
    def specialist_calls(self) -> list[ModelCall]:
        return [call for call in self.run.calls if not call.schema]


async def run_ticket(
    context: CheckContext, ticket: str, label: str, script: StubScript, may_crash: bool = False
) -> TicketResult:
    path = Path(context.get_symbol("AUDIT_TRAIL"))

    def read_trail() -> str:
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    before = read_trail()
    run = await context.run_query(ticket, script, may_crash=may_crash)
    return TicketResult(ticket, label, run, before, read_trail())


def create_failing_triage_script(error: Exception) -> StubScript:
    def reply_to_call(call: ModelCall) -> str:
        if call.schema:
            raise error
        return format_stub_answer(call.agent)

    return reply_to_call


async def run_labelled_tickets(context: CheckContext) -> list[TicketResult]:
    return [
        await run_ticket(context, text, label, create_script(category=label, reasoning=REASONING))
        for text, label in LABELLED_TICKETS
    ]


async def run_with_failing_specialist(context: CheckContext) -> TicketResult:
    def reply_to_call(call: ModelCall) -> dict[str, str]:
        if not call.schema:
            raise ModelServerError(call.spec, "The check made this specialist fail.")
        return {"category": "product", "reasoning": REASONING}

    return await run_ticket(context, PASSWORD_TICKET, "product", reply_to_call, may_crash=True)


async def run_with_invalid_label(context: CheckContext) -> TicketResult:
    error = OutputRetriesExceeded("The check had triage invent a label.", None, 1, "validation_error")
    return await run_ticket(context, PASSWORD_TICKET, "general", create_failing_triage_script(error), may_crash=True)


async def get_triage_call(context: CheckContext) -> ModelCall:
    calls = [call for call in (await context.run_once(run_labelled_tickets))[0].run.calls if call.schema]
    assert_that(calls, "`triage` was not run.", "every ticket goes to `triage` first.")
    assert_that(
        "feedback" in calls[0].get_allowed_labels("category"),
        "`triage` cannot say feedback.",
        '"feedback" in `Category`.',
    )
    return calls[0]


def assert_own_specialist(context: CheckContext, result: TicketResult) -> None:
    label = result.label
    specialist_calls = result.specialist_calls
    assert_that(
        len(specialist_calls) == 1, f"{len(specialist_calls)} agents answered a {label} ticket.", "one specialist."
    )
    policy_labels = [
        name
        for name, policy in context.get_symbol("POLICIES").items()
        if policy.strip() in specialist_calls[0].instructions
    ]
    policy = " and ".join(policy_labels) or "no category"
    assert_that(
        policy_labels == [label],
        f"A ticket labelled {label} went to `{specialist_calls[0].agent}`, with the policy for {policy}.",
        f'an agent with `POLICIES["{label}"]` as its instructions, and no other policy.',
    )


def assert_decision_logged(result: TicketResult) -> None:
    before = result.trail_before
    after = result.trail_after
    assert_that(after, "Nothing was written to the audit trail.", "one line of JSON for each decision.")
    assert_that(
        after.startswith(before), "A decision overwrote the earlier ones.", 'the file opened with "a", to append.'
    )
    added = after.removeprefix(before)
    assert_that(added, f"The decision for {result.label} is not in the audit trail.", "one line for every decision.")
    line_count = len(added.removesuffix("\n").split("\n"))
    assert_that(line_count == 1, f"One decision added {line_count} lines: {added[:160]!r}.", "exactly one line.")
    assert_that(
        added.endswith("\n"), "A record has no line end, so the next one will run into it.", '`"\\n"` after each.'
    )
    try:
        record = json.loads(added)
    except ValueError:
        record = None
    assert_that(isinstance(record, dict), f"The line {added[:160]!r} is not a JSON object.", "the decision as JSON.")
    expected = {"category": result.label, "text": result.ticket}
    if result.label != "general":
        expected["reasoning"] = REASONING
    for name, value in expected.items():
        assert_that(
            value in record.values(), f"The line lacks the decision's {name}.", f"“{value}” in {added[:160]!r}."
        )


@define_check(1, "Each category has its own specialist and policy")
async def check_own_specialist(context: CheckContext) -> None:
    for result in [*await context.run_once(run_labelled_tickets), await context.run_once(run_with_failing_specialist)]:
        assert_own_specialist(context, result)
    missing = [label for label in context.get_symbol("POLICIES") if label not in context.get_symbol("specialists")]
    assert_that(not missing, f"`specialists` has no agent for {' or '.join(missing)}.", "an agent for every policy.")
    names = [agent.name for agent in context.get_symbol("specialists").values()]
    assert_that(
        all(names) and len(set(names)) == len(names),
        f"The specialists' names are {names}, so a trace cannot show which one answered.",
        'a different `name=` for each, such as `f"{label}_expert"`.',
    )


@define_check(1, "The specialist gets the original text, and its answer is returned")
async def check_original_text(context: CheckContext) -> None:
    for result in await context.run_once(run_labelled_tickets):
        assert_that(result.specialist_calls, "No specialist was run.", "the one for the decision's category.")
        call = result.specialist_calls[-1]
        text = result.run.record.text
        actual_input = "triage's reasoning" if call.prompt == REASONING else f"“{call.prompt}”"
        assert_that(
            result.ticket in call.prompt, f"`{call.agent}` was given {actual_input}.", "the ticket, word for word."
        )
        assert_that(
            format_stub_answer(call.agent) in text and "AgentRunResult" not in text,
            f"`handle` gave “{text}”.",
            f"the `.output` of `{call.agent}`'s run.",
        )


@define_check(2, "Without a usable label, the ticket goes to general, marked as a fallback")
async def check_fallback(context: CheckContext) -> None:
    result = await context.run_once(run_with_invalid_label)
    record = result.run.record
    if problem := record.problem:
        is_injected = problem.kind == "setup" or "The check" in problem.message
        raised = "." if is_injected else f": {problem.summary}"
        raise CheckFailedError(f"When `triage` gave no valid label, `handle` raised{raised}", "a decision for general.")
    assert_own_specialist(context, result)
    actual_input = result.specialist_calls[0].prompt
    assert_that(
        result.ticket in actual_input,
        f"After a fallback, general was given “{actual_input}”.",
        "the ticket, word for word.",
    )
    assert_that(
        [(route.labels, route.fallback) for route in record.routes] == [(("general",), True)],
        "When `triage` gave no valid label, no line said `[route] general (fallback)`.",
        "`fallback=True`, to distinguish a fallback from a prediction.",
    )


@define_check(2, "A rejected key or an outage stays an error")
async def check_provider_errors_propagate(context: CheckContext) -> None:
    await assert_errors_propagate(context, PASSWORD_TICKET, agent="triage", caught_type=OutputRetriesExceeded)


@define_check(3, "Every decision adds one line of JSON to the audit trail")
async def check_audit_trail(context: CheckContext) -> None:
    fallback = await context.run_once(run_with_invalid_label)
    fallbacks = [] if fallback.run.record.problem else [fallback]
    for result in [*await context.run_once(run_labelled_tickets), *fallbacks]:
        assert_decision_logged(result)


@define_check(3, "It is logged even if the specialist fails")
async def check_decision_is_logged_first(context: CheckContext) -> None:
    result = await context.run_once(run_with_failing_specialist)
    assert_that(
        result.trail_after != result.trail_before,
        "The check made a specialist fail, and that ticket left no record.",
        "the line is written before the specialist runs.",
    )


@define_check(4, "A feedback ticket reaches a specialist of its own")
async def check_feedback_is_routed(context: CheckContext) -> None:
    await get_triage_call(context)
    assert_that(
        context.get_symbol("POLICIES").get("feedback", "").strip(), "Feedback has no policy.", '`POLICIES["feedback"]`.'
    )
    assert_own_specialist(
        context, await run_ticket(context, PASSWORD_TICKET, "feedback", create_script(category="feedback"))
    )


@define_check(4, "Triage recognises feedback")
async def check_feedback_is_recognised(context: CheckContext) -> str:
    call = await get_triage_call(context)
    assert_that(
        "feedback" in context.get_symbol("ROUTES"),
        "Feedback has no description.",
        '`ROUTES["feedback"]`, near the top.',
    )
    examples = context.get_symbol("EXAMPLES").get("feedback", ())
    assert_that(
        not isinstance(examples, str), '`EXAMPLES["feedback"]` is one string.', "a list, with a string a ticket."
    )
    texts = [text for text, label in load_labelled_cases(context.job.challenge.cases_path) if label == "feedback"]
    chosen = zip(texts, await compute_matcher_choices(call, texts), strict=True)
    missed = [f"“{text}” went to {choice.labels[0]}" for text, choice in chosen if choice.labels != ["feedback"]]
    found = f"{len(texts) - len(missed)} of {len(texts)} feedback cases"
    assert_that(
        len(missed) <= (1 - MIN_FEEDBACK_RECALL) * len(texts),
        f"Only {found} were recognised: {'; '.join(missed[:3])}.",
        "half or more. Add `EXAMPLES` of the kinds that were missed, in words of your own.",
    )
    return f"{found}; {await check_prompt(context, call)}"


@define_check(4, "At most two other cases break")
async def check_regression_count(context: CheckContext) -> str:
    call = await get_triage_call(context)
    cases = [
        (text, label) for text, label in load_labelled_cases(context.job.challenge.cases_path) if label != "feedback"
    ]
    texts = [text for text, _ in cases]
    outcomes = zip(
        cases,
        await compute_matcher_choices(call, texts, excluded_label="feedback"),
        await compute_matcher_choices(call, texts),
        strict=True,
    )
    regressions = [
        f"“{text}” now goes to {after.labels[0]}, not {label}"
        for (text, label), before, after in outcomes
        if before.labels == [label] != after.labels
    ]
    assert_that(
        len(regressions) <= MAX_REGRESSIONS,
        f"Adding feedback broke {len(regressions)} cases: {''.join(regressions[:1])}.",
        f"{MAX_REGRESSIONS} at most. Keep its description and examples off the other categories' topics.",
    )
    return f"{len(regressions)} of {len(cases)} broke"


@define_check(4, "A feedback ticket of your own gets there")
async def check_custom_ticket(context: CheckContext) -> None:
    call = await get_triage_call(context)
    worlds = context.get_symbol("worlds")
    demo_texts = {ticket.text for ticket in (*worlds.TICKETS, *worlds.FEEDBACK_TICKETS)}
    examples = context.get_symbol("EXAMPLES").get("feedback", ())
    custom_queries = [
        query for query in context.get_symbol("QUERIES") if query not in demo_texts and query not in examples
    ]
    assert_that(
        custom_queries,
        "`QUERIES` has no ticket of your own.",
        "one that is neither a demo ticket nor one of your examples.",
    )
    choices = await compute_matcher_choices(call, custom_queries)
    assert_that(
        any(choice.labels == ["feedback"] for choice in choices),
        f"“{custom_queries[-1]}” went to {choices[-1].labels[0]}: {choices[-1].reasoning}.",
        "feedback. Add an example of that kind, in other words.",
    )
