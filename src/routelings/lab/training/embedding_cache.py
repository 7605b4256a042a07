"""Embed texts through an SQLite cache in the user's cache directory. It holds digests and vectors, and no text."""

import hashlib
import logging
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import batched
from pathlib import Path

import numpy as np
from routelings.classifier.encoder import Vectors
from routelings.core.files import quarantine_file
from routelings.models.local.catalog import ENCODERS, ENGLISH_ENCODER
from routelings.models.local.store import get_cache_directory
from routelings.models.trained.loading import load_encoder

MAX_CACHED_VECTORS = 300_000  # for each encoder; the oldest are evicted

_FORMAT_VERSION = 1
_BATCH_SIZE = 200

logger = logging.getLogger(__name__)


def embed_texts(
    texts: Sequence[str], encoder_name: str = ENGLISH_ENCODER, on_progress: Callable[[int, int], None] | None = None
) -> Vectors:
    """Return a unit vector for each text, and call `on_progress(done_count, total_count)` after each batch.

    Each batch is committed, so an interrupted call resumes. An unusable cache only makes the call slower.
    """
    path = get_cache_path(encoder_name)
    vectors = np.empty((len(texts), ENCODERS[encoder_name].dimensions), dtype=np.float32)
    for indices in batched(range(len(texts)), _BATCH_SIZE, strict=False):
        keys = [hashlib.blake2b(texts[i].encode(errors="replace"), digest_size=16).digest() for i in indices]
        cached = _read_vectors(path, keys)
        computed = {}
        for index, key in zip(indices, keys, strict=True):
            if len(cached.get(key, b"")) != vectors[index].nbytes:
                cached[key] = computed[key] = load_encoder(encoder_name).encode_text(texts[index]).tobytes()
            vectors[index] = np.frombuffer(cached[key], dtype=np.float32)
        if computed:
            _write_vectors(path, computed)
        if on_progress:
            on_progress(indices[-1] + 1, len(texts))
    return vectors


def get_cache_path(encoder_name: str) -> Path:
    file_name = f"{encoder_name}-{ENCODERS[encoder_name].revision[:12]}-v{_FORMAT_VERSION}.sqlite"
    return get_cache_directory() / "embeddings" / file_name


def _read_vectors(path: Path, keys: Sequence[bytes]) -> dict[bytes, bytes]:
    placeholders = ",".join(["?"] * len(keys))
    try:
        with _open_database(path) as database:
            return dict(database.execute(f"SELECT key, vector FROM vectors WHERE key IN ({placeholders})", keys))
    except (OSError, sqlite3.Error) as error:
        _handle_cache_error(path, error)
        return {}


def _write_vectors(path: Path, vectors: Mapping[bytes, bytes]) -> None:
    try:
        with _open_database(path) as database:
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", vectors.items())
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [MAX_CACHED_VECTORS]
            )
    except (OSError, sqlite3.Error) as error:
        _handle_cache_error(path, error)


@contextmanager
def _open_database(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        yield database


def _handle_cache_error(path: Path, error: OSError | sqlite3.Error) -> None:
    logger.warning("The embedding cache %s is unusable: %s", path, error)
    if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        with suppress(OSError):
            quarantine_file(path)
