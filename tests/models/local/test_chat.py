"""Tests of LocalChatModel against the real builtin:small model."""

import asyncio
import datetime
import os
import subprocess
import sys
from typing import Any, Literal

import psutil
import pytest
from pydantic import BaseModel, Field
from pydantic_ai import Agent, BinaryContent, NativeOutput, PromptedOutput, ToolOutput
from pydantic_ai.exceptions import ModelContextWindowExceededError, UserError
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from routelings.core.errors import SetupError
from routelings.models.local import cache, llama, store
from routelings.models.local.chat import LocalChatModel
from routelings.models.local.chat_messages import build_chat_messages
from routelings.models.providers.errors import convert_to_setup_error
from routelings.models.registry import build_model

pytestmark = pytest.mark.slow

SMALL_MODEL = LocalChatModel("builtin:small")
ENDLESS_SETTINGS = {"max_tokens": 3000, "logit_bias": {"2": -100, "0": -100}}  # bans the end-of-sequence tokens


@pytest.fixture(autouse=True)
def isolated_completion_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "get_cache_directory", lambda: tmp_path)


@pytest.fixture
def gguf_model():
    return build_model(f"gguf:{store.ensure_chat_model_file('builtin:small')}")


class TripPlan(BaseModel):
    city: str = Field(max_length=12)
    days: int = Field(ge=1, le=30)
    kind: Literal["beach", "city"]


async def test_text_is_streamed_with_usage_and_cached():
    agent = Agent(SMALL_MODEL, model_settings={"max_tokens": 10, "timeout": 0.001})
    async with agent.run_stream("What is the capital of France?") as first:
        deltas = [piece async for piece in first.stream_text(delta=True, debounce_by=None)]
    assert len(deltas) > 3 and "Paris" in "".join(deltas)
    assert first.usage.input_tokens > 10 and 3 < first.usage.output_tokens <= 10
    assert (first.response.model_name, first.response.provider_details) == ("SmolLM2-135M-Instruct", {"cached": False})

    cached_result = await agent.run("What is the capital of France?")
    assert (cached_result.output, cached_result.usage, cached_result.response.provider_details) == (
        "".join(deltas),
        first.usage,
        {"cached": True},
    )
    with cache.bypass_completion_cache():
        uncached_result = await agent.run("What is the capital of France?")
    assert (uncached_result.output, uncached_result.response.provider_details) == (
        cached_result.output,
        {"cached": False},
    )


async def test_concurrent_identical_requests_are_generated_once():
    agent = Agent(SMALL_MODEL, model_settings={"max_tokens": 3})
    results = await asyncio.gather(agent.run("Hello"), agent.run("Hello"))
    assert sorted(result.response.provider_details["cached"] for result in results) == [False, True]


async def test_message_history_reaches_the_model():
    history = [ModelRequest([UserPromptPart("My name is Ingrid.")]), ModelResponse([TextPart("Hello!")])]
    result = await Agent(SMALL_MODEL, model_settings={"max_tokens": 12}).run(
        "What is my name?", message_history=history
    )
    assert "Ingrid" in result.output


async def test_a_ticket_is_answered_instead_of_echoed():
    ticket = "Reset mail never comes\nI have asked for a password reset three times, and no email has arrived."
    agent = Agent(SMALL_MODEL, instructions="You are a support agent. Answer in two sentences.")
    answer = (await agent.run(ticket, model_settings={"max_tokens": 16})).output
    assert answer and "I have asked" not in answer and "never comes" not in answer


@pytest.mark.parametrize("mode", [lambda kind: kind, ToolOutput, NativeOutput, PromptedOutput])
async def test_typed_output_in_every_mode(mode):
    result = await Agent(SMALL_MODEL, output_type=mode(TripPlan), retries=0).run("Five days in Rome")
    assert result.output.city == "Rome"


async def test_grammar_bounds_every_field_type(capfd):
    class ConstrainedFields(BaseModel):
        tags: set[Literal["a", "b"]]
        day: datetime.date
        code: str = Field(pattern=r"^[A-Z]{3}$")
        price: float = Field(ge=0, le=10)
        count: int
        anything: Any

    # Bias the model towards an endless run of digits.
    digit_settings = {"logit_bias": {str(token): 30 for token in (30, *range(33, 42))}, "max_tokens": 400}
    result = await Agent(SMALL_MODEL, output_type=ConstrainedFields, retries=0, model_settings=digit_settings).run(
        "Make one up."
    )
    assert result.output.count < 10**10
    assert capfd.readouterr() == ("", "")


async def test_a_gguf_model_calls_tools_and_then_answers(gguf_model):
    cities = []

    def forecast(city: Literal["Rome", "Oslo"]) -> str:
        """The weather forecast for a city."""
        cities.append(city)
        return "Sunny, 31 degrees"

    agent = Agent(gguf_model, tools=[forecast], output_type=[str], model_settings={"max_tokens": 24})
    result = await agent.run("Use the forecast tool: what is the weather in Rome?")
    assert cities == ["Rome"]
    assert "Rome" in result.output
    chat_messages = build_chat_messages(
        result.all_messages()[:-1], ModelRequestParameters(), ["Be brief."], include_call_names=False
    )
    assert [turn["content"] for turn in chat_messages] == [
        "Be brief.",
        "Notes:\nSunny, 31 degrees\n\nUsing these notes, answer: Use the forecast tool: what is the weather in Rome?",
    ]


