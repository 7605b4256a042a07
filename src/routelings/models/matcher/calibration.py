"""The softmax temperature that converts label scores to calibrated probabilities.

The log-temperature is linear in five features. Its weights are tuned for the log loss and calibration error on
benchmarks/data/tuning and on prompts built from the training splits of CLINC150, Banking77 and HINT3.
benchmarks/ticket_robustness.py and benchmarks/public_sets.py measure the calibration error.
"""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from routelings.classifier.encoder import Vectors

_INTERCEPT = -3.59
_FALLBACK_WEIGHT = 0.17
_TOP_SCORE_WEIGHT = 1.42  # the same margin is weaker evidence between two high scores
_LOG_LABEL_COUNT_WEIGHT = -0.07
_DISPERSION_WEIGHT = 1.58  # a few broad labels, such as difficulty grades, do not separate by topic
_SPARSITY_WEIGHT = 0.25  # one phrase covers a label less reliably than several

# With many labels and several texts for each, a constant temperature is better calibrated.
_CONSTANT_LOG_TEMPERATURE = math.log(0.045)
_CONSTANT_LABEL_COUNT_RANGE = (10, 30)  # the constant's weight increases from 0 to 1 over this range
_CONSTANT_MIN_TEXT_COUNT = 3

# The margin between two low scores is noise, so the top score bounds the confidence.
_TOP_SCORE_RANGE = (0.2, 0.35)
_MAX_CONFIDENCE_RANGE = (0.55, 1.0)


def limit_confidence(probabilities: NDArray[np.float64], top_score: float) -> NDArray[np.float64]:
    """Mix `probabilities` with the uniform distribution until their maximum is within the bound for `top_score`."""
    max_confidence = float(np.interp(top_score, _TOP_SCORE_RANGE, _MAX_CONFIDENCE_RANGE))
    confidence = float(probabilities.max())
    if confidence <= max_confidence or len(probabilities) == 1:
        return probabilities
    uniform = 1 / len(probabilities)
    return uniform + (probabilities - uniform) * (max_confidence - uniform) / (confidence - uniform)


class Calibrator:
    def __init__(self, reference_vectors: Sequence[Vectors], text_counts: Sequence[int], label_count: int) -> None:
        """Both sequences have an item per specific label. `label_count` includes the catch-all."""
        dispersions = [1 - float(np.linalg.norm(vectors.mean(axis=0))) for vectors in reference_vectors if len(vectors)]
        label_count = max(label_count, 1)
        self._base_log_temperature = (
            _INTERCEPT
            + _LOG_LABEL_COUNT_WEIGHT * math.log(label_count)
            + _DISPERSION_WEIGHT * fmean(dispersions or [0]) / label_count
            + _SPARSITY_WEIGHT * fmean([1 / max(count, 1) for count in text_counts] or [1])
        )
        has_several_texts = fmean(text_counts or [0]) >= _CONSTANT_MIN_TEXT_COUNT
        self._constant_weight = (
            float(np.interp(label_count, _CONSTANT_LABEL_COUNT_RANGE, (0, 1))) if has_several_texts else 0.0
        )

    def compute_temperature(self, top_score: float, *, is_fallback: bool) -> float:
        """Return the softmax temperature. `is_fallback` means that no label reached the rejection threshold."""
        if is_fallback:
            return math.exp(self._base_log_temperature + _FALLBACK_WEIGHT)
        adaptive = self._base_log_temperature + _TOP_SCORE_WEIGHT * top_score
        return math.exp(adaptive + self._constant_weight * (_CONSTANT_LOG_TEMPERATURE - adaptive))
