"""Tests of each provider's real client against a loopback server."""

import asyncio
import os
import re
import socket
from pathlib import Path
from types import SimpleNamespace
from typing import Literal

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRequest, ThinkingPart
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.models.fallback import FallbackModel
from routelings.core.errors import SetupError
from routelings.models.providers import remote
from routelings.models.providers.errors import convert_to_setup_error
from routelings.models.registry import build_model
from routelings.models.settings import apply_env

from tests.support.llama_server import run_llama_server
from tests.support.provider_mock import MOCK_API_KEY, MOCK_REPLY, FaultResponse, ProviderMock, TruncatedStream

pytestmark = pytest.mark.slow

SPECS = [
    "openai:gpt-test",
    "openai-chat:local",
    "azure:my-deployment",
    "azure-responses:my-deployment",
    "anthropic:claude-test",
    "google:gemini-test",
    "ollama:llama3.2",
    "vllm:local",
]
parametrize_providers = pytest.mark.parametrize("spec", SPECS)
parametrize_streaming = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


class TriageOutput(BaseModel):
    category: Literal["weather", "booking"]
    reasoning: str


@pytest.fixture(autouse=True)
def retry_delays(monkeypatch):
    delays = []

    async def record_delay(seconds):
        delays.append(seconds)

    monkeypatch.setattr(remote, "asyncio", SimpleNamespace(sleep=record_delay))
    return delays


def build_model_for_server(server, *spec):
    os.environ.update(server.build_environment(*spec))
    return build_model(os.environ["ROUTELINGS_MODEL"])


async def run_agent(model, streamed=False, **options):
    agent = Agent(model, **options)
    if not streamed:
        return (await agent.run("Will it rain in Oslo?")).output
    async with agent.run_stream("Will it rain in Oslo?") as result:
        return await result.get_output()


async def get_failure_message(model, streamed=False, **options):
    with pytest.raises(Exception) as caught:
        await run_agent(model, streamed, **options)
    setup_error = convert_to_setup_error(caught.value)
    assert setup_error, repr(caught.value)
    assert setup_error.fix and "\n" not in str(setup_error)
    return str(setup_error)


@parametrize_providers
@parametrize_streaming
async def test_text_typed_output_and_tools(mock, spec, streamed):
    model = build_model_for_server(mock, spec)
    assert await run_agent(model, streamed) == MOCK_REPLY
    mock.script.append({"category": "booking", "reasoning": "why"})
    assert await run_agent(model, streamed, output_type=TriageOutput) == TriageOutput(
        category="booking", reasoning="why"
    )
    cities = []

    def forecast(city: str) -> str:
        cities.append(city)
        return "rain"

    assert await run_agent(model, streamed, tools=[forecast]) == MOCK_REPLY
    assert cities == ["mock text"]


@parametrize_providers
@parametrize_streaming
async def test_authentication_error_names_the_variable_and_redacts_the_key(mock, spec, streamed):
    os.environ["SOME_API_KEY"] = MOCK_API_KEY
    mock.script.append(
        FaultResponse(
            401, f"Incorrect API key provided: {MOCK_API_KEY[:8]}*****{MOCK_API_KEY[-4:]}. You sent {MOCK_API_KEY}."
        )
    )
    message = await get_failure_message(build_model_for_server(mock, spec), streamed)
    assert "refused the key" in message and "_API_KEY" in message and spec in message
    assert MOCK_API_KEY[:8] not in message and MOCK_API_KEY[-4:] not in message
    assert len(mock.requests) == 1


@parametrize_providers
@parametrize_streaming
async def test_unknown_model_is_reported_as_not_found(mock, spec, streamed):
    mock.script.append(FaultResponse(404, "No such model"))
    message = await get_failure_message(build_model_for_server(mock, spec), streamed)
    assert f"{spec} (404) was not found: No such model." in message
    assert ("ollama pull llama3.2" in message) == spec.startswith("ollama")


@parametrize_providers
@parametrize_streaming
async def test_retry_after_is_honoured(mock, spec, streamed, retry_delays):
    mock.script += [FaultResponse(429, headers={"Retry-After": "7"}), FaultResponse(503)]
    assert await run_agent(build_model_for_server(mock, spec), streamed) == MOCK_REPLY
    assert retry_delays == [7, 1]


@parametrize_providers
async def test_persistent_rate_limit_fails_after_three_attempts(mock, spec):
    mock.responder = lambda request: FaultResponse(429)
    assert "rate limit" in await get_failure_message(build_model_for_server(mock, spec))
    assert len(mock.requests) == 3


