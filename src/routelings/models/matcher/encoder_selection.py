"""Select the encoder for a request by its language, and load it."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from pydantic_ai.models import ModelRequestParameters
from routelings.classifier.language import is_english
from routelings.core.errors import SetupError
from routelings.models.local import store
from routelings.models.local.catalog import ENCODERS, LARGE_ENCODER, MULTILINGUAL_ENCODER, get_default_encoder
from routelings.models.matcher.conversation import Conversation
from routelings.models.matcher.encoder import preload_encoder
from routelings.models.specs import uses_matcher

_RETRY_DELAY_SECONDS = 30  # without it, each case of a batch would wait for its own failed download

_is_english_prompt = lru_cache(maxsize=256)(is_english)
_last_failure: tuple[float, SetupError] | None = None


class UnsupportedLanguageError(SetupError):
    """The text is not English, and the multilingual encoder is unavailable."""


def select_encoder(default_name: str, conversation: Conversation, parameters: ModelRequestParameters) -> str:
    """Return the multilingual encoder's name if the prompt or a recent message is not English, else `default_name`."""
    prompts = [conversation.instructions, *(tool.description or "" for tool in parameters.tool_defs.values())]
    messages = [conversation.text, *(turn.text for turn in conversation.earlier_turns[-1:])]
    is_all_english = all(map(_is_english_prompt, prompts)) and all(map(is_english, messages))
    return default_name if is_all_english else MULTILINGUAL_ENCODER


def load_multilingual_encoder() -> None:
    """Block to download and load the multilingual encoder, or raise `UnsupportedLanguageError`."""
    global _last_failure
    if not store.is_encoder_ready(MULTILINGUAL_ENCODER):
        if store.are_downloads_deferred():
            megabytes = ENCODERS[MULTILINGUAL_ENCODER].download_bytes / 1e6
            raise UnsupportedLanguageError(
                f"The query or the prompt is not English, and needs the multilingual encoder ({megabytes:.0f} MB).",
                "A preview does not download it: send the ticket, or run the file.",
            )
        if _last_failure and time.monotonic() < _last_failure[0]:
            raise _build_unavailable_error(_last_failure[1])
    try:
        preload_encoder(MULTILINGUAL_ENCODER)
    except SetupError as error:
        _last_failure = time.monotonic() + _RETRY_DELAY_SECONDS, error
        raise _build_unavailable_error(error) from error


async def download_encoders(specs: Iterable[str], texts: Iterable[str]) -> None:
    """Download the encoders that `specs` need for `texts` (queries and prompts), before a router's timeout applies."""
    default_names = {get_default_encoder(spec) for spec in specs if uses_matcher(spec)}
    if LARGE_ENCODER in default_names:
        await asyncio.to_thread(preload_encoder, LARGE_ENCODER)
    if default_names and not all(map(is_english, texts)):
        with suppress(UnsupportedLanguageError):  # each affected request reports it
            await asyncio.to_thread(load_multilingual_encoder)


def _build_unavailable_error(error: SetupError) -> UnsupportedLanguageError:
    return UnsupportedLanguageError(
        f"The query or the prompt is not English, and the multilingual encoder is unavailable. {error.cause}", error.fix
    )