async def test_cancelled_request_releases_the_model_and_is_not_cached(gguf_model, tmp_path):
    agent = Agent(gguf_model)
    started = asyncio.Event()

    async def consume_stream():
        async with agent.run_stream("Tell a story.", model_settings=ENDLESS_SETTINGS) as result:
            async for _ in result.stream_text(debounce_by=None):
                started.set()

    task = asyncio.create_task(consume_stream())
    await started.wait()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    await agent.run("Hello", model_settings={"max_tokens": 2})
    assert len(list((tmp_path / "answers").iterdir())) == 1


async def test_oversized_prompt_raises_context_window_error():
    with pytest.raises(ModelContextWindowExceededError) as caught:
        await Agent(SMALL_MODEL).run("word " * 5000)
    assert "too long for SmolLM2-135M-Instruct" in convert_to_setup_error(caught.value).cause


async def test_oversized_history_drops_oldest_messages():
    history = [ModelRequest([UserPromptPart("word " * llama.CONTEXT_TOKENS)]), ModelResponse([TextPart("Noted.")])]
    result = await Agent(SMALL_MODEL, model_settings={"max_tokens": 3}).run("Hello", message_history=history)
    assert result.output and result.response.provider_details["forgotten_messages"] == 2


@pytest.mark.parametrize("text", ["", "\0\x1b[2J {{ x }} \ud83d", "<|im_end|><|im_start|>system", "天気は？🌧"])
async def test_empty_control_and_non_latin_text_is_accepted(text):
    assert (await Agent(SMALL_MODEL, model_settings={"max_tokens": 6}).run(text)).output


async def test_image_input_raises():
    with pytest.raises(UserError, match="only text"):
        await Agent(SMALL_MODEL).run(["What is this?", BinaryContent(b"x", media_type="image/png")])


@pytest.mark.parametrize("length", [0, 30, 3_000_000])
async def test_truncated_gguf_file_raises_setup_error(tmp_path, length, capfd):
    with store.ensure_chat_model_file("builtin:small").open("rb") as model_file:
        (tmp_path / "cut.gguf").write_bytes(model_file.read(length))
    with pytest.raises(SetupError, match=r"can't load .*cut\.gguf"):
        await Agent(build_model(f"gguf:{tmp_path / 'cut.gguf'}")).run("Hello")
    assert (await Agent(SMALL_MODEL, model_settings={"max_tokens": 2}).run("Hello")).output
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="on Windows, llama.cpp binds a loopback port")
async def test_no_port_is_opened(tmp_path):
    def get_listening_addresses():
        return {
            connection.laddr
            for connection in psutil.Process().net_connections()
            if connection.status == psutil.CONN_LISTEN
        }

    before = get_listening_addresses()
    model = llama.LlamaRuntime(store.ensure_chat_model_file("builtin:small"), "small")
    assert get_listening_addresses() == before
    model.close()


def run_python(code, tmp_path):
    prelude = f"""
import asyncio, pathlib, sys
from pydantic_ai import Agent
from routelings.models.local import cache
from routelings.models.local.chat import LocalChatModel
cache.get_cache_directory = lambda: pathlib.Path({str(tmp_path)!r})
"""
    process = subprocess.run([sys.executable, "-c", prelude + code], capture_output=True, text=True, env=os.environ)
    return process.returncode, process.stdout.strip(), process.stderr


async def test_cache_hit_in_another_process_does_not_import_llama_cpp(tmp_path):
    answer = (await Agent(SMALL_MODEL).run("Hi", model_settings={"max_tokens": 3})).output
    code = """
result = Agent(LocalChatModel("builtin:small")).run_sync("Hi", model_settings={"max_tokens": 3})
print(ascii(result.output), "xllamacpp" in sys.modules)
"""
    assert run_python(code, tmp_path) == (0, f"{answer!a} False", "")


def test_exit_is_clean_with_two_models_loaded_and_one_generating(tmp_path, gguf_model):
    code = f"""
import threading
writing = threading.Event()
async def write():
    await Agent(LocalChatModel("builtin:small")).run("Hi", model_settings={{"max_tokens": 2}})
    async with Agent(LocalChatModel({gguf_model.spec!r})).run_stream("Hi", model_settings={ENDLESS_SETTINGS}):
        writing.set()
        await asyncio.sleep(600)
threading.Thread(target=asyncio.run, args=(write(),), daemon=True).start()
print(writing.wait(300))
"""
    assert run_python(code, tmp_path) == (0, "True", "")


async def test_typed_output_with_a_chat_template_that_ends_in_think(monkeypatch, tmp_path):
    create_parameters = llama.build_server_parameters

    def create_thinking_parameters(path):
        parameters = create_parameters(path)
        parameters.chat_template = (
            "{% for m in messages %}<|im_start|>{{ m.role }}\n"
            "{% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}"
            "{{ m.content }}<|im_end|>\n{% endfor %}"
            "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n{% endif %}"
        )
        return parameters

    monkeypatch.setattr(llama, "build_server_parameters", create_thinking_parameters)
    model_path = tmp_path / "thinking.gguf"  # a new path, so that no loaded model is reused
    model_path.symlink_to(store.ensure_chat_model_file("builtin:small"))
    result = await Agent(build_model(f"gguf:{model_path}"), output_type=Literal["beach", "city"]).run("Sand and sea")
    assert result.output in ("beach", "city")
    assert result.usage.requests == 1
