"""Hashed word and character n-grams, shared by training and inference.

A change to the hashes or to their weighting invalidates stored artifacts: raise `FORMAT_VERSION` with it.
"""

import math
import re
import unicodedata
from array import array
from functools import lru_cache
from itertools import accumulate, pairwise
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint32]
Floats = NDArray[np.float32]

MAX_CHARACTERS = 8_000
MAX_SUBWORD_TOKENS = 150  # later tokens contribute only word n-grams, which bounds the cost of a long text
MAX_SUBJECT_LENGTH = 200

_MIN_SUBJECT_LENGTH = 12  # a shorter first line, such as a greeting, continues on the next
_CHARACTER_NGRAM_SIZES = (2, 3, 4, 5)
_HASH_MASK = 0x3FFFFF  # 22 bits: many strings share each hash
_FIRST_CHARACTER_HASH = _HASH_MASK + 1  # character n-grams sort after word n-grams
FIRST_SUBJECT_HASH = 2 * _FIRST_CHARACTER_HASH
HASH_COUNT = 2 * FIRST_SUBJECT_HASH
_BLOCK_BOUNDARIES = np.arange(0, HASH_COUNT + 1, _FIRST_CHARACTER_HASH, dtype=np.uint32)

_UNSPACED_SCRIPTS = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # one token a character
_COMBINING_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # \w excludes them
_TOKEN = re.compile(rf"(?:[^\W_{_UNSPACED_SCRIPTS}]|[{_COMBINING_MARKS}]){{1,30}}|[^\s\ud800-\udfff]")


def tokenize_text(text: str) -> list[str]:
    """Return the case-folded words and punctuation marks of the first `MAX_CHARACTERS` characters of `text`."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold())


def hash_word(token: str) -> int:
    return crc32(token.encode()) & _HASH_MASK


@lru_cache(maxsize=16_384)
def hash_subwords(token: str) -> bytes:
    """Return the hashes of the character n-grams of `token`, as native 32-bit integers."""
    padded = f" {token} "
    ngrams = (
        padded[start : start + size] for size in _CHARACTER_NGRAM_SIZES for start in range(len(padded) - size + 1)
    )
    return array("I", [hash_word(ngram) | _FIRST_CHARACTER_HASH for ngram in ngrams]).tobytes()


def list_token_hashes(tokens: list[str]) -> tuple[Hashes, list[int]]:
    """Return the word and character n-gram hashes of each token in turn, and the offset of each token's first hash."""
    packed_hashes = [array("I", [hash_word(token)]).tobytes() + hash_subwords(token) for token in tokens]
    offsets = list(accumulate((len(packed) // 4 for packed in packed_hashes[:-1]), initial=0))
    return np.frombuffer(b"".join(packed_hashes), dtype=np.uint32), offsets


def count_ngrams(text: str, *, include_subject: bool) -> tuple[Hashes, Floats]:
    """Return the sorted, distinct n-gram hashes of `text`, and the sublinear term frequency of each.

    With `include_subject`, the n-grams of the first line are counted again, under hashes of their own.
    """
    hashes = _hash_ngrams(tokenize_text(text))
    if include_subject:
        subject = text[:_MIN_SUBJECT_LENGTH] + text[_MIN_SUBJECT_LENGTH:MAX_SUBJECT_LENGTH].partition("\n")[0]
        hashes = np.concatenate([hashes, _hash_ngrams(tokenize_text(subject)) | np.uint32(FIRST_SUBJECT_HASH)])
    distinct_hashes, counts = np.unique(hashes, return_counts=True)
    return distinct_hashes, 1 + np.log(counts, dtype=np.float32)


def _hash_ngrams(tokens: list[str]) -> Hashes:
    word_hashes = array("I", map(hash_word, [*tokens, *map(" ".join, pairwise(tokens))])).tobytes()
    return np.frombuffer(b"".join([word_hashes, *map(hash_subwords, tokens[:MAX_SUBWORD_TOKENS])]), dtype=np.uint32)


def compute_known_share(text: str, known_values: Floats, *, include_subject: bool) -> float:
    """Return the share of the squared TF-IDF length in `known_values`, or 0 if `text` has no letter or digit."""
    if not any(map(str.isalnum, text[:MAX_CHARACTERS])):
        return 0.0
    return float(known_values @ known_values) / (4 if include_subject else 2)


def compute_tfidf(
    hashes: Hashes, frequencies: Floats, vocabulary: Hashes, idf: Floats, unknown_idf: float
) -> tuple[NDArray[np.intp], Floats]:
    """Return the indices in `vocabulary` of the known `hashes`, and their TF-IDF values.

    Word n-grams and character n-grams are each scaled to unit length, as are the subject's. Unknown n-grams count
    towards that length, with `unknown_idf`, so a text that is mostly unknown has small values.
    """
    indices = vocabulary.searchsorted(hashes)
    is_known = vocabulary.take(indices, mode="clip") == hashes
    values = frequencies * np.where(is_known, idf.take(indices, mode="clip"), np.float32(unknown_idf))
    for start, end in pairwise(hashes.searchsorted(_BLOCK_BOUNDARIES).tolist()):
        if start < end:
            block = values[start:end]
            block /= math.sqrt(block @ block)
    return indices[is_known], values[is_known]
