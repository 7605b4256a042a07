import asyncio
import json
import threading
from enum import Enum
from typing import Literal

import pytest
from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    Choices,
    ModelRequest,
    ModelResponse,
    ModelRetry,
    NativeOutput,
    PromptedOutput,
    TextPart,
    ToolCallPart,
    UseEnumMemberDocstrings,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel
from routelings.models.matcher import encoder
from routelings.models.matcher.model import MatcherModel
from routelings.models.matcher.parsed_prompt import ParsedPrompt

# These topics are not in the course, so only the prompt can determine the routes.
GARDEN = "plants, weeds, lawns and watering"
KITCHEN = "recipes, baking and cooking"
PROMPT = f"garden: {GARDEN}\nkitchen: {KITCHEN}\nother: anything else"
WEEDS = "How do I get rid of dandelions?"
BREAD = "How long should I bake a loaf?"
TAXES = "When are my taxes due?"
Label = Literal["garden", "kitchen", "other"]

pytestmark = pytest.mark.slow  # loads the encoder


class Triage(BaseModel):
    label: Label
    reasoning: str
    confidence: float = Field(ge=0, le=1)


@pytest.fixture
def chat_requests():
    """The requests that the stub chat model received."""
    return []


@pytest.fixture
def model(chat_requests):
    def respond_as_stub(messages, info):
        chat_requests.append(info)
        if not info.output_tools:
            return ModelResponse([TextPart("written")])
        fields = info.output_tools[0].parameters_json_schema["properties"]
        values = {name: field.get("const", field.get("enum", ["written"])[-1]) for name, field in fields.items()}
        return ModelResponse([ToolCallPart(info.output_tools[0].name, values)])

    return MatcherModel(FunctionModel(respond_as_stub))


async def run_agent(model, output_type, text, instructions=PROMPT, **keywords):
    return (await Agent(model, output_type=output_type, instructions=instructions).run(text, **keywords)).output


async def test_choice_includes_reasoning_and_probabilities(model, chat_requests):
    result = await Agent(model, output_type=Triage, instructions=PROMPT).run(WEEDS)
    details = result.response.provider_details
    assert (result.output.label, result.response.model_name, chat_requests) == ("garden", "matcher", [])
    assert '"weeds"' in result.output.reasoning
    assert result.output.confidence == pytest.approx(details["confidence"]["label"], abs=0.001)
    assert sum(details["probabilities"]["label"].values()) == pytest.approx(1)
    assert ParsedPrompt.from_json(json.loads(json.dumps(details["reading"]))).labels[2].catch_all


async def test_descriptions_outrank_names(model):
    swapped = f"garden: {KITCHEN}\nkitchen: {GARDEN}\nother: anything else"
    assert [await run_agent(model, Label, text, swapped) for text in (WEEDS, BREAD)] == ["kitchen", "garden"]


async def test_any_label_can_be_declared_the_catch_all(model):
    labels = Literal["a", "b", "c"]
    assert await run_agent(model, labels, TAXES, f"a: anything else\nb: {GARDEN}\nc: {KITCHEN}") == "a"
    assert await run_agent(model, labels, TAXES, f"a: {GARDEN}\nb: {KITCHEN}, and anything else\nc: football") == "b"


async def test_uncovered_background_topic_goes_to_the_catch_all(model):
    text = "What should I feed my pet rabbit?"
    routed = await run_agent(model, Triage, text)
    assert routed.label == "other"
    assert routed.reasoning.startswith('similar to "pets"')
    assert await run_agent(model, Label, text, PROMPT.replace(GARDEN, f"{GARDEN}; pets")) == "garden"


async def test_single_example_or_quoted_description_reaches_the_threshold(model):
    prompt = f'garden: "{GARDEN}"\nkitchen: "What goes into a carrot cake?"\nother: anything else'
    texts = (WEEDS, BREAD, TAXES)
    assert [await run_agent(model, Label, text, prompt) for text in texts] == ["garden", "kitchen", "other"]


@pytest.mark.parametrize("mode", [NativeOutput, PromptedOutput])
async def test_native_and_prompted_output_modes_are_supported(model, mode):
    assert (await run_agent(model, mode(Triage), BREAD)).label == "kitchen"


