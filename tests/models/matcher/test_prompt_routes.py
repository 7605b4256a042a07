"""The effect of exclusions and enum member names on an agent's routes."""

from enum import Enum, IntEnum
from typing import Literal

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel
from rich.console import Console
from routelings.models.matcher.model import MatcherModel
from routelings.runner.events import ClassificationDetails
from routelings.views.parsed_prompt import render_parsed_prompt, render_undescribed_labels

Label = Literal["garden", "kitchen", "other"]

pytestmark = pytest.mark.slow  # loads the encoder


class Room(IntEnum):
    GARDEN = 7
    KITCHEN = 1


class Urgency(IntEnum):
    EMERGENCY = 7
    ROUTINE = 1


class Job(BaseModel):
    room: Room
    urgency: Urgency


class Code(Enum):
    garden = "G1"
    kitchen = "K1"


async def run_agent(instructions, query, output_type=Label):
    return await Agent(MatcherModel(TestModel()), output_type=output_type, instructions=instructions).run(query)


async def get_probabilities(instructions, query):
    return (await run_agent(instructions, query)).response.provider_details["probabilities"]["response"]


async def test_exclusion_moves_its_topic_out_of_the_label():
    prompt = "garden: plants, weeds, lawns{}\nkitchen: recipes\nother: anything else"
    query = "Which lawn mower should I buy?"
    assert (await run_agent(prompt.format(""), query)).output == "garden"
    assert (await run_agent(prompt.format(". Not for buying a lawn mower."), query)).output == "other"


async def test_exclusion_never_counts_against_the_label_whose_topic_it_names():
    prompt = "garden: plants, weeds{}\nkitchen: recipes, baking\nother: anything else{}"
    query = "How long should I bake a loaf?"
    without_exclusions = await get_probabilities(prompt.format("", ""), query)
    with_exclusions = await get_probabilities(prompt.format(", not baking", " except recipes or baking"), query)
    assert with_exclusions["kitchen"] > without_exclusions["kitchen"] > 0.5


async def test_int_enum_members_are_found_by_name():
    prompt = "1. kitchen: ovens, stoves\n2. garden: weeds, lawns\n\nemergency: fire, smoke\nroutine: cleaning, mowing"
    assert (await run_agent(prompt, "My oven is on fire", Job)).output == Job(room=1, urgency=7)
    assert (await run_agent(prompt, "Please mow the lawn", Job)).output == Job(room=7, urgency=1)


@pytest.mark.parametrize("prompt", ["garden: recipes\nkitchen: weeds", "G1: recipes\nK1: weeds"])
async def test_enum_is_described_by_its_names_or_its_values(prompt):
    assert (await run_agent(prompt, "Give me a recipe for soup", Code)).output is Code.garden


async def test_views_show_statuses_and_undescribed_labels():
    result = await run_agent("Be brief.\nGARDEN: weeds, not [bold] herbs", "Dandelions", Room)
    details = ClassificationDetails(explanation=result.response.provider_details["reading"])
    console = Console(width=120, record=True)
    console.print(render_parsed_prompt(details), *render_undescribed_labels([details]))
    lines = [" ".join(line.split()) for line in console.export_text().splitlines()]
    assert [line for line in lines if line.startswith(("instruction", "description", "exclusion"))] == [
        "instruction Be brief.",
        "description GARDEN: weeds, not [bold] herbs",
        "exclusion",
    ]
    assert lines[-1].startswith("No description in the prompt for KITCHEN,")
