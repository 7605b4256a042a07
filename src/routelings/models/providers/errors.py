"""Convert model and provider exceptions to `SetupError`, with a cause and a fix."""

import json
import os
from dataclasses import dataclass
from textwrap import shorten
from urllib.parse import urlsplit

from pydantic_ai import exceptions
from routelings.core.errors import SetupError
from routelings.core.memory import OutOfMemoryError, is_memory_error
from routelings.core.redaction import redact
from routelings.models.providers.catalog import get_provider_info
from routelings.models.settings import MODEL_VARIABLE, TIMEOUT_VARIABLE

_ORIGIN_ATTRIBUTE = "routelings_origin"
_USE_STRONGER_MODEL = f"Try a stronger model: set {MODEL_VARIABLE} in .env."


@dataclass(frozen=True, kw_only=True)
class ErrorOrigin:
    spec: str
    url: str = ""


def attach_origin(error: BaseException, origin: ErrorOrigin) -> None:
    """Record which model raised `error` without changing its type, which routers and `FallbackModel` match on."""
    vars(error).setdefault(_ORIGIN_ATTRIBUTE, origin)


def convert_to_setup_error(error: BaseException) -> SetupError | None:
    """Return the user-facing form of `error`, or None if no model or provider caused it."""
    if isinstance(error, SetupError):
        return error
    if is_memory_error(error):
        return OutOfMemoryError()
    if isinstance(error, BaseExceptionGroup):
        causes = [convert_to_setup_error(inner) for inner in error.exceptions]
        if not (setup_errors := [cause for cause in causes if cause]) or len(setup_errors) < len(causes):
            return None
        return SetupError(" ".join(dict.fromkeys(cause.cause for cause in setup_errors)), setup_errors[0].fix)
    if isinstance(error, exceptions.ModelAPIError):
        cause, fix = _describe_api_error(
            error, vars(error).get(_ORIGIN_ATTRIBUTE) or ErrorOrigin(spec=error.model_name)
        )
    elif isinstance(error, exceptions.ContentFilterError):
        cause = "The provider's content filter stopped the request."
        fix = "Reword the prompt or the query."
    elif isinstance(error, exceptions.OutputTokenLimitExceeded):
        cause = "The model reached its token limit before completing its response."
        fix = "Raise max_tokens."
    elif isinstance(error, exceptions.OutputRetriesExceeded) and error.last_cause == "no_output":
        cause = "The provider's replies were empty, even after a retry."
        fix = "Check the server's log, and that the base URL points at the API itself."
    elif isinstance(error, exceptions.OutputRetriesExceeded):
        cause = "The model's replies failed validation against output_type, even after a retry."
        fix = _USE_STRONGER_MODEL
    elif isinstance(error, exceptions.UnexpectedModelBehavior) and _ORIGIN_ATTRIBUTE in vars(error):
        cause, fix = _describe_malformed_response(vars(error)[_ORIGIN_ATTRIBUTE])
    else:
        return None
    return SetupError(redact(cause), redact(fix))


