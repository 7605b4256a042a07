"""Compute the similarity of a query's embedding to each label of a parsed prompt."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from routelings.classifier.encoder import Vectors
from routelings.models.matcher.calibration import Calibrator, limit_confidence
from routelings.models.matcher.encoder import embed_text, get_encoder
from routelings.models.matcher.encoder_profiles import get_encoder_profile
from routelings.models.matcher.exclusion_penalty import compute_exclusion_penalties
from routelings.models.matcher.masking import normalize_label
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt
from routelings.models.matcher.rejection_threshold import RejectionThreshold
from routelings.models.matcher.spelling import SpellingCorrector

# Descriptions are noun phrases and queries are sentences. Embedding a phrase inside a query-like template
# increases its similarity to the queries that it describes.
_BARE_TEMPLATE = "I need {phrase}"
_NAMED_TEMPLATES = ("{name} question: {phrase}", "{phrase} {name} for next week")
_NAME_CONFLICT_SIMILARITY = 0.3
_NAME_CONFLICT_MARGIN = 0.1

_CENTROID_WEIGHT = 0.5
_NEAREST_WEIGHT = 0.2
_REGRESSION_WEIGHT = 0.3  # kernel ridge regression on all labels' reference texts
_KERNEL_GAMMA = 2.0
_RIDGE_PENALTY = 0.3
_MAX_REFERENCE_TEXTS = 3000
_MAX_EXCLUSIONS = 50  # per label


@dataclass(frozen=True, kw_only=True)
class ReferenceText:
    text: str
    vector: Vectors


class LabelScorer:
    """Score labels by a weighted sum of centroid similarity, nearest-neighbour similarity and kernel regression."""

    def __init__(self, parsed_prompt: ParsedPrompt, *, use_names: bool = True) -> None:
        self.parsed_prompt = parsed_prompt
        self.labels = [entry.label for entry in parsed_prompt.labels]
        self.catch_all_index = next(
            (index for index, entry in enumerate(parsed_prompt.labels) if entry.catch_all), None
        )
        groups = _build_reference_texts(parsed_prompt, use_names=use_names)
        self._texts = [reference.text for group in groups for reference in group]
        self._label_indexes = np.array([index for index, group in enumerate(groups) for _ in group], dtype=np.intp)
        vectors = [reference.vector for group in groups for reference in group]
        self._vectors = np.array(vectors, dtype=np.float32).reshape(-1, get_encoder().dimensions)
        self._scored_labels, self._group_offsets = np.unique(self._label_indexes, return_index=True)

        members = (self._label_indexes[:, None] == self._scored_labels).astype(np.float32)
        self._centroids = normalize_vectors(members.T @ self._vectors)
        kernel = _compute_kernel(self._vectors @ self._vectors.T) + _RIDGE_PENALTY * np.eye(
            len(members), dtype=np.float32
        )
        self._coefficients = np.linalg.solve(kernel, members)
        self._exclusion_vectors = {
            index: np.array([_embed_phrase(text, "") for text in entry.exclusions[:_MAX_EXCLUSIONS]])
            for index, entry in enumerate(parsed_prompt.labels)
            if entry.exclusions
        }

    def compute_similarities(self, vector: Vectors) -> Vectors:
        """Return a score per label: about 0 for an unrelated text, about 1 for an example. `vector` may be a matrix."""
        scores = np.zeros((*vector.shape[:-1], len(self.labels)), dtype=np.float32)
        if self._texts:
            similarities = vector @ self._vectors.T
            scores[..., self._scored_labels] = (
                _CENTROID_WEIGHT * (vector @ self._centroids.T)
                + _NEAREST_WEIGHT * np.maximum.reduceat(similarities, self._group_offsets, axis=-1)
                + _REGRESSION_WEIGHT * (_compute_kernel(similarities) @ self._coefficients)
            )
        return scores - self._compute_penalties(vector) if self._exclusion_vectors else scores

    def _compute_penalties(self, vector: Vectors) -> Vectors:
        nearest = np.zeros((*vector.shape[:-1], len(self.labels)), dtype=np.float32)
        if self._texts:
            similarities = vector @ self._vectors.T
            nearest[..., self._scored_labels] = np.maximum.reduceat(similarities, self._group_offsets, axis=-1)
        return compute_exclusion_penalties(vector, self._exclusion_vectors, nearest)

    def get_label_vectors(self, label_index: int) -> Vectors:
        """Return one row for each phrase and example of the label at `label_index`."""
        vectors: Vectors = self._vectors[self._label_indexes == label_index]
        return vectors

    @cached_property
    def rejection_threshold(self) -> RejectionThreshold:
        return RejectionThreshold(self.parsed_prompt, self.compute_similarities)

    @cached_property
    def spelling_corrector(self) -> SpellingCorrector:
        entries = self.parsed_prompt.labels
        exclusions = [text for entry in entries for text in entry.exclusions]
        return SpellingCorrector([*(normalize_label(entry.name) for entry in entries), *self._texts, *exclusions])

    @cached_property
    def _calibrator(self) -> Calibrator:
        specific = {index: entry for index, entry in enumerate(self.parsed_prompt.labels) if not entry.catch_all}
        return Calibrator(
            [self.get_label_vectors(index) for index in specific],
            [len(entry.phrases) + len(entry.examples) for entry in specific.values()],
            len(self.labels),
        )

    def apply_threshold(self, similarities: Vectors, vector: Vectors, text: str) -> Vectors:
        """Return `similarities` with the catch-all's score raised to at least the rejection threshold."""
        scores = similarities.copy()
        if self.catch_all_index is not None:
            threshold = self.rejection_threshold.compute_min_similarity(vector, text)
            if self.catch_all_index in self._exclusion_vectors:
                threshold -= float(self._compute_penalties(vector)[self.catch_all_index])
            scores[self.catch_all_index] = max(scores[self.catch_all_index], threshold)
        return scores

    def compute_probabilities(self, scores: Vectors, *, is_fallback: bool = False) -> list[float]:
        """Return the calibrated softmax of `scores`. `is_fallback` means that no label reached the threshold."""
        temperature = self._calibrator.compute_temperature(float(scores.max()), is_fallback=is_fallback)
        temperature *= get_encoder_profile().temperature_scale
        odds = np.exp((scores.astype(np.float64) - scores.max()) / temperature)
        probabilities = odds / odds.sum()
        if not is_fallback:  # low scores are evidence for the catch-all
            probabilities = limit_confidence(probabilities, float(scores.max()))
        return list(probabilities.tolist())

    def find_nearest_text(self, vector: Vectors, label_index: int) -> str:
        """Return the label's phrase or example that is most similar to `vector`."""
        rows = np.flatnonzero(self._label_indexes == label_index)
        return self._texts[rows[np.argmax(self._vectors[rows] @ vector)]] if rows.size else ""


