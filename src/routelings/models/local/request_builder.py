"""Build completion requests: sampling options, token limits, and the output filters for the built-in models."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic_ai.settings import ModelSettings
from routelings.models.local.completion import CompletionRequest
from routelings.models.local.schemas import Schema, build_grammar

_FORWARDED_SETTINGS = (
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "presence_penalty",
    "frequency_penalty",
    "logit_bias",
)
_SOFT_TOKEN_LIMIT = 48
_ECHO_WORD_COUNT = 5
_REFUSAL_PREFIXES = ("I'm sorry for the", "I'm sorry, but", "I apologize for the", "As an AI")
_REFUSAL_INSTRUCTION = re.compile(r"declin|refus|apolog|sorry|\bonly\b", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class RequestBuilder:
    is_builtin: bool
    settings: ModelSettings

    def build_text_request(self, messages: list[dict[str, str]]) -> CompletionRequest:
        stop = {"stop": self.settings.get("stop_sequences", [])}
        if not self.is_builtin:
            return CompletionRequest(messages=messages, options=self._build_options(max_tokens=1024, **stop))
        return CompletionRequest(
            messages=messages,
            options=self._build_options(max_tokens=200, **stop),
            filter_sentences=True,
            banned_prefixes=_build_banned_prefixes(messages),
            retry_prefill="Happy to help.",
            soft_token_limit=None if "max_tokens" in self.settings else _SOFT_TOKEN_LIMIT,
        )

    def build_json_request(self, messages: list[dict[str, str]], schema: Schema) -> CompletionRequest:
        grammar = build_grammar(schema, max_string_length=240 if self.is_builtin else 2000)
        return CompletionRequest(messages=messages, options=self._build_options(max_tokens=1536, grammar=grammar))

    def _build_options(self, **defaults: Any) -> dict[str, Any]:
        overrides = {
            name: value for name, value in self.settings.items() if name in _FORWARDED_SETTINGS and value is not None
        }
        return {"temperature": 0} | defaults | overrides


def _build_banned_prefixes(messages: list[dict[str, str]]) -> tuple[str, ...]:
    """Return the prefixes of SmolLM2's common failures: echoing an e-mail, or refusing without being told to."""
    message = messages[-1]["content"]
    instructions = messages[0]["content"] if messages[0]["role"] == "system" else ""
    subject, _, body = message.partition("\n")
    word_lists = (message.split(), [] if subject.endswith(":") else body.split())  # tool results may be quoted
    echoes = [" ".join(words[:_ECHO_WORD_COUNT]) for words in word_lists if len(words) >= _ECHO_WORD_COUNT]
    return (*echoes, *(() if _REFUSAL_INSTRUCTION.search(instructions) else _REFUSAL_PREFIXES))
