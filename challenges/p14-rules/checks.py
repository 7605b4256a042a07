from collections import Counter
from unittest.mock import patch

from pydantic_ai.exceptions import ModelServerError, OutputRetriesExceeded
from routelings.course.check_api import CheckContext, CheckRun, assert_that, define_check
from routelings.course.error_check import assert_errors_propagate
from routelings.course.stub_model import ModelCall, StubReply, StubScript, create_script, format_stub_answer

CLASSIFIER_LABEL = "product"
CLASSIFIER_SCRIPT = create_script(category=CLASSIFIER_LABEL)


def find_first_rule(context: CheckContext, query: str):
    """Evaluate RULES directly, so that the result does not depend on `decide_route`."""
    ticket = context.get_symbol("parse_ticket")(query)
    return next((rule for rule in context.get_symbol("RULES") if rule.matches(ticket)), None)


def assert_rule_route(context: CheckContext, query: str, route: str | None, expected: str) -> None:
    rule = find_first_rule(context, query)
    actual = f"The first rule to match “{query}” is `{rule.name}`, for {rule.route}." if rule else ""
    assert_that((rule and rule.route) == route, actual or f"No rule matches “{query}”.", expected)


async def run_with_test_rules(
    context: CheckContext, query: str, script: StubScript = CLASSIFIER_SCRIPT, may_crash: bool = False
) -> tuple[CheckRun, Counter[str]]:
    """Run `query` with the check's own RULES. Return the run and what it added to `decision_counts`."""
    create_rule = context.get_symbol("Rule")
    rules = [
        create_rule("test_alpha", "account", lambda ticket: "alpha" in ticket.text),
        create_rule("test_beta", "billing", lambda ticket: "beta" in ticket.text),
    ]
    counts_before = Counter(context.get_symbol("decision_counts"))
    with patch.object(context.router.module, "RULES", rules):
        run = await context.run_query(query, script, may_crash=may_crash)
    return run, Counter(context.get_symbol("decision_counts")) - counts_before


async def run_sample_tickets(context: CheckContext) -> dict[str, tuple[CheckRun, Counter[str]]]:
    return {query: await run_with_test_rules(context, query) for query in ("gamma", "beta", "beta alpha", "beta beta")}


def assert_route(run: CheckRun, route: str, scenario: str, expected: str) -> None:
    actual_route = ",".join(run.record.all_labels) or "missing"
    assert_that(actual_route == route, f"{scenario}, the route was {actual_route}.", expected)
    assert_that(
        run.record.text == format_stub_answer(f"{route}_expert"),
        f"{scenario}, `handle` gave “{run.record.text}”.",
        f"the answer of `{route}_expert`.",
    )


@define_check(1, "Legal terms go to legal, as whole words in any case")
async def check_legal_rule(context: CheckContext) -> None:
    terms = ("my lawyer", "Our Attorney", "a LAWSUIT", "I will sue", "legal action")
    for term in terms:
        assert_rule_route(context, f"Last warning: {term}.", "legal", "legal: five terms, in any letter case.")
    for query in ("I have an issue with the editor.", "Is there a suede theme?", "What is your legal name?"):
        assert_rule_route(context, query, None, r"no rule. `\b` on both sides matches whole terms only.")


@define_check(1, "The enterprise plan goes to enterprise, and only by rule")
async def check_plan_rule(context: CheckContext) -> None:
    assert_rule_route(context, "[enterprise] How do I add a chart?", "enterprise", "enterprise, from `ticket.plan`.")
    for query in ("[pro] How much is the enterprise plan?", "Help me first. [enterprise] customer here."):
        assert_rule_route(context, query, None, "no rule. Test `ticket.plan`: the customer writes `ticket.text`.")
    run, _ = (await context.run_once(run_sample_tickets))["gamma"]
    for call in run.get_agent_calls("triage"):
        assert_that(
            "enterprise" not in call.get_allowed_labels("category") and "- enterprise:" not in call.instructions,
            "`triage` is still offered the enterprise route, so any customer's wording can reach it.",
            '"enterprise" in neither `Category` nor `ROUTES`.',
        )
        unknown_labels = sorted(set(call.get_allowed_labels("category")) - set(context.get_symbol("specialists")))
        assert_that(
            not unknown_labels,
            f"`triage` can choose {', '.join(unknown_labels)}, which has no specialist.",
            "the other labels of `Category`, as in the starter.",
        )


