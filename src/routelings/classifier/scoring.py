"""Prototype similarities and probabilities, for one text or a matrix of texts. Shared by training and inference."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import Floats

KERNEL_GAMMA = 3.0


def normalize_rows(matrix: NDArray[Any]) -> Floats:
    rows = matrix.astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return rows


def compute_kernel(similarities: Floats) -> Floats:
    """Return the radial basis function kernel of unit vectors with the given cosine `similarities`."""
    return np.exp(KERNEL_GAMMA * (similarities - 1))


def compute_probabilities(scores: Floats, *, multi_label: bool) -> Floats:
    """Apply the logistic function to each score if `multi_label`, and the softmax to the last axis otherwise."""
    if multi_label:
        return (1 + np.tanh(scores / 2)) / 2
    exponentials: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    exponentials /= exponentials.sum(axis=-1, keepdims=True)
    return exponentials
