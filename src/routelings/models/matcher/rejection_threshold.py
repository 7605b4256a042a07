"""The minimum similarity for a specific label. A query below it goes to the catch-all."""

import math
from collections.abc import Callable
from itertools import combinations
from statistics import fmean

import numpy as np
from routelings.classifier.encoder import Vectors
from routelings.models.matcher.background_topics import BACKGROUND_TOPICS, get_topic_vectors
from routelings.models.matcher.encoder import embed_text
from routelings.models.matcher.encoder_profiles import get_encoder_profile
from routelings.models.matcher.parsed_prompt import ParsedPrompt

_NARROWNESS_WEIGHT = 0.23
_LENGTH_WEIGHT = 0.04
_DISCOUNT_PER_TEXT = 0.009
_MAX_DISCOUNTED_TEXTS = 12
_MIN_REPORTED_SIMILARITY = 0.35
_MAX_EXAMPLES = 6


class RejectionThreshold:
    """A per-query threshold that increases with similarity to the background topics that no label covers."""

    def __init__(self, parsed_prompt: ParsedPrompt, compute_similarities: Callable[[Vectors], Vectors]) -> None:
        self._profile = get_encoder_profile()
        is_specific = [not entry.catch_all for entry in parsed_prompt.labels]
        specific = [entry for entry in parsed_prompt.labels if not entry.catch_all]
        topic_vectors = get_topic_vectors()
        is_covered = (
            compute_similarities(topic_vectors).max(axis=1, where=is_specific, initial=0)
            >= self._profile.covered_label_similarity
        )
        for entry in specific:
            for text in (*entry.phrases, *entry.examples[:_MAX_EXAMPLES]):
                is_covered |= topic_vectors @ embed_text(text) >= self._profile.covered_text_similarity
        self._uncovered_vectors = topic_vectors * ~is_covered[:, None]

        # Narrow labels (mutually similar examples) raise the threshold. Texts that describe the catch-all lower it.
        narrowness = fmean(
            [_compute_mean_pairwise_similarity(entry.examples[:_MAX_EXAMPLES]) for entry in specific] or [0]
        )
        catch_all_text_count = sum(
            len(entry.examples) + len(entry.phrases) for entry in parsed_prompt.labels if entry.catch_all
        )
        self._base_threshold = (
            self._profile.base_threshold
            + _NARROWNESS_WEIGHT * narrowness
            - _DISCOUNT_PER_TEXT * min(catch_all_text_count, _MAX_DISCOUNTED_TEXTS)
        )

    def compute_min_similarity(self, vector: Vectors, text: str) -> float:
        background_similarity = float(np.sort(self._uncovered_vectors @ vector)[-2:].mean())
        word_count = min(max(len(text.split()), 6), 30)  # longer texts are less similar to any phrase
        return (
            self._base_threshold
            + self._profile.background_weight * background_similarity
            - _LENGTH_WEIGHT * math.log(word_count / 9)
        )

    def find_uncovered_topic(self, vector: Vectors) -> str:
        """Return the uncovered background topic that is most similar to `vector`, or "" if none is similar enough."""
        similarities = self._uncovered_vectors @ vector
        return BACKGROUND_TOPICS[similarities.argmax()] if similarities.max() >= _MIN_REPORTED_SIMILARITY else ""


def _compute_mean_pairwise_similarity(examples: tuple[str, ...]) -> float:
    return fmean([float(embed_text(first) @ embed_text(second)) for first, second in combinations(examples, 2)] or [0])
