"""The checks score a prompt with the encoder that a run uses."""

from types import SimpleNamespace
from typing import Literal

import pytest
from pydantic import BaseModel
from pydantic_ai import InstructionPart, ToolDefinition
from pydantic_ai.models import ModelRequestParameters
from routelings.course.catalog import find_challenge
from routelings.course.check_api import CheckFailedError
from routelings.course.matcher_choices import compute_matcher_choices
from routelings.course.prompt_check import check_prompt, load_labelled_cases
from routelings.course.stub_model import ModelCall
from routelings.models.local import store
from routelings.models.local.catalog import MULTILINGUAL_ENCODER
from routelings.models.matcher.encoder import preload_encoder
from routelings.models.settings import Settings

pytestmark = pytest.mark.slow

CASES = load_labelled_cases(find_challenge("p2").cases_path)[:48]  # the basic cases
CONTEXT = SimpleNamespace(job=SimpleNamespace(settings=Settings(), live=False, live_passes=()))
WEATHER_DESCRIPTION = "прогноз погоды, температура, дождь, снег, климат"
BOOKING_DESCRIPTION = "бронирование отелей, авиабилеты, билеты на поезд, аренда машины"
GENERAL_LINE = "general: еда, достопримечательности, обычаи, язык, деньги, визы"
RUSSIAN_PROMPT = f"weather: {WEATHER_DESCRIPTION}\nbooking: {BOOKING_DESCRIPTION}\n{GENERAL_LINE}"
ENGLISH_PROMPT = "weather: forecasts, rain\nbooking: hotels, flights\ngeneral: anything else"


class Triage(BaseModel):
    category: Literal["weather", "booking", "general"]


def build_call(prompt):
    output = ToolDefinition(name="final_result", parameters_json_schema=Triage.model_json_schema(), kind="output")
    parameters = ModelRequestParameters(
        output_mode="tool", output_tools=[output], instruction_parts=[InstructionPart(prompt)]
    )
    return ModelCall(
        agent="triage", spec="builtin", messages=[], parameters=parameters, requested_parameters=parameters
    )


async def test_non_english_prompt_passes_unless_its_descriptions_are_swapped():
    preload_encoder(MULTILINGUAL_ENCODER)
    assert "of 48 labelled cases" in await check_prompt(CONTEXT, build_call(RUSSIAN_PROMPT), CASES)
    swapped_prompt = f"weather: {BOOKING_DESCRIPTION}\nbooking: {WEATHER_DESCRIPTION}\n{GENERAL_LINE}"
    with pytest.raises(CheckFailedError) as failure:
        await check_prompt(CONTEXT, build_call(swapped_prompt), CASES)
    assert "look swapped" in failure.value.actual


async def test_encoder_is_selected_for_each_query():
    preload_encoder(MULTILINGUAL_ENCODER)
    choices = await compute_matcher_choices(build_call(ENGLISH_PROMPT), ["Will it rain?", "Забронируйте мне отель"])
    assert [choice.labels for choice in choices] == [["weather"], ["booking"]]


async def test_missing_encoder_is_reported_with_its_size(monkeypatch):
    monkeypatch.setattr(store, "is_encoder_ready", lambda name: False)
    with pytest.raises(CheckFailedError) as failure:
        await check_prompt(CONTEXT, build_call(RUSSIAN_PROMPT), CASES)
    assert "multilingual encoder (480 MB)" in failure.value.actual
