"""Statistical functions for the reports."""

import math
from collections.abc import Sequence
from statistics import NormalDist

SIGNIFICANCE_LEVEL = 0.05
_Z_SCORE = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)


def compute_ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def compute_wilson_interval(correct_count: int, case_count: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval of the accuracy."""
    center = (correct_count + _Z_SCORE**2 / 2) / (case_count + _Z_SCORE**2)
    margin = (
        _Z_SCORE
        / (case_count + _Z_SCORE**2)
        * math.sqrt(correct_count * (case_count - correct_count) / case_count + _Z_SCORE**2 / 4)
    )
    return 0.0 if correct_count == 0 else center - margin, 1.0 if correct_count == case_count else center + margin


def compute_sign_test_p_value(win_count: int, loss_count: int) -> float:
    """Return the two-sided p-value of the exact sign test (McNemar's exact test)."""
    trial_count = win_count + loss_count
    log_scale = math.lgamma(trial_count + 1) - trial_count * math.log(2)
    tail = (
        log_scale - math.lgamma(k + 1) - math.lgamma(trial_count - k + 1) for k in range(min(win_count, loss_count) + 1)
    )
    return min(1.0, 2 * sum(map(math.exp, tail)))


def compute_percentile(values: Sequence[float], percent: int) -> float | None:
    """Use the nearest-rank method, so that the result is one of `values`."""
    return sorted(values)[math.ceil(percent * len(values) / 100) - 1] if values else None
