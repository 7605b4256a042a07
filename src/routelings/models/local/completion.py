"""The request and response types of local inference."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class CompletionRequest:
    messages: list[dict[str, str]]
    options: dict[str, Any] = field(default_factory=dict)  # llama.cpp's request fields: max_tokens, json_schema...
    filter_sentences: bool = False  # apply SentenceFilter, which the next three fields configure
    banned_prefixes: tuple[str, ...] = ()  # a reply with one of these prefixes is regenerated
    retry_prefill: str = ""  # assistant prefill for the regeneration; omitted from the reply
    soft_token_limit: int | None = None  # after this many tokens, stop at the next sentence boundary

    @property
    def is_deterministic(self) -> bool:
        return not self.options.get("temperature") or "seed" in self.options


@dataclass(frozen=True, kw_only=True)
class ChatCompletion:
    text: str
    input_tokens: int
    output_tokens: int
    finish_reason: Literal["stop", "length"]
    dropped_message_count: int = 0  # oldest messages dropped to fit the context window
    cached: bool = False
