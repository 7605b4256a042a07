"""The stored form of a trained classifier: numeric arrays and a JSON header, without pickles or training text.

A file is `_PREFIX` (magic bytes, format version, header size), then one zlib stream of the header and the arrays.
"""

import hashlib
import json
import math
import re
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ARTIFACT_SUFFIX = ".classifier"
FORMAT_VERSION = 1

_MAGIC = b"ROUTELINGS\0"
_PREFIX = struct.Struct(f"<{len(_MAGIC)}sHI")
_ADDRESSES_AND_PUNCTUATION = re.compile(r"(?<![\w.%+'-])[\w.%+'-]+@[\w.-]+|[\s!-/:-@\[-`{-~‘’“”…‐-–]")
_LONG_NUMBERS = re.compile(r"\d{6,}")

# Each array's type and dimensions. Dimensions with the same name have the same size.
ARRAY_SCHEMA: Mapping[str, tuple[str, tuple[str, ...]]] = {
    "vocabulary": ("<u4", ("ngram",)),
    "idf": ("<f2", ("ngram",)),
    "ngram_weights": ("i1", ("ngram", "label")),
    "ngram_scales": ("<f4", ("label",)),
    "embedding_weights": ("<f2", ("embedding", "label")),
    "prototypes": ("i1", ("prototype", "embedding")),
    "prototype_counts": ("<u4", ("label",)),
    "kernel_weights": ("<f2", ("prototype", "label")),
    "intercepts": ("<f4", ("label",)),
    "row_hashes": ("<u8", ("row",)),
    "row_labels": ("<u2", ("row", "rank")),
    "row_probabilities": ("<f2", ("row", "rank")),
    "row_confidences": ("<f4", ("row",)),
}


class ArtifactError(Exception):
    """The file at `path` cannot be used as a classifier."""

    path: Path


class DamagedArtifactError(ArtifactError):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} is damaged, or is not a trained classifier."


class NewerArtifactError(ArtifactError):
    def __init__(self, path: Path, version: int) -> None:
        super().__init__(path, version)
        self.path = path
        self.version = version

    def __str__(self) -> str:
        return f"{self.path} has format version {self.version}; this release reads versions up to {FORMAT_VERSION}."


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The parameters that map a text's scores to its confidence; see `confidence.py`."""

    log_odds_weight: float
    similarity_weight: float
    intercept: float
    max_confidence: float
    min_similarity: float
    min_known_share: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Artifact:
    labels: tuple[str, ...]
    multi_label: bool
    out_of_scope_label: str | None
    encoder_name: str
    threshold: float
    prototype_weight: float
    unknown_idf: float
    calibration: Calibration
    arrays: Mapping[str, NDArray[Any]]  # as in `ARRAY_SCHEMA`
    metadata: Mapping[str, Any]  # JSON values that inference does not read

    def find_row(self, text: str) -> int | None:
        """Return the index of `text` in the `row_*` arrays, or None if it is not a training row."""
        row_hashes = self.arrays["row_hashes"]
        row_hash = np.uint64(hash_row(text))
        index = int(row_hashes.searchsorted(row_hash))
        return index if index < len(row_hashes) and row_hashes[index] == row_hash else None

    def contains_row(self, text: str) -> bool:
        return self.find_row(text) is not None


def hash_row(text: str) -> int:
    """Return a 48-bit hash of `text` that ignores case, whitespace, punctuation, e-mail addresses and long numbers."""
    key = _LONG_NUMBERS.sub("#", _ADDRESSES_AND_PUNCTUATION.sub("", text.casefold())) or text
    return int.from_bytes(hashlib.blake2b(key.encode(errors="replace"), digest_size=6).digest())


def serialize_artifact(artifact: Artifact) -> bytes:
    """Return the file's content. Equal artifacts give equal bytes."""
    header = {
        "labels": artifact.labels,
        "multi_label": artifact.multi_label,
        "out_of_scope_label": artifact.out_of_scope_label,
        "encoder": artifact.encoder_name,
        "threshold": artifact.threshold,
        "prototype_weight": artifact.prototype_weight,
        "unknown_idf": artifact.unknown_idf,
        "log_odds_weight": artifact.calibration.log_odds_weight,
        "similarity_weight": artifact.calibration.similarity_weight,
        "intercept": artifact.calibration.intercept,
        "max_confidence": artifact.calibration.max_confidence,
        "min_similarity": artifact.calibration.min_similarity,
        "min_known_share": artifact.calibration.min_known_share,
        "metadata": dict(artifact.metadata),
        "sizes": {
            dimension: size
            for name, (_, dimensions) in ARRAY_SCHEMA.items()
            for dimension, size in zip(dimensions, artifact.arrays[name].shape, strict=True)
        },
    }
    header_bytes = json.dumps(header, sort_keys=True).encode()
    array_bytes = (artifact.arrays[name].astype(dtype).tobytes() for name, (dtype, _) in ARRAY_SCHEMA.items())
    payload = zlib.compress(b"".join([header_bytes, *array_bytes]), level=4)
    return _PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header_bytes)) + payload


def read_artifact(path: Path) -> Artifact:
    """Read `path`. Raise `ArtifactError` if its content is unusable, and `OSError` if it cannot be read."""
    content = path.read_bytes()
    if len(content) < _PREFIX.size or not content.startswith(_MAGIC):
        raise DamagedArtifactError(path)
    _, version, header_size = _PREFIX.unpack_from(content)
    if version > FORMAT_VERSION:
        raise NewerArtifactError(path, version)
    try:
        return _parse_payload(zlib.decompress(content[_PREFIX.size :]), header_size)  # zlib verifies a checksum
    except (zlib.error, ValueError, KeyError, TypeError) as error:
        raise DamagedArtifactError(path) from error


def _parse_payload(payload: bytes, header_size: int) -> Artifact:
    header = json.loads(payload[:header_size])
    sizes = header["sizes"] | {"label": len(header["labels"])}
    arrays = {}
    offset = header_size
    for name, (dtype, dimensions) in ARRAY_SCHEMA.items():
        shape = [sizes[dimension] for dimension in dimensions]
        arrays[name] = np.frombuffer(payload, dtype, math.prod(shape), offset).reshape(shape).copy()  # aligned
        offset += arrays[name].nbytes
    if offset != len(payload):
        raise ValueError(f"The arrays end at byte {offset} of {len(payload)}.")
    return Artifact(
        labels=tuple(header["labels"]),
        multi_label=header["multi_label"],
        out_of_scope_label=header["out_of_scope_label"],
        encoder_name=header["encoder"],
        threshold=header["threshold"],
        prototype_weight=header["prototype_weight"],
        unknown_idf=header["unknown_idf"],
        calibration=Calibration(
            log_odds_weight=header["log_odds_weight"],
            similarity_weight=header["similarity_weight"],
            intercept=header["intercept"],
            max_confidence=header["max_confidence"],
            min_similarity=header["min_similarity"],
            min_known_share=header["min_known_share"],
        ),
        arrays=arrays,
        metadata=header["metadata"],
    )
