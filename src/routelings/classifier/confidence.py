"""The calibrated confidence of one prediction, reduced for a text that is unlike the training rows."""

import math

import numpy as np

from .artifact import Calibration
from .features import Floats

SIMILARITY_RAMP_WIDTH = 0.15
MULTI_LABEL_CUTOFF = 0.5

_MIN_PROBABILITY = 1e-6


def compute_log_odds(probabilities: Floats, *, multi_label: bool) -> float:
    """Return the log-odds of the prediction: the top label, with every label above the cutoff if `multi_label`."""
    probability = float(probabilities.max())
    if multi_label:
        probability *= float(np.maximum(probabilities, 1 - probabilities).prod()) / max(probability, 1 - probability)
    probability = min(max(probability, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
    return math.log(probability / (1 - probability))


def calibrate_prediction(
    probabilities: Floats,
    similarities: Floats,
    known_share: float,
    calibration: Calibration,
    *,
    multi_label: bool,
    out_of_scope_index: int | None,
) -> tuple[Floats, float]:
    """Return the final probabilities and the confidence.

    `similarities` has each label's highest prototype similarity. `known_share` is the share of the text's TF-IDF
    weight on n-grams from the training rows, and 0 for a text without letters or digits.
    """
    top_index = int(probabilities.argmax())
    similarity = float(similarities[top_index])
    log_odds = (
        calibration.log_odds_weight * compute_log_odds(probabilities, multi_label=multi_label)
        + calibration.similarity_weight * similarity
        + calibration.intercept
    )
    confidence = calibration.max_confidence * (1 + math.tanh(log_odds / 2)) / 2

    if top_index != out_of_scope_index:
        in_scope_probability = _compute_ramp(similarity, calibration.min_similarity, SIMILARITY_RAMP_WIDTH)
        confidence *= in_scope_probability
        if out_of_scope_index is not None and in_scope_probability < 1:
            probabilities = probabilities * in_scope_probability
            probabilities[out_of_scope_index] += 1 - in_scope_probability
            if probabilities.argmax() == out_of_scope_index:
                confidence = float(probabilities[out_of_scope_index])
    lexical_factor = _compute_ramp(known_share, calibration.min_known_share, calibration.min_known_share / 2)
    return probabilities, confidence * lexical_factor


def _compute_ramp(value: float, end: float, width: float) -> float:
    """Rise linearly from 0 at `end - width` to 1 at `end`."""
    return min(max(1 - (end - value) / width, 0.0), 1.0)