def _describe_api_error(error: exceptions.ModelAPIError, origin: ErrorOrigin) -> tuple[str, str]:
    spec = origin.spec
    provider = get_provider_info(origin.spec)
    status = getattr(error, "status_code", None)
    subject = f"{spec} ({status})" if status else spec
    url_variable = provider.url_variable if provider else "the provider's base URL"
    name = error.model_name
    if isinstance(error, exceptions.ModelRequestTimeout):
        return f"{subject} timed out after {error.timeout:g} s.", f"Try again, or raise the router's {error.setting}."
    if isinstance(error, exceptions.ModelTimeoutError) and not _is_connect_error(error):
        return f"{subject} timed out.", f"Try again, or increase {TIMEOUT_VARIABLE} in .env."
    if isinstance(error, exceptions.ModelConnectionError):
        server = urlsplit(origin.url).netloc.rpartition("@")[2] or "its server"
        advice = "Start it with `ollama serve`" if spec.startswith("ollama:") else "Check the network and the server"
        problem = "Can't reach" if _is_connect_error(error) else "Lost the connection to"
        return f"{problem} {server} for {spec}.", f"{advice}, or correct {url_variable}."
    if isinstance(error, exceptions.ModelAuthenticationError) or status in (401, 403):
        key_variable = (
            next(filter(os.environ.get, provider.key_variables), provider.key_variables[0])
            if provider
            else "the provider's key"
        )
        fix = f"Check {key_variable}; a value set in your shell overrides .env."
        return f"{subject} refused the key: {_get_provider_message(error)}", fix
    if isinstance(error, exceptions.ModelNotFoundError) or status == 404:
        fix = f"Check the model's name, and {url_variable} if you set it."
        if spec.startswith("ollama:"):
            fix = f"Download it with `ollama pull {name}`."
        elif spec.startswith("azure"):
            fix = f"Check the deployment name after the colon, and {url_variable}."
        elif suggestion := getattr(error, "suggested_model_id", None):
            fix = f"Did you mean {suggestion}?"
        return f"{subject} was not found: {_get_provider_message(error)}", fix
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return (
            f"{subject} is out of credit or quota: {_get_provider_message(error)}",
            "Check your plan with the provider.",
        )
    if isinstance(error, exceptions.ModelRateLimitError):
        delay = f"{error.retry_after:.0f} s" if error.retry_after else "a minute"
        return f"{subject} exceeded its rate limit.", f"Wait {delay} and try again."
    if isinstance(error, exceptions.ModelContextWindowExceededError):
        fix = "Shorten it, or use a model with a larger context."
        if spec.startswith("ollama:"):
            fix = "Shorten it, or restart Ollama with a larger OLLAMA_CONTEXT_LENGTH."
        return f"The text is too long for {spec}. {_get_provider_message(error)}", fix
    if _is_malformed_response(error):
        return _describe_malformed_response(origin)
    if isinstance(error, exceptions.ModelUnavailableError | exceptions.ModelServerError):
        return f"{subject} returned a server error: {_get_provider_message(error)}", "Try again in a minute."
    fix = "Check that this model supports the agent's tools, output type and settings."
    if spec.startswith("azure:"):
        fix += f" Current OpenAI models accept tools only on the Responses API: use azure-responses:{name}."
    return f"{subject} rejected the request: {_get_provider_message(error)}", fix


def _is_malformed_response(error: exceptions.ModelAPIError) -> bool:
    """For a body that it cannot decode, pydantic-ai raises the base class, with no status and no error body."""
    is_undecodable = type(error) is exceptions.ModelAPIError and error.body is None and _ORIGIN_ATTRIBUTE in vars(error)
    return is_undecodable or isinstance(error, exceptions.UnexpectedModelBehavior)


def _describe_malformed_response(origin: ErrorOrigin) -> tuple[str, str]:
    provider = get_provider_info(origin.spec)
    fix = f"Check that {provider.url_variable if provider else 'the base URL'} points at the API itself."
    if origin.spec.startswith("openai:"):
        fix += " For a server other than OpenAI's, write openai-chat: in place of openai:."
    return f"{origin.spec} sent a reply that is empty or malformed.", fix


def _is_connect_error(error: exceptions.ModelAPIError) -> bool:
    return getattr(error, "phase", None) == "connect"


def _get_provider_message(error: exceptions.ModelAPIError) -> str:
    """Return the provider's error message, redacted and shortened to one line."""
    message: object = error.body or error.message
    while isinstance(message, dict) and (inner := message.get("error") or message.get("message")):
        message = inner
    text = message if isinstance(message, str) else json.dumps(message, default=str)
    # Redact first: a key that was truncated no longer matches.
    printable = "".join(character if character.isprintable() else " " for character in redact(text))
    return shorten(printable, 200, placeholder="…").rstrip(".") + "."
