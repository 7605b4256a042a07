from typing import Literal

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, ModelRequest, ModelResponse, NativeOutput, TextPart, ToolOutput, UserPromptPart
from pydantic_ai.models.test import TestModel
from routelings.models.matcher.model import MatcherModel

pytestmark = pytest.mark.slow  # loads the encoder

PROMPT = "garden: plants and lawns\nkitchen: recipes and baking"
HUNDRED_TOKENS = "water " * 100


class Triage(BaseModel):
    label: Literal["garden", "kitchen"]
    reasoning: str


class DocumentedTriage(Triage):
    reasoning: str = Field(description=HUNDRED_TOKENS)


async def measure_usage(text="My lawn is dry", output_type=Triage, instructions=PROMPT, **keywords):
    model = MatcherModel(TestModel(profile={"supports_json_schema_output": True}))
    return (await Agent(model, output_type=output_type, instructions=instructions).run(text, **keywords)).usage


async def test_every_turn_of_the_history_is_counted():
    turn = [ModelRequest([UserPromptPart(HUNDRED_TOKENS)]), ModelResponse([TextPart(HUNDRED_TOKENS)])]
    added_tokens = (await measure_usage(message_history=turn * 10)).input_tokens - (await measure_usage()).input_tokens
    assert added_tokens == pytest.approx(2000, rel=0.03)


@pytest.mark.parametrize("mode", [ToolOutput, NativeOutput])
async def test_output_schema_is_counted(mode):
    plain = await measure_usage(output_type=mode(Triage))
    documented = await measure_usage(output_type=mode(DocumentedTriage))
    assert documented.input_tokens - plain.input_tokens == pytest.approx(100, abs=15)


async def test_instructions_are_counted_once():
    longer = await measure_usage(instructions=f"{HUNDRED_TOKENS}\n\n{PROMPT}")
    assert longer.input_tokens - (await measure_usage()).input_tokens == 100


async def test_text_beyond_the_encoder_context_is_counted():
    assert (await measure_usage(HUNDRED_TOKENS * 50)).input_tokens == pytest.approx(5000, rel=0.03)


async def test_output_is_counted():
    assert 10 < (await measure_usage()).output_tokens < 60
