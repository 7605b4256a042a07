import json
from decimal import Decimal

import pytest
from pydantic_ai import RunUsage
from pydantic_ai.exceptions import ModelTimeoutError
from routelings.lab.experiments.bench.results import compute_fact_recall

from tests.support.live_variants import measure_variants
from tests.support.provider_mock import MOCK_REPLY, FaultResponse, ProviderMock
from tests.support.references import load_reference, read_printed_routes, use_matcher_with_stub_chat, use_stub_models


@pytest.fixture
def router():
    return load_reference("p10")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "tiers"),
    [
        ("auto", ["small", "small", "large", "small", "large"]),
        ("cost-optimized", ["small", "small", "large", "small", "small"]),
        ("performance-optimized", ["large"] * 5),
        ("manual", ["large"] * 5),
    ],
)
async def test_strategy_routes_match_lesson(router, capsys, strategy, tiers):
    with use_matcher_with_stub_chat():
        for query in router.QUERIES:
            await router.handle(query, strategy)
    assert read_printed_routes(capsys) == tiers


def test_reference_costs_less_than_starter_and_answers_correctly(run_live, router):
    starter, reference = run_live("p10")
    starter_cost, reference_cost = (
        sum(span.stand_in_cost for record in records for span in record.request_spans)
        for records in (starter, reference)
    )
    assert {record.labels for record in starter} == {("large",)}
    assert reference_cost < 0.95 * starter_cost
    assert float(reference[-1].printed_lines[-2].partition("$")[2]) == pytest.approx(reference_cost, abs=1e-6)
    recalls = [
        compute_fact_recall(ticket, record.answer)
        for ticket, record in zip(router.TICKETS[:4], reference[:4], strict=True)
    ]
    assert min(recalls) > 0.5


@pytest.mark.slow
async def test_routing_keeps_quality_of_large_model_at_lower_cost(router):
    large, small, routed = await measure_variants(router.VARIANTS, router.TICKETS)
    assert small.cost < routed.cost < 0.85 * large.cost
    assert routed.quality >= large.quality - 0.05
    assert routed.quality >= small.quality + 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "tier"),
    [
        ("What is the capital needed to open a guesthouse in Crete as a foreigner with a bank loan?", "large"),
        ("How do you say all of this medical report in Italian, without losing any technical term?", "large"),
        ("What is the second derivative of ln x cos x?", "large"),
        ("Is the Riemann hypothesis true?", "large"),
        ("Thank you for that schedule!", "small"),
    ],
)
async def test_difficulty_is_not_judged_by_opening_words(router, capsys, query, tier):
    with use_matcher_with_stub_chat():
        await router.handle(query)
    assert read_printed_routes(capsys) == [tier]


@pytest.mark.slow
@pytest.mark.parametrize("query", ["Why did Rome fall?", "Can Venice be saved?", "Is carbon offsetting a scam?"])
async def test_query_unlike_every_example_is_graded_with_low_confidence(router, query):
    with use_matcher_with_stub_chat():
        assert (await router.assess(query)).confidence < router.SURE


async def test_unknown_strategy_error_lists_strategies(router):
    with pytest.raises(ValueError, match=r"no strategy 'cheap'.*cost-optimized"):
        await router.handle("Hello", "cheap")


async def test_grader_timeout_falls_back_to_strongest_tier(router, capsys):
    def script(call):
        if call.agent == "grader":
            raise ModelTimeoutError(call.spec, "timed out")
        return call.spec

    with use_stub_models(script):
        assert await router.handle("Hello") == "builtin"
    assert read_printed_routes(capsys) == ["large*"]


async def test_stand_in_price_applies_only_if_cost_is_unknown(router, capsys):
    router.spent[router.LARGE].incr(RunUsage(requests=2, input_tokens=90, output_tokens=10, cost=Decimal("0.5")))
    router.spent[router.SMALL].incr(RunUsage(requests=1, input_tokens=1_000_000))
    router.report()
    assert capsys.readouterr().out.splitlines() == [
        "[usage] large  calls 2  tokens 100  $0.500000",
        "[usage] small  calls 1  tokens 1000000  $0.250000",
        "[usage] total  calls 3  tokens 1000100  $0.750000",
        "[usage] stand-in prices: small",
    ]


@pytest.mark.parametrize("fault", [FaultResponse(400), FaultResponse(hang=True)], ids=["refuses", "hangs"])
def test_provider_failure_falls_back_to_other_tier(run_cli, fault):
    with ProviderMock(lambda request: fault if request.body["model"] == "big" else None) as mock:
        env = mock.build_environment("openai-chat:big") | {
            "ROUTELINGS_SMALL_MODEL": "openai-chat:wee",
            "ROUTELINGS_MODEL_TIMEOUT": "2",
        }
        result = run_cli("run", "p10", "--finish", "--json", "--strategy", "manual", "-q", "Hello", env=env)
    (case,) = json.loads(result.stdout)["cases"]
    assert [(route["labels"], route["fallback"]) for route in case["routes"]] == [(["large"], False), (["small"], True)]
    assert (case["answer"], result.returncode) == (MOCK_REPLY, 0)
