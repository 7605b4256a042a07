"""Requests to loopback bypass proxies; other requests and downloads use them."""

import os
import subprocess
import sys
from urllib.request import getproxies_environment

import pytest
from pydantic_ai import Agent
from routelings.core.errors import SetupError
from routelings.lab.scaffold.source import generate_router_source
from routelings.models.local import store
from routelings.models.registry import build_model
from routelings.models.settings import apply_env

from tests.support.hub_mock import HubMock
from tests.support.provider_mock import MOCK_REPLY, ProviderMock
from tests.support.socks_mock import run_socks_proxy

pytestmark = pytest.mark.slow

GGUF_SPEC = "gguf:someone/some-model/some-model.gguf"
ROUTER_WITH_OWN_PROVIDER = """
from pydantic_ai import Agent
from routelings import run

agent = Agent("openai-chat:m")


async def handle(query):
    return (await agent.run(query)).output


if __name__ == "__main__":
    run(handle, [])
"""


@pytest.fixture(autouse=True)
def clear_proxy_variables(isolated_environment):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            del os.environ[name]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
@pytest.mark.parametrize(
    "spec", ["openai:m", "openai-chat:m", "azure-responses:m", "anthropic:m", "google:m", "ollama:m", "vllm:m"]
)
async def test_loopback_server_bypasses_the_proxy(mock, spec, host, variable):
    with ProviderMock() as proxy:
        os.environ.update(
            {name: value.replace("127.0.0.1", host) for name, value in mock.build_environment(spec).items()}
        )
        os.environ[variable] = proxy.url
        assert (await Agent(build_model(spec)).run("A private ticket")).output == MOCK_REPLY
    assert (len(mock.requests), proxy.requests) == (1, [])


async def test_remote_server_is_reached_through_the_proxy(mock):
    os.environ.update(HTTP_PROXY=mock.url, OPENAI_BASE_URL="http://provider.invalid/v1")
    async with build_model("openai-chat:m") as model:
        assert (await Agent(model).run("Hello")).output == MOCK_REPLY
    assert mock.requests[0].path == "http://provider.invalid/v1/chat/completions"


async def test_in_process_model_sends_nothing_to_the_proxy(mock):
    store.ensure_chat_model_file("builtin:small")
    os.environ.update(HTTP_PROXY=mock.url, http_proxy=mock.url)
    agent = Agent(build_model("builtin:small"), model_settings={"max_tokens": 3, "temperature": 0.1})  # not cached
    assert (await agent.run("What is the capital of France?")).usage.output_tokens
    assert mock.requests == []


def test_download_works_through_a_socks_proxy(empty_cache):
    os.environ.pop("HF_HUB_OFFLINE", None)
    code = f"from routelings.models.local import store; print(store.ensure_chat_model_file({GGUF_SPEC!r}).read_text())"
    with HubMock({"some-model.gguf": b"weights"}) as hub, run_socks_proxy(int(hub.url.rpartition(":")[2])) as proxy:
        environment = os.environ | {"HF_ENDPOINT": hub.url, "ALL_PROXY": proxy.url}
        result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert result.stdout == "weights\n", result.stderr
    assert proxy.connection_count


def test_unsupported_proxy_url_is_a_setup_error(empty_cache):
    os.environ.update(ALL_PROXY="socks://user:hunter2@127.0.0.1:1", OPENAI_API_KEY="key")
    for action in (lambda: store.ensure_chat_model_file(GGUF_SPEC), lambda: build_model("openai:gpt-6-luna")):
        with pytest.raises(SetupError, match=r"ALL_PROXY .* socks5://") as caught:
            action()
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
async def test_provider_outside_the_catalog_bypasses_the_proxy(mock, tmp_path, host):
    base_url = f"{mock.url}/v1".replace("127.0.0.1", host)
    with ProviderMock() as proxy:
        (tmp_path / ".env").write_text(f"HTTP_PROXY={proxy.url}\nSAMBANOVA_BASE_URL={base_url}\nSAMBANOVA_API_KEY=key")
        apply_env(tmp_path)
        async with build_model("sambanova:m") as model:
            assert model.base_url.startswith(base_url)
            assert (await Agent(model).run("A private ticket")).output == MOCK_REPLY
    assert (len(mock.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize("is_generated", [False, True], ids=["own provider", "generated standalone"])
def test_router_script_bypasses_the_proxy(mock, tmp_path, is_generated):
    generated_source = generate_router_source("desk", {"billing": ["A refund"]}, standalone_model="openai-chat:m")
    router_path = tmp_path / "desk.py"
    router_path.write_text(generated_source if is_generated else ROUTER_WITH_OWN_PROVIDER, encoding="utf-8")
    with ProviderMock() as proxy:
        environment = os.environ | mock.build_environment() | {"HTTP_PROXY": proxy.url, "NO_PROXY": "intranet"}
        command = [sys.executable, router_path, "A private ticket"]
        result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert MOCK_REPLY in result.stdout, result.stderr
    assert mock.requests
    assert proxy.requests == []


def test_bypass_keeps_configured_hosts_and_follows_env_file_edits(tmp_path):
    for host in ("first", "second", "second"):
        (tmp_path / ".env").write_text(f"HTTP_PROXY=http://127.0.0.1:1\nNO_PROXY={host}")
        apply_env(tmp_path)
        hosts = getproxies_environment()["no"].split(",")
        assert hosts[:2] == [host, "localhost"]
        assert len(hosts) == len(set(hosts))
    (tmp_path / ".env").unlink()
    apply_env(tmp_path)
    assert getproxies_environment() == {}


def test_bypass_keeps_a_wildcard(tmp_path):
    os.environ.update(HTTP_PROXY="http://127.0.0.1:1", NO_PROXY="*")
    apply_env(tmp_path)
    assert getproxies_environment()["no"] == "*"