async def test_streamed_response_includes_label_and_confidence(model):
    async with Agent(model, output_type=Triage, instructions=PROMPT).run_stream(BREAD) as stream:
        assert (await stream.get_output()).label == "kitchen"
        assert stream.response.provider_details["confidence"]["label"] > 0.5


async def test_descriptions_are_parsed_from_every_source(model):
    prompt = f"a: {GARDEN}\nb: {KITCHEN}"
    labels = Literal["a", "b"]

    class Member(UseEnumMemberDocstrings, Enum):
        a = "a"
        """plants, weeds, lawns and watering"""
        b = "b"
        """recipes, baking and cooking"""

    class InField(BaseModel):
        label: labels = Field(description=prompt)

    dynamic = Agent(model, output_type=labels)
    dynamic.instructions(lambda: prompt)
    for text, label in ((WEEDS, "a"), (BREAD, "b")):
        assert (await Agent(model, output_type=labels, system_prompt=prompt).run(text)).output == label
        assert (await dynamic.run(text)).output == label
        assert (await run_agent(model, InField, text, None)).label == label
        assert (await run_agent(model, Member, text, None)).value == label
        assert await run_agent(model, Choices({"a": GARDEN, "b": KITCHEN}), text, None) == label
    assert await run_agent(model, Choices({1: GARDEN, 2: KITCHEN}), BREAD, None) == 2


async def test_single_option_is_always_selected(model):
    assert await run_agent(model, Choices(["garden"]), BREAD) == "garden"


async def test_fields_are_independent_and_optional_field_abstains(model):
    class TopicAndMood(BaseModel):
        topic: Literal["garden", "kitchen"] | None
        mood: Literal["angry", "grateful"]

    prompt = f"garden: {GARDEN}\nkitchen: {KITCHEN}\nangry: furious, complaints\ngrateful: thanks, praise"
    assert await run_agent(model, TopicAndMood, "Thanks so much for the cake recipe!", prompt) == TopicAndMood(
        topic="kitchen", mood="grateful"
    )
    assert await run_agent(model, TopicAndMood, "I am furious about my taxes", prompt) == TopicAndMood(
        topic=None, mood="angry"
    )


async def test_list_output_has_one_label_per_topic(model):
    assert await run_agent(model, list[Label], "My lawn is full of weeds. How do I get rid of them?") == ["garden"]
    assert set(await run_agent(model, list[Label], f"{WEEDS} Also, {BREAD}")) == {"garden", "kitchen"}


async def test_reasoning_of_several_labels_omits_the_runner_up(model):
    class Topics(BaseModel):
        labels: list[Label]
        reasoning: str

    assert "; next kitchen (" in (await run_agent(model, Topics, WEEDS)).reasoning
    reasoning = (await run_agent(model, Topics, f"{WEEDS} Also, {BREAD}")).reasoning
    assert "; also " in reasoning
    assert "; next " not in reasoning


@pytest.mark.parametrize("route", ["garden", "kitchen"])
async def test_follow_up_keeps_the_previous_route(model, route):
    history = [ModelRequest([UserPromptPart("Any advice?")]), ModelResponse([TextPart(route)])]
    assert await run_agent(model, Label, "and on Sunday?", message_history=history) == route


async def test_new_topic_changes_the_route(model):
    agent = Agent(model, output_type=Triage, instructions=PROMPT)
    history = (await agent.run(WEEDS)).all_messages()
    assert (await agent.run("What about in spring?", message_history=history)).output.label == "garden"
    assert (await agent.run(BREAD, message_history=history)).output.label == "kitchen"


async def test_request_is_split_into_tasks(model):
    class Task(BaseModel):
        task: str
        route: Label

    class Plan(BaseModel):
        tasks: list[str]

    request = "Tell me how to kill weeds, then suggest a cake recipe."
    assert await run_agent(model, list[Task], request) == [
        Task(task="Tell me how to kill weeds", route="garden"),
        Task(task="suggest a cake recipe.", route="kitchen"),
    ]
    assert (await run_agent(model, Plan, '["Mow it, and water it", "Bake"]')).tasks == ["Mow it, and water it", "Bake"]
    assert (await run_agent(model, Plan, "[]")).tasks == []


