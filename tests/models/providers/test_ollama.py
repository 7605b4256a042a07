"""Ollama's cloud models and its silent prompt truncation."""

import os

import pytest
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelContextWindowExceededError
from routelings.lab.experiments.prices import estimate_request
from routelings.models.diagnostics import run_diagnostics
from routelings.models.providers.catalog import is_self_hosted
from routelings.models.providers.errors import convert_to_setup_error
from routelings.models.registry import build_model
from routelings.models.settings import Settings

from tests.support.provider_mock import MOCK_REPLY

pytestmark = pytest.mark.slow

CLOUD_SPECS = ["ollama:glm-5:cloud", "ollama:gpt-oss:120b-cloud", "ollama:GLM-5:Cloud"]


async def run_agent(mock, *, word_count, input_tokens, context_length, streamed=False):
    os.environ.update(mock.build_environment("ollama:llama3.2"))
    mock.input_tokens = input_tokens
    if context_length:
        mock.loaded_models = [
            {"name": "other:latest", "context_length": 512},
            {"name": "llama3.2:latest", "context_length": context_length},
        ]
    agent = Agent(build_model("ollama:llama3.2"), instructions="word " * word_count)
    if not streamed:
        return (await agent.run("Hello")).output
    async with agent.run_stream("Hello") as result:
        return await result.get_output()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("word_count", "input_tokens", "context_length"),
    [
        (3000, 4096, 4096),
        (3000, 4095, None),
        (3000, 2050, 4096),
        (9000, 10_000, 10_000),
        (5000, 900, 4096),
    ],
    ids=["full context", "no /api/ps", "half context", "custom context", "dropped messages"],
)
async def test_truncated_prompt_raises(mock, word_count, input_tokens, context_length, streamed):
    with pytest.raises(ModelContextWindowExceededError) as caught:
        await run_agent(
            mock, word_count=word_count, input_tokens=input_tokens, context_length=context_length, streamed=streamed
        )
    assert "OLLAMA_CONTEXT_LENGTH" in convert_to_setup_error(caught.value).fix
    assert f"{input_tokens} tokens" in convert_to_setup_error(caught.value).cause


@pytest.mark.parametrize(
    ("word_count", "input_tokens", "context_length"),
    [(10, 20, 4096), (1700, 2050, 4096), (3500, 4000, 4096), (3500, 4096, 32_768), (9000, 11_000, None)],
)
async def test_prompt_that_fits_is_answered(mock, word_count, input_tokens, context_length):
    assert (
        await run_agent(mock, word_count=word_count, input_tokens=input_tokens, context_length=context_length)
        == MOCK_REPLY
    )


@pytest.mark.parametrize("spec", CLOUD_SPECS)
async def test_cloud_model_gets_typed_output_by_tool_call(mock, spec):
    os.environ.update(mock.build_environment(spec))
    await Agent(build_model(spec), output_type=int).run("Count")
    assert mock.requests[0].tools and mock.requests[0].schema is None


def test_cloud_model_is_not_self_hosted():
    assert not any(is_self_hosted(spec, {}) for spec in CLOUD_SPECS)
    assert not is_self_hosted("ollama:glm-5", {"OLLAMA_BASE_URL": "https://ollama.com/v1"})
    assert is_self_hosted("ollama:cloud", {})
    assert is_self_hosted("ollama:llama3.2", {})


def test_cloud_model_is_not_priced_as_free():
    assert estimate_request("ollama:llama3.2", 100, is_free_text=False).cost == 0
    assert all(estimate_request(spec, 100, is_free_text=False).cost != 0 for spec in CLOUD_SPECS)


def test_doctor_reports_that_a_cloud_model_is_remote(tmp_path):
    details = {finding.subject: finding.detail for finding in run_diagnostics(tmp_path, Settings(model=CLOUD_SPECS[0]))}
    assert "leave this machine" in details[CLOUD_SPECS[0]]
