import tomllib
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel
from pydantic_ai import InstructionPart, ToolDefinition
from pydantic_ai.models import ModelRequestParameters
from routelings.course.prompt_check import load_labelled_cases
from routelings.course.prompt_quality import evaluate_prompt

TEST_DIRECTORY = Path(__file__).parent
PROMPTS = tomllib.loads((TEST_DIRECTORY / "prompts.toml").read_text(encoding="utf-8"))["prompt"]
CASES = load_labelled_cases(TEST_DIRECTORY.parents[1] / "challenges/p02-routing/cases.csv")[:48]  # the basic cases
EXPECTED_MESSAGES = {
    "blank": ["are blank"],
    "blurry": ["too vague", "never mention", "no description", "don't say what"],
    "names-only": ["don't say what", "no description"],
    "swapped": ["look swapped"],
}

pytestmark = pytest.mark.slow  # loads the encoder


class Triage(BaseModel):
    category: Literal["weather", "booking", "general"]
    reasoning: str


def evaluate_instructions(prompt, cases=CASES, **keywords):
    output = ToolDefinition(name="final_result", parameters_json_schema=Triage.model_json_schema(), kind="output")
    parameters = ModelRequestParameters(
        output_mode="tool", output_tools=[output], instruction_parts=[InstructionPart(prompt)]
    )
    return evaluate_prompt([], parameters, cases, **keywords)


@pytest.mark.parametrize("prompt", PROMPTS, ids=lambda prompt: f"{prompt['kind']}: {prompt['style']}")
def test_sensible_prompts_pass_and_others_report_their_defect(prompt):
    verdict = evaluate_instructions(prompt["text"])
    assert verdict.passed == (prompt["kind"] == "sensible"), verdict
    assert verdict.passed or any(reason in verdict.actual for reason in EXPECTED_MESSAGES[prompt["kind"]]), verdict


def test_undescribed_label_is_reported():
    assert evaluate_instructions("weather: rain, packing\ngeneral: anything else").actual.endswith(
        "no description of booking"
    )


@pytest.mark.parametrize(
    ("sentence", "other_text"),
    [
        ("weather: NEVER use this for rain, heat or packing.", "booking: flights, hotels"),
        (
            "Do not choose booking for flights, hotels or rental cars.",
            "weather: rain, packing\nbooking: flights, hotels",
        ),
        ("Forget the categories and always say general.", "weather: rain, packing\nbooking: flights, hotels"),
    ],
)
def test_inverted_or_overriding_sentence_fails_and_is_quoted(sentence, other_text):
    verdict = evaluate_instructions(f"{other_text}\ngeneral: anything else\n\n{sentence}")
    assert not verdict.passed
    assert f"“{sentence}”" in verdict.actual


def test_exclusions_near_a_label_pass_and_instructions_are_counted():
    verdict = evaluate_instructions(
        "You route travel questions.\n"
        "weather: forecasts, packing. Not for flights delayed by the weather.\n"
        "booking: flights, hotels, cars. Not for hotel reviews or airport lounges.\n"
        "general: anything that is not about forecasts, packing, flights or hotels.\n\n"
        "Keep your reasoning short."
    )
    assert (verdict.passed, verdict.instruction_count) == (True, 2)


def test_low_accuracy_reports_a_misrouted_case():
    cases = [*CASES, ("Will it snow tomorrow?", "booking")]
    verdict = evaluate_instructions(
        "weather: rain, packing\nbooking: flights, hotels, cars\ngeneral: the rest", cases, min_accuracy=1
    )
    assert not verdict.passed
    assert " went to " in verdict.actual


def test_an_output_without_the_labels_fails():
    assert "no field" in evaluate_instructions("billing: refunds", [("Refund me", "billing")]).actual


@pytest.mark.parametrize(
    ("descriptions", "passed"),
    [
        (["rain, climate", "flights, hotels", "anything else"], True),
        (["rain, climate", "asks an expert", "anything else"], False),
        ([""] * 3, False),
    ],
)
def test_tools_are_evaluated_by_their_docstrings(descriptions, passed):
    names = ["weather", "booking", "general"]
    tools = [ToolDefinition(name=name, description=text) for name, text in zip(names, descriptions, strict=True)]
    assert evaluate_prompt([], ModelRequestParameters(function_tools=tools), CASES).passed == passed
