from unittest.mock import patch

from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.matcher_choices import compute_matcher_choices
from routelings.course.prompt_check import load_labelled_cases
from routelings.course.stub_model import ModelCall, StubReply, create_script, format_stub_answer

MIN_ACCURACY = 0.9
MIN_SECOND_ACCURACY = 0.95
MIN_COVERAGE = 0.4

# Both labels contradict the ticket's keywords, so only a router that uses its classifiers' output passes.
TICKET = "I was charged twice this month."
FIRST_LABEL = "product"
SECOND_LABEL = "account"


def get_threshold(context: CheckContext, name: str = "THRESHOLD") -> float:
    value = context.get_symbol(name)
    assert_that(isinstance(value, int | float) and 0 <= value <= 1, f"`{name}` is {value!r}.", "a number from 0 to 1.")
    return value


def has_second_threshold(context: CheckContext) -> bool:
    """The starter of 0.1.0 has one threshold for both classifiers."""
    return hasattr(context.router.module, "SECOND_THRESHOLD")


def get_confidence_below_threshold(context: CheckContext) -> float:
    assert_that(
        get_threshold(context) > 0,
        "No confidence is below a threshold of 0, so this cannot be checked yet.",
        "TODO 1 first.",
    )
    return get_threshold(context) * 0.98


async def run_with_confidences(context: CheckContext, first: float, second: float) -> CheckRun:
    def reply_to_call(call: ModelCall) -> StubReply:
        if not call.schema:
            return format_stub_answer(call.agent)
        label, confidence = (FIRST_LABEL, first) if call.agent == "triage" else (SECOND_LABEL, second)
        return {"category": label, "confidence": confidence}

    return await context.run_query(TICKET, reply_to_call)


async def run_with_confident_triage(context: CheckContext) -> CheckRun:
    return await run_with_confidences(context, first=min(get_threshold(context) + 0.01, 1), second=1)


async def run_with_confident_second_opinion(context: CheckContext) -> CheckRun:
    return await run_with_confidences(context, first=get_confidence_below_threshold(context), second=1)


async def run_with_low_confidences(context: CheckContext) -> CheckRun:
    confidence = get_confidence_below_threshold(context)
    if has_second_threshold(context):
        confidence = min(confidence, get_threshold(context, "SECOND_THRESHOLD") * 0.98)
    return await run_with_confidences(context, first=confidence, second=confidence / 2)


def assert_call_sequence(run: CheckRun, scenario: str, agents: list[str], label: str) -> None:
    actual_agents = [call.agent for call in run.calls]
    assert_that(
        actual_agents == agents,
        f"{scenario}, the calls were: {', '.join(actual_agents) or 'none'}.",
        f"{', '.join(agents)}.",
    )
    announced = [",".join(route.labels) or "?" for route in run.record.routes]
    assert_that(announced == [label], f"{scenario}, `[route]` said {announced}.", f"one `[route]` line, for {label}.")
    for call in run.calls:
        assert_that(TICKET in call.prompt, f"`{call.agent}` was given “{call.prompt}”.", "the ticket, word for word.")
    assert_that(
        format_stub_answer(agents[-1]) in run.record.text,
        f"`handle` gave “{run.record.text}”.",
        "the specialist's answer.",
    )


async def assert_threshold(context: CheckContext, name: str, call: ModelCall, min_accuracy: float) -> str:
    """Score the prompt of `call` on the matcher at the threshold `name`, and return a summary."""
    cases = load_labelled_cases(context.job.challenge.cases_path)
    threshold = get_threshold(context, name)
    choices = await compute_matcher_choices(call, [text for text, _ in cases])
    correct_flags = [
        choice.labels == [label]
        for (_, label), choice in zip(cases, choices, strict=True)
        if choice.confidence >= threshold
    ]
    routes = f"at {threshold:g}, {call.agent} on the matcher routes {len(correct_flags)} of {len(cases)} labelled cases"
    table = "`make p8-eval` shows every threshold, while both are 0."
    assert_that(
        len(correct_flags) >= MIN_COVERAGE * len(cases),
        f"`{name}` is too high: {routes}.",
        f"{MIN_COVERAGE:.0%} or more. {table}",
    )
    measured = f"{routes}, {sum(correct_flags) / len(correct_flags):.0%} of them correctly"
    assert_that(
        round(sum(correct_flags) / len(correct_flags), 2) >= min_accuracy,
        f"`{name}` is too low: {measured}.",
        f"{min_accuracy:.0%} or more. {table}",
    )
    return measured


@define_check(1, "The threshold gives enough coverage, at 90% accuracy")
async def check_threshold_is_measured(context: CheckContext) -> str:
    calls = (await context.run_once(run_with_confident_triage)).get_agent_calls("triage")
    assert_that(calls, "`triage` was not run.", "every ticket goes to `triage` first.")
    return await assert_threshold(context, "THRESHOLD", calls[0], MIN_ACCURACY)


