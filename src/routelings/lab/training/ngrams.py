"""Build the n-gram vocabulary and the TF-IDF matrix of the training rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
from routelings.classifier.features import (
    HASH_COUNT,
    MAX_SUBJECT_LENGTH,
    Floats,
    Hashes,
    compute_known_share,
    compute_tfidf,
    count_ngrams,
)
from scipy.sparse import csr_array

_MAX_WEIGHT_COUNT = 6_000_000  # n-grams times labels; bounds the artifact's size
_VOCABULARY_SIZE_RANGE = (10_000, 300_000)
_MAX_ROWS_FOR_UNIQUE_NGRAMS = 2_000  # with more rows, an n-gram that occurs in only one is dropped
_MIN_LONG_TEXT_SHARE = 0.3  # from here, first lines have their own n-grams
_MAX_NONZERO_COUNT = 40_000_000  # bounds memory: a fit needs about 40 bytes for each


@dataclass(frozen=True, kw_only=True)
class NgramFeatures:
    vocabulary: Hashes
    idf: Floats
    unknown_idf: float
    matrix: csr_array
    known_shares: Floats  # for each row, as if it were not a training row


def build_ngram_features(texts: Sequence[str], label_count: int) -> NgramFeatures:
    """Read the texts twice, for the vocabulary and for the matrix, so that unused n-grams take no memory."""
    long_text_count = sum("\n" in text or len(text) > 2 * MAX_SUBJECT_LENGTH for text in texts)
    include_subject = long_text_count >= _MIN_LONG_TEXT_SHARE * len(texts)
    row_counts = np.zeros(HASH_COUNT, dtype=np.int32)
    for batch in batched(texts, 1_000, strict=False):
        batch_hashes = [count_ngrams(text, include_subject=include_subject)[0] for text in batch]
        np.add.at(row_counts, np.concatenate(batch_hashes), np.int32(1))
    min_row_count = 2 if len(texts) > _MAX_ROWS_FOR_UNIQUE_NGRAMS and row_counts.max() > 1 else 1
    vocabulary = np.flatnonzero(row_counts >= min_row_count)
    max_size = np.clip(_MAX_WEIGHT_COUNT // label_count, *_VOCABULARY_SIZE_RANGE)
    vocabulary = vocabulary[np.argsort(-row_counts[vocabulary], kind="stable")[:max_size]]
    # The most frequent n-grams have the most entries and the lowest weights.
    vocabulary = vocabulary[row_counts[vocabulary[::-1]].cumsum()[::-1] <= _MAX_NONZERO_COUNT]
    hashes = np.sort(vocabulary).astype(np.uint32)
    row_counts = row_counts[hashes]

    idf = (1 + np.log((len(texts) + 1) / (row_counts + 1))).astype(np.float16).astype(np.float32)  # as stored
    unknown_idf = 1 + math.log((len(texts) + 1) / 2)
    is_known_elsewhere = row_counts > min_row_count
    offsets = np.zeros(len(texts) + 1, dtype=np.int32)
    indices = np.empty(row_counts.sum(), dtype=np.int32)
    values = np.empty(len(indices), dtype=np.float32)
    known_shares = np.zeros(len(texts), dtype=np.float32)
    for row_index, text in enumerate(texts):
        row_hashes, frequencies = count_ngrams(text, include_subject=include_subject)
        row_indices, row_values = compute_tfidf(row_hashes, frequencies, hashes, idf, unknown_idf)
        start = offsets[row_index]
        end = offsets[row_index + 1] = start + len(row_indices)
        indices[start:end] = row_indices
        values[start:end] = row_values
        known_values = row_values[is_known_elsewhere[row_indices]]
        known_shares[row_index] = compute_known_share(text, known_values, include_subject=include_subject)
    matrix = csr_array((values, indices, offsets), shape=(len(texts), len(hashes)))
    return NgramFeatures(vocabulary=hashes, idf=idf, unknown_idf=unknown_idf, matrix=matrix, known_shares=known_shares)
