"""Records agent runs, tool calls and model requests as `Span`s of the current case, without OpenTelemetry."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from itertools import count
from typing import Any, Literal

from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, SystemPromptPart
from pydantic_ai.messages import BaseToolCallPart
from pydantic_core import to_json
from routelings.core.redaction import redact
from routelings.runner.case import InterceptedRequest, RunningCase
from routelings.runner.events import Span, SpanUpdated

current_agent_name: ContextVar[str | None] = ContextVar("current_agent_name", default=None)
_current_span_id: ContextVar[int | None] = ContextVar("current_span_id", default=None)
_span_ids = count(1)


class SpanRecorder:
    """Emits a span when it is constructed, and again at `finish_span`."""

    def __init__(self, case: RunningCase, kind: Literal["agent", "tool", "chat"], name: str, **fields: Any) -> None:
        self._case = case
        parent_id = _current_span_id.get()
        self.span = Span(
            id=next(_span_ids),
            parent_id=parent_id if parent_id in case.record.spans else None,
            kind=kind,
            name=name,
            start=case.elapsed_seconds,
            **fields,
        )
        case.emit_event(SpanUpdated(case.id, self.span))

    def update_span(self, **fields: Any) -> None:
        self.span = replace(self.span, **fields)

    def finish_span(self, error: BaseException | None = None) -> None:
        is_failure = isinstance(error, Exception) and not self._case.stopped
        message = redact(f"{type(error).__name__}: {error}") if is_failure else ""
        self.update_span(end=self._case.elapsed_seconds, error=message)
        self._case.emit_event(SpanUpdated(self._case.id, self.span))


@contextmanager
def record_span(
    case: RunningCase, kind: Literal["agent", "tool"], name: str, prompt: str = ""
) -> Iterator[SpanRecorder]:
    """Record the block as a span, which is the parent of the spans that start inside it."""
    recorder = SpanRecorder(case, kind, name, prompt=prompt)
    try:
        with _current_span_id.set(recorder.span.id):
            yield recorder
    except BaseException as error:
        recorder.finish_span(error)
        raise
    recorder.finish_span()


def format_value(value: object) -> str:
    text = value if isinstance(value, str) else to_json(value, fallback=str, bytes_mode="base64").decode()
    return redact(text)


def format_instructions(request: InterceptedRequest) -> str:
    parts = (part for message in request.messages for part in message.parts)
    texts = [part.content for part in parts if isinstance(part, SystemPromptPart)]
    if request.parameters.instruction_parts is not None:
        texts += [part.content for part in request.parameters.instruction_parts]
    elif request.messages and isinstance(last := request.messages[-1], ModelRequest) and last.instructions:
        texts.append(last.instructions)
    return redact("\n\n".join(texts))


def format_messages(messages: Sequence[ModelMessage]) -> str:
    """Format `messages` without system prompts. If there are several, prefix each with its role."""
    turns = []
    for message in messages:
        if texts := [_format_part(part) for part in message.parts if not isinstance(part, SystemPromptPart)]:
            turns.append(("assistant" if isinstance(message, ModelResponse) else "user", "\n".join(texts)))
    return "\n\n".join(f"{role}: {text}" if len(turns) > 1 else text for role, text in turns)


def _format_part(part: object) -> str:
    text = format_value((part.args or "") if isinstance(part, BaseToolCallPart) else getattr(part, "content", ""))
    tool_name = getattr(part, "tool_name", None)
    return f"{tool_name}: {text}" if tool_name else text
