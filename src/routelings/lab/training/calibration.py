"""Fit the mix of the estimators' scores, and the confidence, to out-of-fold predictions.

Both fits have a Gaussian prior, which decides the result when there are few rows or no errors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from routelings.classifier.artifact import Calibration
from routelings.classifier.confidence import compute_log_odds
from routelings.classifier.features import Floats
from routelings.classifier.scoring import compute_probabilities
from routelings.lab.training.folds import Booleans
from scipy.optimize import minimize
from scipy.special import expit

type Doubles = NDArray[np.float64]

_MAX_SCORE_COUNT = 600_000  # rows times labels in a fit; the few parameters need no more
_NOVELTY_QUANTILE = 0.03
_SIMILARITY_RANGE = (0.3, 0.6)
_KNOWN_SHARE_RANGE = (0.02, 0.4)


class Mix(NamedTuple):
    weights: Floats  # for each estimator
    intercept: float  # matters only for multi-label data
    log_loss: float

    def combine_scores(self, scores: Floats) -> Floats:
        return np.tensordot(self.weights, scores, axes=1) + np.float32(self.intercept)


def fit_mix(scores: Floats, targets: Booleans, prior_weights: Sequence[float], *, multi_label: bool) -> Mix:
    """Minimize the log loss of a non-negative weighted sum. `scores` has the axes estimator, row and label."""
    prior = np.array(prior_weights, dtype=np.float32)
    if not len(targets):
        return Mix(prior, 0.0, 0.0)
    step = -(-targets.size // _MAX_SCORE_COUNT)
    expected = targets[::step].astype(np.float32)
    features = scores[:, ::step] * prior[:, None, None]
    means = features.mean(axis=(1, 2))
    features -= means[:, None, None]

    def compute_loss(parameters: Doubles) -> tuple[float, Doubles]:
        logits = np.tensordot(parameters[:-1].astype(np.float32), features, axes=1) + np.float32(parameters[-1])
        probabilities = compute_probabilities(logits, multi_label=multi_label)
        normalizers = np.logaddexp(0, logits) if multi_label else logits.max(axis=1) - np.log(probabilities.max(axis=1))
        loss = normalizers.sum(dtype=np.float64) - (logits * expected).sum(dtype=np.float64)
        residuals = probabilities - expected
        deviations = parameters[:-1] - 1
        gradient = np.append(np.tensordot(features, residuals, axes=2) + 2 * deviations, residuals.sum())
        return (loss + deviations @ deviations) / len(expected), gradient / len(expected)

    bounds = [*[(0, None)] * len(prior), (None, None)]
    result = minimize(compute_loss, np.append(np.ones(len(prior)), 0), jac=True, bounds=bounds, tol=1e-5)
    intercept = float(result.x[-1] - result.x[:-1] @ means)
    return Mix((result.x[:-1] * prior).astype(np.float32), intercept, float(result.fun))


def fit_calibration(
    probabilities: Floats, similarities: Floats, known_shares: Floats, is_correct: Booleans, *, multi_label: bool
) -> Calibration:
    """Fit the limits of novelty, and Platt scaling with the predicted label's similarity as a second feature.

    The logistic curve has a fitted upper asymptote, because wrong labels limit the accuracy at any score.
    """
    log_odds = np.array([compute_log_odds(row, multi_label=multi_label) for row in probabilities])
    mean_similarity = float(similarities.mean()) if len(similarities) else 0.0
    features = np.column_stack([log_odds, similarities - mean_similarity, np.ones(len(log_odds))])
    prior = np.array([1.0, 0.0, 0.0, 1.0])
    precisions = np.array([10.0, 0.2, 1.0, 200.0])

    def compute_loss(parameters: Doubles) -> float:
        confidences = parameters[3] * expit(features @ parameters[:3])
        likelihoods = np.where(is_correct, confidences, 1 - confidences)
        return float(precisions @ (parameters - prior) ** 2 / 2 - np.log(likelihoods + 1e-4).sum())

    bounds = [(0.1, None), (0, None), (None, None), (0.5, 1)]
    parameters = minimize(compute_loss, prior, bounds=bounds).x.tolist()
    return Calibration(
        log_odds_weight=parameters[0],
        similarity_weight=parameters[1],
        intercept=parameters[2] - parameters[1] * mean_similarity,
        max_confidence=parameters[3],
        min_similarity=_compute_novelty_limit(similarities[is_correct], _SIMILARITY_RANGE),
        min_known_share=_compute_novelty_limit(known_shares[is_correct], _KNOWN_SHARE_RANGE),
    )


def _compute_novelty_limit(values: Floats, allowed_range: tuple[float, float]) -> float:
    return float(np.clip(np.quantile(values, _NOVELTY_QUANTILE) if len(values) else 0, *allowed_range))