@define_check(1, "The second opinion has a threshold of its own, at 95% accuracy")
async def check_second_threshold_is_measured(context: CheckContext) -> str:
    if not has_second_threshold(context):
        return "not measured: the file has no `SECOND_THRESHOLD`"
    run = await context.call_function(lambda: context.get_symbol("second_opinion").run(TICKET), create_script())
    return await assert_threshold(context, "SECOND_THRESHOLD", run.calls[0], MIN_SECOND_ACCURACY)


@define_check(2, "A high-confidence ticket costs one classifier call")
async def check_confident_ticket_takes_one_call(context: CheckContext) -> None:
    assert_call_sequence(
        await context.run_once(run_with_confident_triage),
        "With `triage` just above the threshold",
        ["triage", f"{FIRST_LABEL}_expert"],
        FIRST_LABEL,
    )
    run = await run_with_confidences(context, first=get_threshold(context), second=1)
    assert_that(
        not run.get_agent_calls("second_opinion"),
        "With `triage` exactly at THRESHOLD, `second_opinion` was called.",
        "a second opinion only below the threshold: `<`, not `<=`.",
    )


@define_check(2, "A low-confidence ticket follows a confident second opinion")
async def check_second_opinion_decides(context: CheckContext) -> None:
    scenario = f"With `triage` just below the threshold, and `second_opinion` confident of {SECOND_LABEL}"
    assert_call_sequence(
        await context.run_once(run_with_confident_second_opinion),
        scenario,
        ["triage", "second_opinion", f"{SECOND_LABEL}_expert"],
        SECOND_LABEL,
    )


@define_check(2, "A rejected key or an outage stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    await assert_errors_propagate(
        context,
        TICKET,
        agent="second_opinion",
        caught_type=OutputRetriesExceeded,
        script=create_script(confidence=0),
        location="`classify` in start/unsure.py",
    )


@define_check(3, "When both are below the threshold, the router abstains")
async def check_router_abstains(context: CheckContext) -> None:
    run = await context.run_once(run_with_low_confidences)
    forced = [call.agent for call in run.calls if call.agent.endswith("_expert")]
    assert_that(
        not forced,
        f"No classifier was confident, yet `{''.join(forced[:1])}` got the ticket.",
        "a `return` before that.",
    )
    if has_second_threshold(context):
        with patch.multiple(context.router.module, THRESHOLD=0.8, SECOND_THRESHOLD=0.4):
            run = await run_with_confidences(context, first=0.2, second=0.6)
        assert_that(
            run.calls[-1].agent.endswith("_expert"),
            "With THRESHOLD at 0.8, SECOND_THRESHOLD at 0.4 and `second_opinion` at 0.6, the router abstained.",
            "a route: each classifier has its own threshold. TODO 2 sets `threshold`, and TODO 3 compares with it.",
        )
        with patch.multiple(context.router.module, THRESHOLD=0.4, SECOND_THRESHOLD=0.8):
            run = await run_with_confidences(context, first=0.6, second=0.2)
        assert_that(
            run.calls[-1].agent.endswith("_expert"),
            "With THRESHOLD at 0.4, SECOND_THRESHOLD at 0.8 and `triage` at 0.6, the router abstained.",
            "a route: each classifier's confidence is compared with its own threshold.",
        )
        with patch.multiple(context.router.module, THRESHOLD=0.5, SECOND_THRESHOLD=0.5):
            run = await run_with_confidences(context, first=0.2, second=0.5)
        assert_that(
            run.calls[-1].agent.endswith("_expert"),
            "With `second_opinion` exactly at SECOND_THRESHOLD, the router abstained.",
            "a route. Abstain only below the threshold: `<`, not `<=`.",
        )


@define_check(3, "The customer is asked, and the line says `[route] ?`")
async def check_customer_is_asked(context: CheckContext) -> None:
    record = (await context.run_once(run_with_low_confidences)).record
    route_lines = " and ".join(f"“{route.line}”" for route in record.routes) or "no route"
    assert_that(
        [route.labels for route in record.routes] == [()],
        f"No classifier was confident, and the router printed {route_lines}.",
        "one line that begins with `[route] ?`, so that the ticket counts as not routed.",
    )
    assert_that(
        not record.routes[0].fallback,
        f"Both classifiers gave valid verdicts, and the router printed {route_lines}.",
        "no `(fallback)`, which marks a classifier's invalid output.",
    )
    printed = (line for line in record.printed_lines if not line.startswith("["))  # a [tagged] line is a log
    reply = "".join(printed) if record.answer is None else record.answer
    assert_that(reply.strip(), "`handle` gave the customer no reply.", "a question that helps to route the ticket.")
