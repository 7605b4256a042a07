"""The process's shared encoders, each downloaded on first use, and a cache of their vectors."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache

from routelings.classifier.encoder import MAX_CHARACTERS, SentenceEncoder, Vectors
from routelings.models.local import store
from routelings.models.local.catalog import ENCODERS, ENGLISH_ENCODER

_load_locks = {name: threading.Lock() for name in ENCODERS}
_active_name = ContextVar("active_encoder_name", default=ENGLISH_ENCODER)


@contextmanager
def use_encoder(name: str) -> Iterator[None]:
    """Make `name` the active encoder of the current context. Vectors of different encoders are not comparable."""
    with _active_name.set(name):
        yield


def get_encoder_name() -> str:
    """Return the active encoder's name, which belongs in the key of every cache of vectors."""
    return _active_name.get()


def get_encoder(name: str | None = None) -> SentenceEncoder:
    """Return the encoder `name`, or the active one. The first call blocks to download and load it; thread-safe."""
    name = name or get_encoder_name()
    with _load_locks[name]:
        return _load_encoder(name)


def preload_encoder(name: str | None = None) -> None:
    """Load an encoder before a timed step needs it."""
    get_encoder(name)


def embed_text(text: str) -> Vectors:
    """Return the cached, read-only unit vector of `text`."""
    return _embed_cached(get_encoder_name(), text[:MAX_CHARACTERS])


def fits_context(text: str) -> bool:
    """Return whether `embed_text` reads all of `text`."""
    return get_encoder().fits_context(text)


def count_tokens(text: str) -> int:
    return get_encoder().count_tokens(text)


def clear_embedding_cache() -> None:
    """Clear the cache of vectors, for timings."""
    _embed_cached.cache_clear()


@lru_cache(maxsize=4096)
def _embed_cached(name: str, text: str) -> Vectors:
    vector = get_encoder(name).encode_text(text)
    vector.flags.writeable = False
    return vector


@cache
def _load_encoder(name: str) -> SentenceEncoder:
    return SentenceEncoder(*store.ensure_encoder_files(name))
