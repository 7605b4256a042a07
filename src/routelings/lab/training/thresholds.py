"""The trade-off between coverage and accuracy, and the confidence threshold for a target precision."""

import numpy as np
from routelings.classifier.features import Floats
from routelings.lab.training.folds import Booleans
from routelings.lab.training.report import CoveragePoint

MIN_THRESHOLD = 0.5  # below it, a route is more likely wrong than correct

_PRECISION_LEVELS = (0.99, 0.98, 0.95, 0.9, 0.8)
_MIN_DEFAULT_COVERAGE = 0.85


def measure_coverage(confidences: Floats, is_correct: Booleans, threshold: float) -> CoveragePoint:
    is_covered = confidences >= np.float64(threshold)
    accuracy = float(is_correct[is_covered].mean()) if is_covered.any() else None
    return CoveragePoint(threshold, float(is_covered.mean()), accuracy)


def compute_coverage_curve(confidences: Floats, is_correct: Booleans) -> list[CoveragePoint]:
    thresholds = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
    return [measure_coverage(confidences, is_correct, threshold) for threshold in thresholds]


def select_threshold(
    confidences: Floats, is_correct: Booleans, target_precision: float | None
) -> tuple[float, CoveragePoint]:
    """Return the target precision, and the point with the lowest threshold that reaches it.

    The default target is the highest of `_PRECISION_LEVELS` that covers `_MIN_DEFAULT_COVERAGE`, or else the lowest.
    If no threshold reaches the target, the threshold is the target itself, since the confidence is calibrated.
    """
    points = [
        measure_coverage(confidences, is_correct, percent / 100) for percent in range(round(100 * MIN_THRESHOLD), 100)
    ]
    for target in _PRECISION_LEVELS if target_precision is None else (target_precision,):
        default = measure_coverage(confidences, is_correct, max(target, MIN_THRESHOLD))
        selected = next((point for point in points if (point.accuracy or 0) >= target), default)
        if selected.coverage >= _MIN_DEFAULT_COVERAGE:
            break
    return target, selected
