"""Find labels that out-of-fold predictions contradict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from routelings.classifier.classification import Classification
from routelings.datasets.cases import Case

_MIN_ROWS_PER_LABEL = 5  # with fewer, a held-out row is often unlike the rest of its label
_MAX_PROBABILITY_RATIO = 0.2  # of the given label to the predicted one
_MAX_RATIO_TO_UNIFORM = 1.2


@dataclass(frozen=True, kw_only=True)
class SuspectLabel:
    row_index: int
    text: str
    labels: tuple[str, ...]
    predicted_labels: tuple[str, ...]
    confidence: float


def find_suspects(cases: Sequence[Case], classifications: Sequence[Classification]) -> list[SuspectLabel]:
    """Return the cases with an improbable label, most confident prediction first.

    `classifications` must be out of fold. A random wrong label is one of many, so the limit falls with the label count.
    """
    label_counts = Counter(label for case in cases for label in case.labels)
    max_ratio = min(_MAX_PROBABILITY_RATIO, _MAX_RATIO_TO_UNIFORM / max(len(label_counts), 1))
    suspects = []
    for row_index, (case, result) in enumerate(zip(cases, classifications, strict=True)):
        min_probability = max_ratio * result.probabilities[result.route]
        if result.confidence > 0 and any(
            label_counts[label] >= _MIN_ROWS_PER_LABEL and result.probabilities.get(label, 0) < min_probability
            for label in case.labels
        ):
            suspects.append(
                SuspectLabel(
                    row_index=row_index,
                    text=case.text,
                    labels=case.labels,
                    predicted_labels=result.routes,
                    confidence=result.confidence,
                )
            )
    return sorted(suspects, key=lambda suspect: -suspect.confidence)
