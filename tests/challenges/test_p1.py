import pytest
from pydantic_ai.exceptions import ModelTimeoutError
from routelings.course.stub_model import create_script, format_stub_answer
from routelings.models.current import override_models
from routelings.models.settings import Settings

from tests.support.references import load_reference, run_with_stubs


@pytest.fixture(scope="module")
def chain():
    return load_reference("p1")


@pytest.mark.parametrize(
    ("query", "destination", "days", "objection"),
    [
        ("A 3-day break in São Paulo", "são paulo", 3, None),
        ("TWO WEEKS IN PERU", "Peru", 14, None),
        ("a weekend in St. John's (Canada)", " St. John's (Canada) ", 2, None),
        ("Rome, 5days, 2 adults", "Rome", 5, None),
        ("a month in Bali", "Bali", 30, None),
        ("3 months in Australia", "Australia", 90, "not of 90"),
        ("3 months in Australia", "Australia", 3, "How long"),
        ("Rome with 2 kids", "Rome", 2, "How long"),
        ("I want to visit Rome today", "Rome", 1, "How long"),
        ("", "Rome", 3, "How long"),
        ("9" * 5000 + " days in Rome", "Rome", 9, "How long"),
        ("3 days somewhere romantic", "Roma", 3, "Which city"),
        ("3 days somewhere", "  ", 3, "Which city"),
        ("3 days somewhere", ".*", 3, "Which city"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_gate_accepts_only_values_in_query(chain, query, destination, days, objection):
    answer, calls = await run_with_stubs(chain.handle, query, create_script(destination=destination, days=days))
    assert (objection or format_stub_answer("writer")) in answer
    assert [call.agent for call in calls] == (["extractor"] if objection else ["extractor", "writer"])


async def test_extractor_error_propagates_without_draft(chain):
    def script(call):
        assert call.agent == "extractor"
        raise ModelTimeoutError(call.spec, "too slow")

    with pytest.raises(ModelTimeoutError):
        await run_with_stubs(chain.handle, "3 days in Rome", script)


@pytest.mark.slow
async def test_gate_results_on_builtin_model_match_lesson(chain):
    objections = []
    with override_models(Settings()):
        for query in [*chain.QUERIES, "I want to visit Rome."]:
            trip = (await chain.extractor.run(query)).output
            assert trip.destination
            objections.append(chain.gate(trip, query))
    lisbon, too_long, no_place, no_length = objections
    assert lisbon is None
    assert "not of 45" in too_long
    assert "Which city" in no_place
    assert "How long" in no_length


def test_gate_stops_two_requests_only_in_reference(run_live):
    starter, reference = run_live("p1")
    assert [record.agent_names for record in starter] == [["writer"]] * 3
    assert [record.agent_names for record in reference] == [["extractor", "writer"], ["extractor"], ["extractor"]]
