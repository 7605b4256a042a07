"""Count the tokens of a whole request and of its response, as a provider would."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryFeedbackPart,
    RetryPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.usage import RequestUsage
from routelings.classifier.encoder import MAX_CHARACTERS
from routelings.models.matcher.conversation import extract_user_text
from routelings.models.matcher.encoder import count_tokens

_JSON_PUNCTUATION = re.compile(r'[{}\[\]":,][{}\[\]":, ]*')


def compute_usage(
    instructions: str, messages: Sequence[ModelMessage], parameters: ModelRequestParameters, response: ModelResponse
) -> RequestUsage:
    """Count `instructions`, the schemas in `parameters` and all `messages` as input, and `response` as output."""
    schemas = [
        [tool.name, tool.description, tool.parameters_json_schema]
        for tool in (*parameters.declared_function_tools, *parameters.output_tools)
    ]
    if output_object := parameters.output_object:
        schemas.append([output_object.name, output_object.description, output_object.json_schema])
    input_texts = [
        instructions,
        _collapse_punctuation(json.dumps(schemas, ensure_ascii=False)),
        *(text for message in messages for text in _extract_texts(message)),
    ]
    return RequestUsage(
        input_tokens=sum(map(_count_text_tokens, input_texts)),
        output_tokens=sum(map(_count_text_tokens, _extract_texts(response))),
    )


def _extract_texts(message: ModelMessage) -> Iterator[str]:
    """Yield the texts of `message`, except its system prompts, which are part of the instructions."""
    if isinstance(message, ModelRequest) and (user_text := extract_user_text(message)):
        yield user_text
    for part in message.parts:
        if isinstance(part, TextPart):
            yield part.content
        elif isinstance(part, ToolCallPart):
            yield f"{part.tool_name} {_collapse_punctuation(part.args_as_json_str())}"
        elif isinstance(part, ToolReturnPart):
            yield part.model_response_str()
        elif isinstance(part, RetryPromptPart | RetryFeedbackPart):
            yield part.model_response()


def _collapse_punctuation(json_text: str) -> str:
    """Reduce each run of JSON punctuation to one token, as a provider's byte-pair encoding does."""
    return _JSON_PUNCTUATION.sub(",", json_text)


def _count_text_tokens(text: str) -> int:
    return sum(
        _count_chunk_tokens(text[start : start + MAX_CHARACTERS]) for start in range(0, len(text), MAX_CHARACTERS)
    )


@lru_cache(maxsize=256)
def _count_chunk_tokens(chunk: str) -> int:
    return count_tokens(chunk)  # the two special tokens stand for a provider's message delimiters
