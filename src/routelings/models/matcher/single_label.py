"""Select one label for a query, with its confidence and reasoning."""

from dataclasses import dataclass

import numpy as np
from routelings.classifier.encoder import Vectors
from routelings.models.matcher.clauses import is_elliptical_question, is_follow_up, refers_to_answer
from routelings.models.matcher.query import Query, prepare_query
from routelings.models.matcher.scoring import LabelScorer

_PREVIOUS_LABEL_BONUS = 0.01
_FOLLOW_UP_BONUS = 0.12
_CATCH_ALL_PENALTY = 0.06
_REFERENCE_CATCH_ALL_PENALTY = 0.25
_MIN_FOLLOW_UP_SCORE = 0.19
_NOISE_CATCH_ALL_SCORE = 0.2
_MAX_QUOTE_LENGTH = 60
_BELOW_THRESHOLD = "below the similarity threshold"


@dataclass(frozen=True, kw_only=True)
class PreviousTurn:
    text: str
    label: str | None
    """None if the history does not state it. It is then inferred from `text` and `previous`."""
    previous: PreviousTurn | None = None


@dataclass(frozen=True, kw_only=True)
class LabelChoice:
    labels: list[str]
    """In descending order of score. Empty if the label is optional and none reaches the rejection threshold."""
    confidence: float
    probabilities: dict[str, float]
    evidence: str
    runner_up: str = ""
    """The best label that was not selected, with its similarity."""
    warning: str = ""
    """States what was not read of a truncated message."""

    @property
    def reasoning(self) -> str:
        return "; ".join(filter(None, [self.warning, self.evidence, self.runner_up]))


def choose_label(
    scorer: LabelScorer, message: str, previous: PreviousTurn | None = None, *, optional: bool = False
) -> LabelChoice:
    return choose_query_label(scorer, prepare_query(scorer, message), previous, optional=optional)


def choose_query_label(
    scorer: LabelScorer, query: Query, previous: PreviousTurn | None, *, optional: bool
) -> LabelChoice:
    if query.is_noise and not previous:
        return _choose_noise_label(scorer, query, optional=optional)
    text = query.text
    vector = query.vector
    similarities = query.similarities
    standalone_scores = scorer.apply_threshold(similarities, vector, text)
    scores = standalone_scores
    if previous:
        scores = _compute_follow_up_scores(scorer, text, similarities, standalone_scores, previous)
    best_index = int(scores.argmax())
    is_fallback = best_index == scorer.catch_all_index and similarities[best_index] < standalone_scores[best_index]
    probabilities = scorer.compute_probabilities(scores, is_fallback=is_fallback)

    label = scorer.labels[best_index]
    labels = [label]
    similarity = similarities[best_index]
    runner_up = _format_runner_up(scorer, similarities, best_index, "next")
    if best_index != standalone_scores.argmax():
        evidence = f"a follow-up, so it keeps the previous label {label} ({similarity:.2f})"
    elif is_fallback:
        topic = scorer.rejection_threshold.find_uncovered_topic(vector)
        cause = f"similar to {quote_text(topic)}, which no other label covers" if topic else _BELOW_THRESHOLD
        evidence = f"{cause}, so the catch-all applies"
        runner_up = _format_runner_up(scorer, similarities, best_index, "nearest")
    elif optional and similarity < scorer.rejection_threshold.compute_min_similarity(vector, text):
        labels = []
        evidence = _BELOW_THRESHOLD
        runner_up = f"nearest {label} ({similarity:.2f})"
    else:
        evidence = f"closest to {_format_evidence(scorer, vector, best_index)} ({similarity:.2f})"
    return LabelChoice(
        labels=labels,
        confidence=probabilities[best_index],
        probabilities=dict(zip(scorer.labels, probabilities, strict=True)),
        evidence=evidence,
        runner_up=runner_up,
        warning=query.warning,
    )


def _choose_noise_label(scorer: LabelScorer, query: Query, *, optional: bool) -> LabelChoice:
    """Select the catch-all. Without one, no label is correct, so the nearest has a confidence of 0."""
    scores = np.zeros_like(query.similarities)
    if (index := scorer.catch_all_index) is not None:
        scores[index] = _NOISE_CATCH_ALL_SCORE
    probabilities = scorer.compute_probabilities(scores, is_fallback=True)
    nearest_labels = [] if optional else [scorer.labels[query.similarities.argmax()]]
    return LabelChoice(
        labels=nearest_labels if index is None else [scorer.labels[index]],
        confidence=0.0 if index is None else probabilities[index],
        probabilities=dict(zip(scorer.labels, probabilities, strict=True)),
        evidence="no recognizable word" if index is None else "no recognizable word, so the catch-all applies",
        warning=query.warning,
    )


def _compute_follow_up_scores(
    scorer: LabelScorer, text: str, similarities: Vectors, standalone_scores: Vectors, previous: PreviousTurn
) -> Vectors:
    """Return the scores with a bonus for the previous turn's label, which is larger if `text` is a follow-up."""
    previous_label = (
        previous.label
        if previous.label in scorer.labels
        else choose_label(scorer, previous.text, previous.previous).labels[0]
    )
    index = scorer.labels.index(previous_label)
    matches_no_label = standalone_scores.argmax() == scorer.catch_all_index
    is_dependent = is_follow_up(text) or (matches_no_label and is_elliptical_question(text))
    scores = (similarities if is_dependent else standalone_scores).copy()
    if is_dependent and scorer.catch_all_index not in (None, index):
        # Fragments are similar to small talk, and a question about the answer may name any topic.
        scores[scorer.catch_all_index] -= _REFERENCE_CATCH_ALL_PENALTY if refers_to_answer(text) else _CATCH_ALL_PENALTY
    scores[index] = max(scores[index], _MIN_FOLLOW_UP_SCORE if is_dependent else 0) + (
        _FOLLOW_UP_BONUS if is_dependent else _PREVIOUS_LABEL_BONUS
    )
    return scores


def _format_evidence(scorer: LabelScorer, vector: Vectors, label_index: int) -> str:
    entry = scorer.parsed_prompt.labels[label_index]
    text = scorer.find_nearest_text(vector, label_index)
    return (
        quote_text(text) if text in entry.phrases or text in entry.examples else f"the name {quote_text(entry.label)}"
    )


def _format_runner_up(scorer: LabelScorer, similarities: Vectors, best_index: int, prefix: str) -> str:
    for index in np.argsort(-similarities)[:3]:
        entry = scorer.parsed_prompt.labels[index]
        if index != best_index and (not entry.catch_all or entry.phrases or entry.examples):
            return f"{prefix} {entry.label} ({similarities[index]:.2f})"
    return ""


def quote_text(text: str) -> str:
    return f'"{text}"' if len(text) <= _MAX_QUOTE_LENGTH else f'"{text[: _MAX_QUOTE_LENGTH - 1].rstrip()}…"'