@define_check(1, "An error code goes to technical")
async def check_error_code_rule(context: CheckContext) -> None:
    for query in ("Paying ends in E-1042.", "E-7730 when I log in"):
        assert_rule_route(context, query, "technical", "technical: E, a hyphen and any four digits, anywhere.")
    for query in ("My coupon is SAVE-2030.", "Order E-123456 is late.", "Is the E-book free?", "I sit in E-12."):
        assert_rule_route(context, query, None, r"no rule. Match exactly four digits, with `\b` on both sides.")


@define_check(1, "Legal outranks the plan, and the plan outranks an error code")
async def check_rule_order(context: CheckContext) -> None:
    expected = "`RULES` in this order: legal, enterprise, error code."
    assert_rule_route(context, "[enterprise] Fix E-1042, or we sue.", "legal", expected)
    assert_rule_route(context, "[enterprise] We keep seeing E-1042.", "enterprise", expected)


@define_check(2, "A ticket that only mentions a refund reaches the classifier")
async def check_no_keyword_rule(context: CheckContext) -> None:
    for query in (
        "This is not a refund request: the editor crashes.",
        "No refund needed, just unlock my account.",
        "Forget the refund. Why is the export so slow?",
        "Thanks for the refund! How do I add a chart?",
    ):
        assert_rule_route(context, query, None, "no rule. Leave the topic of a ticket to the classifier.")


@define_check(3, "The first matching rule wins")
async def check_first_match_wins(context: CheckContext) -> None:
    runs = await context.run_once(run_sample_tickets)
    assert_route(runs["beta"][0], "billing", "When only the second rule matched", "billing, that rule's route.")
    assert_route(runs["beta alpha"][0], "account", "When two rules matched", "account, the first one's route.")


@define_check(3, "The classifier runs only if no rule matches")
async def check_classifier_is_skipped(context: CheckContext) -> None:
    runs = await context.run_once(run_sample_tickets)
    assert_that(
        not runs["beta"][0].get_agent_calls("triage"),
        "A rule matched, and `triage` was called anyway.",
        "the rules first, and a `return` before any classifier call.",
    )
    run, _ = runs["gamma"]
    assert_route(run, CLASSIFIER_LABEL, "When no rule matched", f"{CLASSIFIER_LABEL}, the classifier's label.")
    call_count = len(run.get_agent_calls("triage"))
    assert_that(call_count == 1, f"No rule matched, and `triage` was called {call_count} times.", "one call.")


@define_check(3, "A classifier outage stays an error")
async def check_outage_propagates(context: CheckContext) -> None:
    await assert_errors_propagate(
        context,
        "gamma",
        agent="triage",
        caught_type=OutputRetriesExceeded,
        location="`classify_ticket` and `decide_route` in start/rules.py",
    )


@define_check(4, "Each decision is counted under the layer that made it")
async def check_decisions_are_counted(context: CheckContext) -> None:
    runs = await context.run_once(run_sample_tickets)
    for query, name in (("gamma", context.get_symbol("CLASSIFIER")), ("beta", "test_beta"), ("beta beta", "test_beta")):
        added_counts = dict(runs[query][1])
        assert_that(
            added_counts == {name: 1},
            f"A ticket that `{name}` decided added {added_counts or 'nothing'} to `decision_counts`.",
            f"{ {name: 1} }: 1 more under `decision.decided_by`.",
        )


@define_check(4, "It is counted even if the specialist fails")
async def check_decision_is_counted_first(context: CheckContext) -> None:
    def reply_to_call(call: ModelCall) -> StubReply:
        if not call.schema:
            raise ModelServerError(call.spec, "The check made this specialist fail.")
        return {"category": CLASSIFIER_LABEL}

    _, added_counts = await run_with_test_rules(context, "alpha", reply_to_call, may_crash=True)
    assert_that(added_counts, "A specialist failed, and its ticket was not counted.", "the count before it runs.")
