"""Detect prompts that Ollama truncated. It returns status 200, and counts only the remaining tokens."""

import logging
from collections.abc import Iterator, Sequence
from urllib.parse import urljoin

from openai import APIError
from pydantic import BaseModel, ValidationError
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.messages import ModelMessage, SystemPromptPart, TextPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIChatModel

logger = logging.getLogger(__name__)

DEFAULT_CONTEXT_LENGTH = 4096
_MIN_TRUNCATED_TOKENS = 1000  # about half of the smallest default context length, 2,048
_BYTES_PER_TOKEN = 4
_HALF_CONTEXT_TOLERANCE = 4
_STATUS_TIMEOUT_SECONDS = 5


class _LoadedModel(BaseModel):
    name: str
    context_length: int = DEFAULT_CONTEXT_LENGTH


class _LoadedModels(BaseModel):
    models: list[_LoadedModel]


async def check_prompt_not_truncated(
    model: OpenAIChatModel, messages: Sequence[ModelMessage], parameters: ModelRequestParameters, input_tokens: int
) -> None:
    """Raise `ModelContextWindowExceededError` if the reported `input_tokens` show that the prompt was truncated."""
    instructions = [part.content for part in parameters.instruction_parts or ()]
    prompt = "\n".join([*instructions, *_iterate_message_texts(messages)])
    estimated_tokens = len(prompt.encode(errors="replace")) // _BYTES_PER_TOKEN
    if not input_tokens or max(input_tokens, estimated_tokens) < _MIN_TRUNCATED_TOKENS:
        return
    context_length = await _fetch_context_length(model)
    # Depending on its version, Ollama cuts a prompt to the context length or to half of it. It also drops old messages.
    fills_context = context_length - 1 <= input_tokens <= context_length
    fills_half = abs(input_tokens - context_length // 2) <= _HALF_CONTEXT_TOLERANCE
    was_halved = fills_half and estimated_tokens > input_tokens * 1.4
    lost_messages = estimated_tokens > context_length and len(prompt.split()) > input_tokens  # a word is 1+ tokens
    if fills_context or was_halved or lost_messages:
        raise ModelContextWindowExceededError(
            model.model_name,
            f"Ollama truncated the prompt to {input_tokens} tokens; its context length is {context_length}.",
        )


def _iterate_message_texts(messages: Sequence[ModelMessage]) -> Iterator[str]:
    for message in messages:
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                yield part.model_response_str()
            elif isinstance(part, UserPromptPart) and not isinstance(part.content, str):
                yield from (item for item in part.content if isinstance(item, str))
            elif isinstance(part, UserPromptPart | TextPart | SystemPromptPart):
                yield str(part.content)


async def _fetch_context_length(model: OpenAIChatModel) -> int:
    """Read the loaded model's context length from /api/ps, which a gateway in front of Ollama may not expose."""
    client = model.client.with_options(timeout=_STATUS_TIMEOUT_SECONDS, max_retries=0)
    try:
        status = _LoadedModels.model_validate(await client.get(urljoin(model.base_url, "../api/ps"), cast_to=object))
    except APIError, ValidationError:
        logger.debug("Could not read /api/ps; assuming context_length=%d", DEFAULT_CONTEXT_LENGTH, exc_info=True)
        return DEFAULT_CONTEXT_LENGTH
    names = (model.model_name.lower(), f"{model.model_name.lower()}:latest")
    lengths = (loaded.context_length for loaded in status.models if loaded.name.lower() in names)
    return next(lengths, DEFAULT_CONTEXT_LENGTH)
