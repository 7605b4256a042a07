import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter

from tests.support.references import load_cases, load_reference, use_matcher_with_stub_chat

pytestmark = pytest.mark.slow


@pytest.fixture
def reference():
    return load_reference("p14")


@pytest.fixture
def starter():
    return load_reference("p14", build_starter(find_challenge("p14")))


async def decide_routes(router, texts):
    with use_matcher_with_stub_chat():
        return [await router.decide_route(router.parse_ticket(text)) for text in texts]


async def test_prompt_misses_policies_that_rules_never_miss(starter, reference):
    policy_cases = [
        (text, label)
        for text, label in load_cases("p14")
        if any(rule.matches(reference.parse_ticket(text)) for rule in reference.RULES)
    ]

    async def count_misses(router):
        decisions = await decide_routes(router, [text for text, _ in policy_cases])
        return sum(decision.route != label for decision, (_, label) in zip(decisions, policy_cases, strict=True))

    assert len(policy_cases) >= 15
    assert await count_misses(reference) == 0
    assert await count_misses(starter) >= len(policy_cases) / 3


async def test_queries_show_missed_policies_and_keyword_misroute(starter, reference):
    *policy_routes, keyword_decision = await decide_routes(starter, starter.QUERIES)
    expected_routes = ["enterprise", "legal", "technical", "technical"]
    assert [decision.route for decision in await decide_routes(reference, reference.QUERIES)] == expected_routes
    assert sum(decision.route != route for decision, route in zip(policy_routes, expected_routes, strict=False)) >= 2
    assert (keyword_decision.route, keyword_decision.decided_by) == ("billing", "refund_keyword")


async def test_run_prints_share_decided_by_rules(reference, capsys):
    with use_matcher_with_stub_chat():
        for query in reference.QUERIES:
            await reference.handle(query)
    assert capsys.readouterr().out.endswith("[layers] rules decided 3 of 4 (75%)\n")


@pytest.mark.parametrize(
    ("ticket", "decided_by"),
    [
        ("Sue from accounting needs the March invoice.", "legal_threat"),
        ("See you in court for breach of contract.", "classifier"),
    ],
)
async def test_ticket_outcomes_match_lesson(reference, ticket, decided_by):
    assert ticket in find_challenge("p14").lesson
    (decision,) = await decide_routes(reference, [ticket])
    assert (decision.route, decision.decided_by) == ("legal", decided_by)
