"""An on-disk LRU cache of local completions, shared between processes, with one file per entry."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from routelings.core.files import QUARANTINE_PATTERN, quarantine_file, write_atomically
from routelings.core.store import DamagedContentError, Document, NewerFormatError, StoredFormat
from routelings.models.local.completion import ChatCompletion, CompletionRequest
from routelings.models.local.store import get_cache_directory

MAX_ENTRY_COUNT = 2000
MAX_ENTRY_BYTES = 16_000

_is_bypassed = ContextVar("is_completion_cache_bypassed", default=False)


def _encode_completion(completion: ChatCompletion) -> Document:
    fields = {
        "text": completion.text,
        "input_tokens": completion.input_tokens,
        "output_tokens": completion.output_tokens,
        "finish_reason": completion.finish_reason,
        "forgotten_messages": completion.dropped_message_count,
        "cached": completion.cached,
    }
    return {"answer": fields, "checksum": _compute_digest(fields)}


def _decode_completion(document: Document) -> ChatCompletion:
    fields = document["answer"]
    if document["checksum"] != _compute_digest(fields):
        raise ValueError("checksum does not match the completion")
    return ChatCompletion(
        text=fields["text"],
        input_tokens=fields["input_tokens"],
        output_tokens=fields["output_tokens"],
        finish_reason=fields["finish_reason"],
        dropped_message_count=fields["forgotten_messages"],
        cached=True,
    )


_FORMAT = StoredFormat(version=1, encode=_encode_completion, decode=_decode_completion)


@contextmanager
def bypass_completion_cache() -> Iterator[None]:
    """Within the block, neither read nor write the cache, so that timings measure inference."""
    with _is_bypassed.set(True):
        yield


def get_entry_path(model_identity: str, request: CompletionRequest) -> Path | None:
    """Return the path of the cache entry for `request`, or None if the request must not be cached."""
    if _is_bypassed.get() or not request.is_deterministic:
        return None
    key_fields = {  # the keys and their order determine the file name
        "messages": request.messages,
        "options": request.options,
        "tidy": request.filter_sentences,
        "false_starts": request.banned_prefixes,
        "opening": request.retry_prefill,
        "wind_down_after": request.soft_token_limit,
    }
    return get_cache_directory() / "answers" / f"{_compute_digest([_FORMAT.version, model_identity, key_fields])}.json"


def load_completion(entry_path: Path | None) -> ChatCompletion | None:
    if entry_path is None:
        return None
    try:
        completion = _FORMAT.parse(entry_path.read_bytes(), entry_path)
    except OSError, NewerFormatError:
        return None
    except DamagedContentError:
        with suppress(OSError):
            quarantine_file(entry_path).touch()
        return None
    with suppress(OSError):
        entry_path.touch()
    return completion


def find_quarantined_entries(since_timestamp: float) -> list[Path]:
    """Return the entries that any process has quarantined since `since_timestamp`."""
    with suppress(OSError):
        paths = (get_cache_directory() / "answers").glob(QUARANTINE_PATTERN)
        return [path for path in paths if path.stat().st_mtime >= since_timestamp]
    return []


def save_completion(entry_path: Path | None, completion: ChatCompletion) -> None:
    """Write the entry and evict the least recently used. A full or read-only disk is not an error."""
    content = _FORMAT.serialize(completion)
    if entry_path is None or len(content) > MAX_ENTRY_BYTES:
        return
    with suppress(OSError):
        entry_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # completions may quote the user's tickets
        write_atomically(entry_path, content)
        files = list(os.scandir(entry_path.parent))
        if len(files) > MAX_ENTRY_COUNT:
            files.sort(key=lambda file: file.stat().st_mtime_ns)
            for file in files[: len(files) - MAX_ENTRY_COUNT * 9 // 10]:
                Path(file).unlink(missing_ok=True)


def _compute_digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:32]