def normalize_vectors(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


def _compute_kernel(similarities: Vectors) -> Vectors:
    kernel: Vectors = np.exp(_KERNEL_GAMMA * (similarities - 1))
    return kernel


def _build_reference_texts(parsed_prompt: ParsedPrompt, *, use_names: bool) -> list[list[ReferenceText]]:
    max_per_label = max(_MAX_REFERENCE_TEXTS // max(len(parsed_prompt.labels), 1), 2)
    entries = [
        replace(entry, phrases=entry.phrases[: max_per_label // 2], examples=entry.examples[:max_per_label])
        for entry in parsed_prompt.labels
    ]
    names = _select_usable_names(entries) if use_names else [""] * len(entries)
    return [
        [ReferenceText(text=phrase, vector=_embed_phrase(phrase, name)) for phrase in _append_name(entry.phrases, name)]
        + [ReferenceText(text=example, vector=embed_text(example)) for example in entry.examples]
        for entry, name in zip(entries, names, strict=True)
    ]


def _select_usable_names(entries: list[ParsedLabel]) -> list[str]:
    """Return each label's name, or "" for the catch-all and for a name more similar to another label's description."""
    texts = [
        [*(_BARE_TEMPLATE.format(phrase=phrase) for phrase in entry.phrases), *entry.examples] for entry in entries
    ]
    centroids = normalize_vectors(
        np.array([sum(map(embed_text, group), np.zeros(get_encoder().dimensions, dtype=np.float32)) for group in texts])
    )
    names = []
    for index, entry in enumerate(entries):
        name = normalize_label(entry.name)
        similarities = centroids @ embed_text(name)
        has_conflict = texts[index] and similarities.max() > max(
            _NAME_CONFLICT_SIMILARITY, similarities[index] + _NAME_CONFLICT_MARGIN
        )
        names.append("" if entry.catch_all or has_conflict else name)
    return names


def _append_name(phrases: tuple[str, ...], name: str) -> tuple[str, ...]:
    return phrases if not name or name in map(normalize_label, phrases) else (*phrases, name)


def _embed_phrase(phrase: str, name: str) -> Vectors:
    name = "" if name == normalize_label(phrase) else name
    sentences = (
        " ".join(template.format(phrase=phrase, name=name).split()) for template in (_BARE_TEMPLATE, *_NAMED_TEMPLATES)
    )
    return normalize_vectors(np.sum([embed_text(template) for template in sentences], axis=0))