async def test_long_retry_after_fails_without_waiting(mock, retry_delays):
    mock.script.append(FaultResponse(429, headers={"Retry-After": "600"}))
    assert "Wait 600 s" in await get_failure_message(build_model_for_server(mock))
    assert retry_delays == []


async def test_max_retries_zero_disables_retries(mock):
    mock.script.append(FaultResponse(500))
    assert "returned a server error" in await get_failure_message(
        build_model_for_server(mock), model_settings={"max_retries": 0}
    )
    assert len(mock.requests) == 1


@parametrize_providers
@parametrize_streaming
async def test_timeout_is_not_retried(mock, spec, streamed, retry_delays):
    os.environ["ROUTELINGS_MODEL_TIMEOUT"] = "0.2"
    mock.responder = lambda request: FaultResponse(hang=True)
    assert f"{spec} timed out" in await get_failure_message(build_model_for_server(mock, spec), streamed)
    assert retry_delays == []


@parametrize_providers
@parametrize_streaming
@pytest.mark.parametrize(
    ("content_type", "body"),
    [("text/html", "<html>Log in</html>"), ("application/json", '{"a": '), ("text/event-stream", "data: {oops\n\n")],
)
async def test_undecodable_body_is_a_malformed_response(mock, spec, streamed, content_type, body):
    mock.responder = lambda request: FaultResponse(headers={"Content-Type": content_type}, raw_body=body)
    assert "malformed" in await get_failure_message(build_model_for_server(mock, spec), streamed)


@parametrize_providers
@pytest.mark.parametrize("body", ['{"status": "ok"}', "[]"])
async def test_unrelated_json_is_a_malformed_response(mock, spec, body):
    mock.responder = lambda request: FaultResponse(raw_body=body)
    assert "malformed" in await get_failure_message(build_model_for_server(mock, spec), output_type=TriageOutput)


@parametrize_providers
@pytest.mark.parametrize("text", [MOCK_REPLY, ""], ids=["partial", "empty"])
async def test_stream_without_finish_reason_is_a_connection_error(mock, spec, text):
    mock.responder = lambda request: TruncatedStream(text)
    assert "Lost the connection" in await get_failure_message(build_model_for_server(mock, spec), streamed=True)


@parametrize_providers
@parametrize_streaming
async def test_empty_replies_are_not_attributed_to_a_weak_model(mock, spec, streamed):
    async def consume_events(context, events):
        async for _ in events:
            pass

    mock.responder = lambda request: ""
    with pytest.raises(Exception) as caught:
        await Agent(build_model_for_server(mock, spec)).run(
            "Hello", event_stream_handler=consume_events if streamed else None
        )
    message = str(convert_to_setup_error(caught.value))
    assert "empty" in message and "stronger" not in message


@parametrize_providers
async def test_consumer_can_stop_reading_a_stream_early(mock, spec):
    model = build_model_for_server(mock, spec)
    async with Agent(model).run_stream("Hello") as result:
        async for text in result.stream_text(debounce_by=None):
            assert MOCK_REPLY.startswith(text)
            break
    async with model_request_stream(model, [ModelRequest.user_text_prompt("Hello")]) as stream:
        await anext(aiter(stream))
    assert stream.get().text != MOCK_REPLY


@pytest.mark.parametrize("spec", ["ollama:llama3.2", "vllm:local", "openai-chat:local"])
@pytest.mark.parametrize("prefix", ["", 'A hotel, so {"category": ...}.\n</think>\n\n', "<think>A hotel.</think>"])
@pytest.mark.parametrize("reasoning", ["why", "it says </think> twice"])
@parametrize_streaming
async def test_reasoning_before_json_output_is_skipped(mock, spec, prefix, reasoning, streamed):
    expected = TriageOutput(category="booking", reasoning=reasoning)
    mock.script.append(prefix + expected.model_dump_json())
    assert await run_agent(build_model_for_server(mock, spec), streamed, output_type=TriageOutput) == expected
    assert len(mock.requests) == 1


async def test_streamed_output_after_reasoning_keeps_partial_outputs_and_usage(mock):
    expected = TriageOutput(category="booking", reasoning="a room is requested " * 10)
    mock.script.append(f"A hotel.</think>{expected.model_dump_json()}")
    async with Agent(build_model_for_server(mock), output_type=TriageOutput).run_stream("Hello") as result:
        outputs = [output async for output in result.stream_output(debounce_by=None)]
    assert outputs[-1] == expected
    assert 0 < len(outputs[0].reasoning) < len(expected.reasoning)
    assert result.response.parts[0] == ThinkingPart("A hotel.")
    assert (result.usage.input_tokens, result.response.finish_reason) == (20, "stop")


