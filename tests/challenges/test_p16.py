import re

import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter
from routelings.models.current import override_models
from routelings.models.settings import Settings

from tests.support.references import load_reference, read_printed_routes, run_with_stubs


@pytest.fixture(scope="module")
def reference():
    return load_reference("p16")


async def run_live(router, query):
    with override_models(Settings()):
        return await router.handle(query)


async def test_router_asks_if_both_models_fail_verification(reference, capsys):
    answer, calls = await run_with_stubs(
        reference.handle, "To Riga.", lambda _: {"origin": "Oslo", "destination": "Riga"}
    )
    assert [call.spec for call in calls] == ["builtin:small", "builtin"]
    assert read_printed_routes(capsys) == [""]
    assert answer.endswith("?")


async def test_invalid_output_is_billed_and_escalated_without_a_retry(reference):
    def script(call):
        return {"origin": None} if call.spec == "builtin:small" else {"origin": "Oslo", "destination": "Riga"}

    (small, large), calls = await run_with_stubs(
        lambda query: reference.run_cascade(query, reference.extract_trip), "Oslo to Riga", script
    )
    assert (len(calls), small.trip, large.trip.origin) == (2, None, "Oslo")
    assert 0 < small.cost < large.cost


def test_every_expected_trip_passes_verification(reference):
    for query, (origin, destination) in reference.EXPECTED_TRIPS.items():
        assert reference.find_error(query, reference.Trip(origin=origin, destination=destination)) is None


@pytest.mark.slow
async def test_cascade_nears_large_quality_at_lower_cost(reference, capsys):
    summary = await run_live(reference, reference.COMPARE_COMMAND)
    rows = re.findall(r"(\w+) +(\d+)/12 \$([\d.]+)", capsys.readouterr().out)
    correct_counts = {name: int(count) for name, count, _ in rows}
    costs = {name: float(cost) for name, _, cost in rows}
    assert correct_counts["cascade"] >= max(correct_counts["small"] + 2, correct_counts["large"] - 1)
    assert costs["small"] < costs["cascade"] <= 0.75 * costs["large"]
    escalation_rate, break_even_rate = map(int, re.findall(r"(\d+)%", summary))
    assert 0 < escalation_rate < break_even_rate < 100
    assert "stand-in prices" in summary


@pytest.mark.slow
async def test_reference_corrects_the_city_that_starter_accepts(reference, capsys):
    starter = load_reference("p16", build_starter(find_challenge("p16")))
    easy_query, hard_query, _ = reference.QUERIES
    assert "from Berlin to Lisbon" in await run_live(reference, easy_query)
    assert "from Dublin to Madrid" in await run_live(reference, hard_query)
    assert "from Dublin to Madrid" not in await run_live(starter, hard_query)
    assert read_printed_routes(capsys) == ["small", "large", "small"]


@pytest.mark.slow
async def test_swapped_cities_pass_verification_as_lesson_says(reference):
    query = "Is there a night bus from Budapest to Krakow?"
    assert query in find_challenge("p16").lesson
    assert "from Krakow to Budapest" in await run_live(reference, query)
