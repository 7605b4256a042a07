"""The environment variables of well-known providers. Other pydantic-ai providers work without an entry."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import urlsplit

from routelings.core.errors import SetupError

DEFAULT_OLLAMA_URL = "http://localhost:11434/v1"
_URL = re.compile(r"https?://([^\s/]*@)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/\S*)?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class ProviderInfo:
    title: str
    example_spec: str
    key_variables: tuple[str, ...]  # the preferred name first
    url_variable: str
    requires_key: bool = True
    requires_url: bool = False


_OPENAI = ProviderInfo(
    title="OpenAI", example_spec="openai:gpt-6-luna", key_variables=("OPENAI_API_KEY",), url_variable="OPENAI_BASE_URL"
)
_AZURE = ProviderInfo(
    title="Azure OpenAI",
    example_spec="azure-responses:YOUR-DEPLOYMENT",
    key_variables=("AZURE_OPENAI_API_KEY",),
    url_variable="AZURE_OPENAI_ENDPOINT",
    requires_url=True,
)
PROVIDERS = {
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": _OPENAI,
    "azure": _AZURE,
    "azure-responses": _AZURE,
    "anthropic": ProviderInfo(
        title="Anthropic",
        example_spec="anthropic:claude-haiku-5-5",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_variable="ANTHROPIC_BASE_URL",
    ),
    "google": ProviderInfo(
        title="Google",
        example_spec="google:gemini-3.8-flash",
        key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        url_variable="GOOGLE_GEMINI_BASE_URL",
    ),
    "ollama": ProviderInfo(
        title="Ollama",
        example_spec="ollama:llama3.2",
        key_variables=("OLLAMA_API_KEY",),
        url_variable="OLLAMA_BASE_URL",
        requires_key=False,
    ),
    "vllm": ProviderInfo(
        title="vLLM",
        example_spec="vllm:YOUR-MODEL",
        key_variables=("VLLM_API_KEY",),
        url_variable="VLLM_BASE_URL",
        requires_key=False,
        requires_url=True,
    ),
}
_PROVIDER_ALIASES = {
    "gemini": "google",
    "google-gla": "google",
    "claude": "anthropic",
    "azure-openai": "azure-responses",
}


def get_provider_info(spec: str) -> ProviderInfo | None:
    return PROVIDERS.get(spec.partition(":")[0])


def get_base_url(spec: str, variables: Mapping[str, str]) -> str:
    """Return the URL that `variables` give a well-known provider, or "" for a hosted provider's default."""
    provider = get_provider_info(spec)
    url = variables.get(provider.url_variable, "") if provider else ""
    return url or (DEFAULT_OLLAMA_URL if spec.startswith("ollama:") else "")


def is_ollama_cloud(spec: str, variables: Mapping[str, str]) -> bool:
    """Whether requests reach Ollama's hosted service, directly or forwarded by a local server."""
    if not spec.startswith("ollama:"):
        return False
    name = spec.removeprefix("ollama:").lower()
    host = urlsplit(get_base_url(spec, variables)).hostname or ""
    return name.endswith((":cloud", "-cloud")) or f".{host}".endswith(".ollama.com")


def is_self_hosted(spec: str, variables: Mapping[str, str]) -> bool:
    """Whether the model runs on the user's own Ollama or vLLM server, which has no price per token."""
    return spec.startswith(("ollama:", "vllm:")) and not is_ollama_cloud(spec, variables)


def suggest_provider_spec(spec: str) -> str | None:
    """Return `spec` with the closest well-known provider prefix, or None if no prefix is similar."""
    prefix, _, name = spec.partition(":")
    close_matches = get_close_matches(_PROVIDER_ALIASES.get(prefix, prefix), PROVIDERS, cutoff=0.75)
    return f"{close_matches[0]}:{name}" if close_matches else None


def check_provider_variables(spec: str, variables: Mapping[str, str]) -> None:
    """Raise `SetupError` if a variable of a well-known provider is missing or malformed."""
    if (provider := get_provider_info(spec)) is None:
        return
    url = variables.get(provider.url_variable, "")
    missing = [provider.url_variable] if provider.requires_url and not url else []
    has_custom_server = provider is _OPENAI and url
    if (
        provider.requires_key
        and not has_custom_server
        and not any(variables.get(key) for key in provider.key_variables)
    ):
        missing.append(provider.key_variables[0])
    if missing:
        assignments = " and ".join(f"{name}=..." for name in missing)
        raise SetupError(
            f"{spec} needs {' and '.join(missing)}.", f"Add {assignments} to .env, or use the model builtin."
        )
    if url and not _URL.fullmatch(url):
        raise SetupError(
            f"{provider.url_variable} is not a URL.", "Write it as https://host/path or http://host:port/path."
        )
    for name in provider.key_variables:
        if not all("!" <= character <= "~" for character in variables.get(name, "")):
            raise SetupError(
                f"{name} contains whitespace or a character outside printable ASCII.", "Paste the key into .env again."
            )
