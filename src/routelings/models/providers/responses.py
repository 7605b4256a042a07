"""Validate and normalize providers' responses."""

import json
from dataclasses import replace

from pydantic_ai.exceptions import ModelConnectionError, ModelEmptyResponseError
from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ThinkingPart
from pydantic_ai.models import StreamedResponse

_REASONING_END_TAG = "</think>"


def check_response_not_empty(response: ModelResponse, model_name: str) -> None:
    """Raise for a response with neither content nor a finish reason: Google's client parses any JSON into one."""
    if not response.parts and response.finish_reason is None and response.state == "complete":
        raise ModelEmptyResponseError(model_name, "The response has no content and no finish reason.")


def check_stream_complete(stream: StreamedResponse) -> None:
    """Raise if the provider closed `stream` before its terminal event. A consumer that stopped early is no error."""
    if stream.state != "incomplete":
        return
    # `get()` reports "complete" only if the terminal event arrived and the stream was read to its end. Overriding the
    # first condition isolates the second, for which there is no public attribute.
    stream.state = "complete"
    is_exhausted = stream.get().state == "complete"
    stream.state = "incomplete"
    if is_exhausted:
        raise ModelConnectionError(stream.model_name, "The stream ended without a finish reason.", phase="read")


def split_leading_reasoning(response: ModelResponse) -> ModelResponse:
    """Move the reasoning before a JSON output into a `ThinkingPart`.

    A chat template that ends in `<think>` leaves only the closing tag in the reply, which pydantic-ai reads as text.
    """
    is_partial = response.state != "complete"
    parts = [new_part for part in response.parts for new_part in _split_part(part, is_partial=is_partial)]
    return replace(response, parts=parts)


def _split_part(part: ModelResponsePart, *, is_partial: bool) -> list[ModelResponsePart]:
    if not isinstance(part, TextPart) or _REASONING_END_TAG not in part.content:
        return [part]
    # JSON can contain the tag in a string, for example when it quotes the query.
    if _is_json(part.content) or (is_partial and part.content.lstrip().startswith("{")):
        return [part]
    reasoning, _, output = part.content.partition(_REASONING_END_TAG)
    return [ThinkingPart(reasoning.strip()), replace(part, content=output.strip())]


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True