async def test_streamed_typed_output_records_fallback_attempts(mock):
    mock.script.append(FaultResponse(401))
    model = FallbackModel(build_model_for_server(mock, "openai-chat:first"), build_model("openai-chat:second"))
    async with Agent(model, output_type=TriageOutput).run_stream("Hello") as result:
        await result.get_output()
    assert result.response.model_name == "second"
    assert len(result.response.failed_attempts) == 1


async def test_streamed_typed_output_can_be_cancelled(mock):
    async with Agent(build_model_for_server(mock), output_type=TriageOutput).run_stream("Hello") as result:
        await result.cancel()
    assert result.response.state == "interrupted"


@parametrize_providers
async def test_typed_stream_without_finish_reason_is_a_connection_error(mock, spec):
    mock.responder = lambda request: TruncatedStream('{"category": "booking", "reasoning": "why"}')
    message = await get_failure_message(build_model_for_server(mock, spec), streamed=True, output_type=TriageOutput)
    assert "Lost the connection" in message


async def test_router_deadline_error_names_its_setting(mock):
    mock.script.append(FaultResponse(hang=True))
    assert "request_timeout" in await get_failure_message(
        build_model_for_server(mock), model_settings={"request_timeout": 0.05}
    )


async def test_anthropic_auth_token_is_sent_as_bearer_token(mock):
    os.environ.update(ANTHROPIC_BASE_URL=mock.url, ANTHROPIC_AUTH_TOKEN=MOCK_API_KEY)
    model = build_model("anthropic:claude-test")
    assert await run_agent(model) == MOCK_REPLY
    assert mock.requests[0].headers["authorization"] == f"Bearer {MOCK_API_KEY}"
    assert "x-api-key" not in mock.requests[0].headers
    mock.script.append(FaultResponse(401))
    assert "Check ANTHROPIC_AUTH_TOKEN" in await get_failure_message(model)


@pytest.mark.parametrize("old_version", ["", "2024-10-21"])
@pytest.mark.parametrize("endpoint_path", ["/openai/v1", ""])
async def test_azure_block_of_env_example_uses_the_responses_api(mock, tmp_path, old_version, endpoint_path):
    example = (Path(__file__).parents[3] / ".env.example").read_text()
    (block,) = (block for block in example.split("\n\n") if "AZURE" in block)
    assert "API_VERSION" not in block
    block = re.sub(r"(?m)^# (?=[A-Z_]+=)", "", block).replace("_KEY=", f"_KEY={MOCK_API_KEY}")
    block = block.replace("https://your-resource.openai.azure.com/openai/v1", mock.url + endpoint_path)
    (tmp_path / ".env").write_text(f"{block}\nOPENAI_API_VERSION={old_version}\n")
    apply_env(tmp_path)
    await run_agent(build_model(os.environ["ROUTELINGS_MODEL"]), output_type=TriageOutput)
    assert [request.path for request in mock.requests] == ["/openai/v1/responses"]


async def test_request_rejected_by_azure_chat_suggests_the_responses_api(mock):
    mock.script.append(FaultResponse(400, "Function tools are not supported in /v1/chat/completions."))
    assert "use azure-responses:mine" in await get_failure_message(
        build_model_for_server(mock, "azure:mine"), output_type=TriageOutput
    )


@parametrize_providers
async def test_persistently_invalid_output_names_output_type(mock, spec):
    mock.responder = lambda request: {"category": "cooking"}
    assert "output_type" in await get_failure_message(build_model_for_server(mock, spec), output_type=TriageOutput)


@parametrize_providers
@parametrize_streaming
async def test_connection_error_names_the_server(spec, streamed):
    with ProviderMock() as stopped:
        pass
    with socket.socket() as reserved_socket:  # reserves the port without listening
        reserved_socket.bind(("127.0.0.1", int(stopped.url.rpartition(":")[2])))
        message = await get_failure_message(build_model_for_server(stopped, spec), streamed)
    assert f"Can't reach {stopped.url.removeprefix('http://')} for {spec}" in message


async def test_errors_keep_their_type_so_that_fallbacks_work(mock):
    mock.script += [FaultResponse(401), FaultResponse(401)]
    first = build_model_for_server(mock, "openai-chat:first")
    second = build_model_for_server(mock, "openai-chat:second")
    with pytest.raises(ModelAPIError):
        await run_agent(first)
    assert await run_agent(FallbackModel(first, second)) == MOCK_REPLY
    mock.responder = lambda request: FaultResponse(404)
    message = await get_failure_message(FallbackModel(first, second))
    assert "openai-chat:first" in message and "openai-chat:second" in message