async def test_tools_are_chosen_by_their_descriptions(model):
    calls = []

    def ask_ann(question: str) -> str:
        """Plants, weeds, lawns and watering."""
        calls.append(("ann", question))
        return "Pull them."

    def ask_bob(question: str) -> str:
        """Recipes, baking and cooking."""
        calls.append(("bob", question))
        return "An hour."

    agent = Agent(model, tools=[ask_ann, ask_bob])
    assert (await agent.run(BREAD)).output == "written"
    assert calls == [("bob", BREAD)]
    await agent.run(f"{WEEDS} {BREAD}")
    assert sorted(name for name, _ in calls[1:]) == ["ann", "bob"]


async def test_lookup_tool_is_called_only_above_the_threshold(model, chat_requests):
    def oven_table() -> str:
        """Oven temperatures and baking times."""
        return "200 degrees"

    agent = Agent(model, tools=[oven_table])
    assert (await agent.run(BREAD)).usage.tool_calls == 1
    assert (await agent.run(TAXES)).usage.tool_calls == 0
    assert chat_requests[-1].function_tools == []


async def test_text_generation_is_delegated_to_the_chat_model(model, chat_requests):
    class Recipe(BaseModel):
        title: str

    def convert(grams: int) -> str:
        """Baking weights."""
        return ""

    assert await run_agent(model, str, BREAD) == "written"
    assert await run_agent(model, Recipe, BREAD) == Recipe(title="written")
    await Agent(model, tools=[convert]).run(BREAD)
    assert [tool.name for tool in chat_requests[-1].function_tools] == ["convert"]


async def test_a_described_choice_beside_a_free_field_is_still_matched(model):
    class LabelWithSummary(BaseModel):
        label: Label
        summary: str

    result = await Agent(model, output_type=LabelWithSummary, instructions=PROMPT).run(WEEDS)
    assert result.output == LabelWithSummary(label="garden", summary="written")
    assert result.response.provider_details["confidence"]["label"] > 0.5


async def test_a_rejected_answer_is_not_repeated(model):
    agent = Agent(model, output_type=Label, instructions=PROMPT)

    @agent.output_validator
    def reject_garden(label):
        if label == "garden":
            raise ModelRetry("The gardener is away.")
        return label

    assert (await agent.run(WEEDS)).output == "other"


@pytest.mark.parametrize(
    "text", ["", " \n", "\x00\ud83d", "🌱", ">", "a" * 1_000_000, "a, and " * 150_000], ids=range(7)
)
async def test_any_text_gets_a_label(model, text):
    assert set(await run_agent(model, list[Label], text)) <= {"garden", "kitchen", "other"}


async def test_last_passage_of_a_long_message_is_embedded(model):
    filler = "We have had a busy year, with visitors most weekends and little time for ourselves. " * 12_000
    assert (
        await run_agent(model, Label, f"{filler}\nAnyway, weeds have taken over my lawn and my plants need watering.")
        == "garden"
    )


async def test_quoted_thread_and_signature_are_ignored(model):
    thread = "> Here is the cake recipe: bake it in the oven, with flour and butter.\n" * 5
    signature = "Cheers,\nJo\nHead of Baking"
    email = (
        f"Hi Sam,\n\nNew question: what kills the weeds in my lawn?\n\n{signature}\n\nOn Monday, Sam wrote:\n{thread}"
    )
    assert await run_agent(model, Label, email) == "garden"


async def test_encoder_download_does_not_block_the_event_loop(model, monkeypatch):
    get_encoder = encoder.get_encoder
    release = threading.Event()
    monkeypatch.setattr(encoder, "get_encoder", lambda name=None: release.wait(10) and get_encoder(name))
    request = asyncio.create_task(run_agent(model, Label, "A text that no cache holds: which weeds are these?"))
    await asyncio.sleep(0.1)
    assert not request.done()
    release.set()
    assert await request == "garden"
