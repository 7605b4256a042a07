import pytest
from pydantic_ai import Agent
from routelings import model

from tests.support.references import load_cases, load_reference, run_on_matcher

PROMPTS_BY_DETAIL = [
    "weather: rain\nbooking: flights\ngeneral: anything else",
    "weather: forecasts, rain and temperature.\nbooking: flights, hotels and reservations.\n"
    "general: anything else, such as food and sights.",
]


def test_queries_reach_their_specialists_only_in_reference(run_live):
    starter, reference = run_live("p2")
    assert [record.agent_names for record in starter] == [["general_expert"]] * 3
    assert [record.agent_names for record in reference] == [
        ["triage", f"{label}_expert"] for label in ("weather", "booking", "general")
    ]


@pytest.mark.slow
async def test_more_detailed_prompt_has_higher_accuracy():
    router = load_reference("p2")
    cases = load_cases("p2")
    agents = [Agent(model, output_type=router.Triage, instructions=prompt) for prompt in PROMPTS_BY_DETAIL]

    async def compute_accuracy(agent):
        return sum([(await run_on_matcher(agent, text)).category == label for text, label in cases]) / len(cases)

    minimal, draft, reference = [await compute_accuracy(agent) for agent in (*agents, router.triage)]
    assert minimal + 0.03 < draft < reference - 0.03
    assert minimal + 0.1 < reference