def test_router_exception_is_not_converted():
    assert convert_to_setup_error(KeyError("weather")) is None
    assert convert_to_setup_error(ExceptionGroup("both", [KeyError("weather"), SetupError("No key.")])) is None


async def test_changed_key_or_url_takes_effect(mock, tmp_path):
    with ProviderMock() as other:
        for server, key in ((mock, "first-key"), (mock, "second-key"), (other, "second-key")):
            (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={server.url}/v1\nOPENAI_API_KEY={key}\n")
            apply_env(tmp_path)
            assert build_model("openai-chat:local") is build_model("openai-chat:local")
            await run_agent(build_model("openai-chat:local"))
            assert server.requests.pop().headers["authorization"] == f"Bearer {key}"


@parametrize_providers
def test_model_is_reusable_across_event_loops(mock, spec):
    model = build_model_for_server(mock, spec)
    assert [asyncio.run(run_agent(model)) for _ in range(2)] == [MOCK_REPLY, MOCK_REPLY]


@pytest.mark.parametrize("spec", ["ollama:llama3.2", "vllm:local", "openai-chat:local"])
async def test_self_hosted_model_uses_native_output(mock, spec):
    await run_agent(build_model_for_server(mock, spec), output_type=TriageOutput)
    (request,) = mock.requests
    assert request.path == "/v1/chat/completions"
    assert set(request.schema["properties"]) == {"category", "reasoning"} and not request.tools


def test_ollama_has_a_default_url():
    assert build_model("ollama:llama3.2").base_url == "http://localhost:11434/v1/"


@pytest.mark.parametrize(
    ("version", "path"),
    [
        ("2024-10-21", "/openai/deployments/mine/chat/completions?api-version=2024-10-21"),
        (None, "/openai/v1/chat/completions"),
    ],
)
async def test_azure_with_and_without_an_api_version(mock, version, path):
    os.environ.update({"OPENAI_API_VERSION": version} if version else {})
    await run_agent(build_model_for_server(mock, "azure:mine"))
    assert mock.requests[0].path == path


@pytest.mark.parametrize(
    ("spec", "variables", "expected"),
    [
        ("openai:gpt-6-luna", {}, "needs OPENAI_API_KEY"),
        ("openai:gpt-6-luna", {"OPENAI_API_KEY": ""}, "needs OPENAI_API_KEY"),
        ("openai:gpt-6-luna", {"OPENAI_API_KEY": "“sk-pasted”"}, "OPENAI_API_KEY contains"),
        ("azure:mine", {}, "needs AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY"),
        ("anthropic:claude-haiku-5-5", {}, "needs ANTHROPIC_API_KEY"),
        ("google:gemini-3.8-flash", {}, "needs GOOGLE_API_KEY"),
        ("vllm:local", {}, "needs VLLM_BASE_URL"),
        ("ollama:llama3.2", {"OLLAMA_BASE_URL": "localhost:11434"}, "OLLAMA_BASE_URL is not a URL"),
        ("ollama:llama3.2", {"OLLAMA_BASE_URL": "http://localhost:port"}, "OLLAMA_BASE_URL is not a URL"),
        ("ollama:llama3.2", {"ROUTELINGS_MODEL_TIMEOUT": "1 min"}, "not a number of seconds"),
        ("deepseek:deepseek-chat", {"DEEPSEEK_API_KEY": ""}, "DEEPSEEK_API_KEY"),
        ("opnai:gpt-6-luna", {}, "Did you mean openai:gpt-6-luna?"),
        ("gemini:gemini-3.8-flash", {}, "Did you mean google:gemini-3.8-flash?"),
        ("llama3.2:3b", {}, "ollama:llama3.2:3b"),
        ("zzz:model", {}, "is not a model"),
    ],
)
def test_invalid_configuration_raises_setup_error(spec, variables, expected):
    os.environ.update(variables)
    with pytest.raises(SetupError) as caught:
        build_model(spec)
    assert expected in str(caught.value)


async def test_llama_cpp_server_streams_constrains_and_authenticates():
    with run_llama_server() as server:
        async with build_model_for_server(server) as model:
            assert await run_agent(model, streamed=True, model_settings={"max_tokens": 8})
            assert await run_agent(model, output_type=Literal["weather", "booking"]) in ("weather", "booking")
        os.environ["OPENAI_API_KEY"] = "not-the-key"
        async with build_model("openai-chat:smollm2") as model:
            assert "refused the key" in await get_failure_message(model)
