"""What cross-validation measured. Every figure is out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from routelings.classifier.classification import Classification
from routelings.lab.training.suspects import SuspectLabel


class CoveragePoint(NamedTuple):
    threshold: float
    coverage: float  # the share of rows whose confidence reaches `threshold`
    accuracy: float | None  # of those rows


class LearningPoint(NamedTuple):
    row_count: int
    accuracy: float


@dataclass(frozen=True, kw_only=True)
class TrainingReport:
    row_count: int
    encoder_name: str
    accuracy: float
    calibration_error: float
    threshold: float
    target_precision: float
    precision: float | None  # at `threshold`; None if no row reaches it
    coverage: float
    coverage_curve: Sequence[CoveragePoint]
    learning_curve: Sequence[LearningPoint]
    suspects: Sequence[SuspectLabel]
    out_of_fold: Sequence[Classification]  # for each case

    def to_document(self) -> dict[str, Any]:
        return {
            "row_count": self.row_count,
            "encoder": self.encoder_name,
            "accuracy": self.accuracy,
            "calibration_error": self.calibration_error,
            "threshold": self.threshold,
            "target_precision": self.target_precision,
            "precision": self.precision,
            "coverage": self.coverage,
            "coverage_curve": [
                {"threshold": point.threshold, "coverage": point.coverage, "accuracy": point.accuracy}
                for point in self.coverage_curve
            ],
            "learning_curve": serialize_learning_curve(self.learning_curve),
            "suspect_labels": [
                {
                    "row_index": suspect.row_index,
                    "text": suspect.text,
                    "labels": list(suspect.labels),
                    "predicted_labels": list(suspect.predicted_labels),
                    "confidence": suspect.confidence,
                }
                for suspect in self.suspects
            ],
        }


def serialize_learning_curve(points: Sequence[LearningPoint]) -> list[dict[str, float]]:
    return [{"row_count": point.row_count, "accuracy": point.accuracy} for point in points]


def compute_calibration_error(predictions: Sequence[tuple[float, bool]], bin_count: int = 10) -> float | None:
    """Return the expected calibration error of (confidence, is correct) pairs, over equal-width bins."""
    gaps = [0.0] * bin_count
    for confidence, is_correct in predictions:
        gaps[min(int(confidence * bin_count), bin_count - 1)] += confidence - is_correct
    return sum(map(abs, gaps)) / len(predictions) if predictions else None
