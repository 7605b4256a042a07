"""Inference with a trained classifier."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .artifact import Artifact
from .classification import Classification
from .confidence import MULTI_LABEL_CUTOFF, calibrate_prediction
from .features import (
    FIRST_SUBJECT_HASH,
    Floats,
    compute_known_share,
    compute_tfidf,
    count_ngrams,
    list_token_hashes,
    tokenize_text,
)
from .scoring import compute_kernel, compute_probabilities, normalize_rows

TOP_WORD_COUNT = 3


class TextEncoder(Protocol):
    def encode_text(self, text: str) -> Floats: ...


class TrainedClassifier:
    """A thread-safe classifier. Its result for a text does not depend on the other texts of a batch."""

    def __init__(self, artifact: Artifact, encoder: TextEncoder) -> None:
        """`encoder` must be the one that `artifact.encoder_name` names."""
        self.artifact = artifact
        self.labels = artifact.labels
        self._encoder = encoder
        arrays = artifact.arrays
        self._vocabulary = arrays["vocabulary"]
        self._include_subject = bool(self._vocabulary[-1] >= FIRST_SUBJECT_HASH)
        self._idf = arrays["idf"].astype(np.float32)
        self._ngram_weights = arrays["ngram_weights"]
        self._ngram_scales = arrays["ngram_scales"]
        self._embedding_weights = arrays["embedding_weights"].astype(np.float32)
        self._prototypes = normalize_rows(arrays["prototypes"])
        self._prototype_offsets = (arrays["prototype_counts"].cumsum() - arrays["prototype_counts"]).astype(np.intp)
        self._kernel_weights = arrays["kernel_weights"].astype(np.float32)
        self._intercepts = arrays["intercepts"]
        out_of_scope_label = artifact.out_of_scope_label
        self._out_of_scope_index = None if out_of_scope_label is None else self.labels.index(out_of_scope_label)

    def predict_proba(self, texts: Sequence[str]) -> Floats:
        """Return a row for each text and a column for each of `labels`. A row sums to 1, unless multi-label."""
        _require_sequence(texts)
        probabilities = np.empty((len(texts), len(self.labels)), dtype=np.float32)
        for index, text in enumerate(texts):
            probabilities[index] = self._predict_text(text)[0]
        return probabilities

    def classify(self, text: str, threshold: float | None = None, *, explain: bool = True) -> Classification:
        """Classify `text`. `threshold` defaults to the artifact's; `explain` selects whether to find `top_words`."""
        probabilities, confidence = self._predict_text(text)
        ranking = (-probabilities).argsort(kind="stable")
        top_words = self._find_top_words(text, ranking[0]) if explain else ()
        return build_classification(self.artifact, ranking, probabilities[ranking], confidence, threshold, top_words)

    def classify_batch(self, texts: Sequence[str], threshold: float | None = None) -> list[Classification]:
        """Classify each text, without `top_words`."""
        _require_sequence(texts)
        return [self.classify(text, threshold, explain=False) for text in texts]

    def classify_out_of_fold(self, text: str, threshold: float | None = None) -> Classification | None:
        """Return the cross-validation's prediction for a training row, or None for any other text."""
        return get_out_of_fold_classification(self.artifact, text, threshold)

    def find_top_words(self, text: str, route: str) -> tuple[str, ...]:
        """Return the words of `text` that contribute most to `route`, without a call to the encoder."""
        return self._find_top_words(text, self.labels.index(route))

    def _predict_text(self, text: str) -> tuple[Floats, float]:
        artifact = self.artifact
        hashes, frequencies = count_ngrams(text, include_subject=self._include_subject)
        indices, values = compute_tfidf(hashes, frequencies, self._vocabulary, self._idf, artifact.unknown_idf)
        scores = values @ self._ngram_weights.take(indices, axis=0).astype(np.float32) * self._ngram_scales
        known_share = compute_known_share(text, values, include_subject=self._include_subject)

        vector = self._encoder.encode_text(text)
        similarities = self._prototypes @ vector
        label_similarities = np.maximum.reduceat(similarities, self._prototype_offsets)
        scores += vector @ self._embedding_weights
        scores += compute_kernel(similarities) @ self._kernel_weights
        scores += artifact.prototype_weight * label_similarities + self._intercepts
        return calibrate_prediction(
            compute_probabilities(scores, multi_label=artifact.multi_label),
            label_similarities,
            known_share,
            artifact.calibration,
            multi_label=artifact.multi_label,
            out_of_scope_index=self._out_of_scope_index,
        )

    def _find_top_words(self, text: str, label_index: int) -> tuple[str, ...]:
        """Rank the words by the TF-IDF weighted sum of their n-grams' weights for the label."""
        words = [token for token in dict.fromkeys(tokenize_text(text)) if token[0].isalnum()]
        if not words:
            return ()
        hashes, offsets = list_token_hashes(words)
        indices = self._vocabulary.searchsorted(hashes).clip(max=len(self._vocabulary) - 1)
        weights = self._ngram_weights[indices, label_index] * self._idf[indices] * (self._vocabulary[indices] == hashes)
        contributions = np.add.reduceat(weights, offsets).tolist()
        ranking = sorted(range(len(words)), key=contributions.__getitem__, reverse=True)
        return tuple(words[index] for index in ranking[:TOP_WORD_COUNT] if contributions[index] > 0)


def get_out_of_fold_classification(
    artifact: Artifact, text: str, threshold: float | None = None
) -> Classification | None:
    """Return the stored prediction for a training row, with the probabilities of its top labels only."""
    if (index := artifact.find_row(text)) is None:
        return None
    arrays = artifact.arrays
    confidence = float(arrays["row_confidences"][index])
    ranking = arrays["row_labels"][index]
    return build_classification(artifact, ranking, arrays["row_probabilities"][index], confidence, threshold)


def build_classification(
    artifact: Artifact,
    ranking: NDArray[Any],
    ranked_probabilities: NDArray[Any],
    confidence: float,
    threshold: float | None = None,
    top_words: tuple[str, ...] = (),
) -> Classification:
    labels = [artifact.labels[index] for index in ranking.tolist()]
    route_count = int((ranked_probabilities > MULTI_LABEL_CUTOFF).sum()) if artifact.multi_label else 1
    return Classification(
        routes=tuple(labels[: max(route_count, 1)]),
        confidence=confidence,
        probabilities=dict(zip(labels, ranked_probabilities.tolist(), strict=True)),
        below_threshold=confidence < (artifact.threshold if threshold is None else threshold),
        out_of_scope=labels[0] == artifact.out_of_scope_label,
        top_words=top_words,
    )


def _require_sequence(texts: Sequence[str]) -> None:
    if isinstance(texts, str):
        raise TypeError("texts must be a sequence of strings, not one str.")
