"""Create the pydantic-ai model for a provider's spec."""

import os
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, create_async_httpx2_client, infer_model
from pydantic_ai.profiles import ModelProfile, merge_profile
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class
from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.models.providers.catalog import (
    DEFAULT_OLLAMA_URL,
    check_provider_variables,
    get_base_url,
    is_ollama_cloud,
    suggest_provider_spec,
)
from routelings.models.proxies import check_proxy_variables
from routelings.models.specs import build_invalid_spec_error

# Small models often fail at typed output by tool call; their servers can constrain decoding to the schema instead.
_NATIVE_OUTPUT = ModelProfile(supports_json_schema_output=True, default_structured_output_mode="native")
_FIRST_AZURE_RESPONSES_VERSION = "2025-03-01"


def create_provider_model(spec: str) -> Model:
    """Create the model without sending a request. Raise `SetupError` if its configuration is invalid."""
    check_provider_variables(spec, os.environ)
    prefix = spec.partition(":")[0]
    try:
        _check_provider_exists(spec)
        provider = _create_provider(prefix, _create_http_client(get_base_url(spec, os.environ)))
        model = infer_model(spec, lambda _: provider)
        return model if prefix in ("anthropic", "google") else _configure_chat_completions(spec, model)
    except ImportError as error:
        raise SetupError(f"{spec} needs a package that isn't installed.", str(error)) from error
    except UserError as error:
        raise SetupError(f"{spec} is not set up.", redact(" ".join(error.message.split()))) from error


def _check_provider_exists(spec: str) -> None:
    try:
        infer_provider_class(spec.partition(":")[0])
    except ValueError as error:
        raise build_invalid_spec_error(spec, suggest_provider_spec(spec)) from error


def _create_http_client(base_url: str) -> httpx2.AsyncClient | None:
    """Return a client that bypasses proxies if `base_url` is on this machine, and None for the provider's default."""
    if not _is_loopback(base_url):
        check_proxy_variables()
        return None
    # Unlike NO_PROXY, an explicit transport also bypasses the system proxy settings of macOS and Windows.
    # Without keep-alive, the client needs no closing.
    transport = httpx2.AsyncHTTPTransport(limits=httpx2.Limits(max_keepalive_connections=0))
    return create_async_httpx2_client(transport=transport)


def _create_provider(prefix: str, http_client: httpx2.AsyncClient | None) -> Provider[Any]:
    options: dict[str, Any] = {"http_client": http_client} if http_client else {}
    if prefix == "ollama":
        url = (os.environ.get("OLLAMA_BASE_URL") or DEFAULT_OLLAMA_URL).rstrip("/")
        options["base_url"] = url if urlsplit(url).path else f"{url}/v1"
    elif prefix in ("azure", "azure-responses"):
        options["azure_endpoint"] = _get_azure_endpoint(prefix)
    elif prefix == "anthropic" and not os.environ.get("ANTHROPIC_API_KEY"):
        from anthropic import AsyncAnthropic

        # pydantic-ai reads only ANTHROPIC_API_KEY.
        client = AsyncAnthropic(
            auth_token=os.environ["ANTHROPIC_AUTH_TOKEN"], http_client=http_client or create_async_httpx2_client()
        )
        options = {"anthropic_client": client}
    return infer_provider_class(prefix)(**options) if options else infer_provider(prefix)


def _get_azure_endpoint(prefix: str) -> str:
    """Select the unversioned v1 API, unless OPENAI_API_VERSION names a version that serves this kind of request."""
    endpoint = os.environ["AZURE_OPENAI_ENDPOINT"].rstrip("/")
    version = os.environ.get("OPENAI_API_VERSION", "")
    is_versioned = bool(version) and (prefix == "azure" or version >= _FIRST_AZURE_RESPONSES_VERSION)
    if is_versioned or urlsplit(endpoint).path or ".models.ai." in endpoint:
        return endpoint
    return f"{endpoint}/openai/v1"


def _configure_chat_completions(spec: str, model: Model) -> Model:
    """Return `model` with routelings' profile if it uses the Chat Completions API, and unchanged otherwise."""
    from pydantic_ai.models.openai import OpenAIChatModel

    prefix = spec.partition(":")[0]
    # Snowflake omits the finish reason from complete streams too.
    if not isinstance(model, OpenAIChatModel) or model.provider is None or prefix == "snowflake":
        return model
    profile = merge_profile(model.profile, OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True))
    if is_ollama_cloud(spec, os.environ):  # accepts a schema, but does not enforce it
        profile = merge_profile(profile, ModelProfile(supports_json_schema_output=False))
    elif prefix in ("ollama", "vllm") or (prefix == "openai-chat" and _is_private_network(model.base_url)):
        profile = merge_profile(profile, _NATIVE_OUTPUT)
    return type(model)(model.model_name, provider=model.provider, profile=profile)


def _is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").removesuffix(".")
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _is_private_network(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_private
    except ValueError:
        return bool(host) and ("." not in host or host.endswith((".local", ".internal", ".localhost")))
