"""The scikit-learn estimators whose scores the classifier adds up. Each accepts labels that have no rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from routelings.classifier.features import Floats
from routelings.classifier.scoring import compute_kernel, normalize_rows
from routelings.lab.training.folds import Booleans, Indices, is_multi_label
from scipy.linalg import solve
from scipy.sparse import csr_array
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

_MAX_PROTOTYPE_COUNT = 1_200  # bounds the inference time
_MIN_ROWS_PER_PROTOTYPE = 2  # so that no prototype is one ticket's embedding
_KERNEL_PENALTY = 0.1
_MAX_LABELS_FOR_ALL_NEGATIVES = 25
_NEGATIVES_PER_POSITIVE = 6
_NAIVE_BAYES_SMOOTHING = 0.03
_BATCH_SIZE = 4_096


@dataclass(frozen=True)
class LinearModel:
    weights: Floats  # a column for each label
    intercepts: Floats

    def compute_scores(self, features: Floats | csr_array) -> Floats:
        scores: Floats = features @ self.weights + self.intercepts
        return scores


@dataclass(frozen=True, kw_only=True)
class PrototypeModel:
    """Cluster centres of each label's embeddings, and a kernel ridge regression on the similarities to them."""

    prototypes: NDArray[np.int8]  # ordered by label
    prototype_counts: NDArray[np.intp]
    kernel_weights: Floats

    def compute_scores(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Return the regression's scores, and each label's highest similarity."""
        prototypes = normalize_rows(self.prototypes)
        has_prototypes = self.prototype_counts > 0
        offsets = (self.prototype_counts.cumsum() - self.prototype_counts)[has_prototypes]
        scores = np.zeros((len(vectors), len(self.prototype_counts)), dtype=np.float32)
        label_similarities = np.zeros_like(scores)
        for batch in _list_batches(len(vectors)):
            similarities = vectors[batch] @ prototypes.T
            scores[batch] = compute_kernel(similarities) @ self.kernel_weights
            label_similarities[batch, has_prototypes] = np.maximum.reduceat(similarities, offsets, axis=1)
        return scores, label_similarities


def fit_svm(matrix: csr_array, targets: Booleans, inverse_penalty: float) -> LinearModel:
    """Fit a one-vs-rest linear SVM. Not thread-safe: liblinear has one global random number generator."""
    estimator = LinearSVC(C=inverse_penalty, dual=True, tol=0.3, max_iter=50, random_state=0)
    model = _create_constant_model(matrix.shape[1], np.where(targets.all(axis=0), 1, -1))
    label_indices = np.flatnonzero(targets.any(axis=0) & ~targets.all(axis=0))
    if len(label_indices) <= _MAX_LABELS_FOR_ALL_NEGATIVES and not is_multi_label(targets):
        if len(label_indices):
            _copy_coefficients(estimator.fit(matrix, targets.argmax(axis=1)), model, binary_scale=1)
        return model
    centroids = normalize(csr_array(targets.T, dtype=np.float32) @ matrix).T.toarray(order="C")
    similarities = matrix @ centroids
    for label_index in label_indices:
        rows = _select_hard_rows(similarities[:, label_index], targets[:, label_index])
        estimator.fit(matrix[rows], targets[rows, label_index])
        model.weights[:, label_index] = estimator.coef_[0]
        model.intercepts[label_index] = estimator.intercept_[0]
    return model


def fit_naive_bayes(matrix: csr_array, targets: Booleans) -> LinearModel:
    """Fit multinomial naive Bayes on n-gram presence, with uniform priors.

    Unlike in scikit-learn's `MultinomialNB`, smoothing is proportional to a label's size, and an n-gram that never
    occurs with a label has the weight 0: rare labels gain nothing from it, and the weights compress well.
    """
    presence = csr_array((np.ones_like(matrix.data), matrix.indices, matrix.indptr), shape=matrix.shape)
    counts = (csr_array(targets.T, dtype=np.float32) @ presence).T.toarray(order="C")
    totals = counts.sum(axis=0) + 1
    counts *= totals.mean() / totals / _NAIVE_BAYES_SMOOTHING
    weights = np.log1p(counts, out=counts)
    if is_multi_label(targets):  # unlike the softmax, the logistic function does not cancel a term common to all labels
        weights -= weights.mean(axis=1, keepdims=True)
    return LinearModel(weights, np.zeros(len(totals), dtype=np.float32))


def _select_hard_rows(similarities: Floats, is_positive: Booleans) -> Indices:
    """Select a label's rows, the other rows most similar to them, and a regular sample of the rest.

    Only rows near the margin affect an SVM, and this makes the time to fit all labels independent of their number.
    """
    negative_count = min(max(_NEGATIVES_PER_POSITIVE * int(is_positive.sum()), 300), len(similarities))
    is_selected = is_positive.copy()
    is_selected[np.argpartition(np.where(is_positive, 0, -similarities), negative_count - 1)[:negative_count]] = True
    is_selected[:: max(1, 3 * len(similarities) // negative_count)] = True
    is_selected[is_positive.argmin()] = True  # the solver needs both classes
    return np.flatnonzero(is_selected)


def fit_embedding_model(vectors: Floats, targets: Booleans, inverse_penalty: float) -> LinearModel:
    """Fit a multinomial logistic regression. A multi-label row counts once for each of its labels."""
    model = _create_constant_model(vectors.shape[1], np.where(targets.any(axis=0), 0, -5))
    if targets.any(axis=0).sum() > 1:
        row_indices, label_indices = targets.nonzero()
        mean = vectors.mean(axis=0)
        # The solver converges in fewer iterations on centred features that have the scale of the intercept's.
        scale = np.float32(np.sqrt(vectors.shape[1]) / 2)
        features = vectors[row_indices]
        features -= mean
        features *= scale
        estimator = LogisticRegression(alpha=float(scale) ** 2 / inverse_penalty, tol=1e-3, max_iter=40)
        _copy_coefficients(estimator.fit(features, label_indices), model, binary_scale=0.5)
        model.weights[:] *= scale
        model.intercepts[:] -= mean @ model.weights
    return model


def fit_prototype_model(vectors: Floats, targets: Booleans) -> PrototypeModel:
    shares = np.sqrt(targets.sum(axis=0))
    max_counts = (_MAX_PROTOTYPE_COUNT * shares / shares.sum()).astype(int)
    centres = [_find_centres(vectors[column], count) for column, count in zip(targets.T, max_counts, strict=True)]
    stacked_centres = np.concatenate(centres)
    quantized = np.rint(127 * stacked_centres / np.abs(stacked_centres).max(axis=1, keepdims=True)).astype(np.int8)
    prototypes = normalize_rows(quantized)

    # The normal equations of the Nystroem approximation, accumulated in batches so that memory is constant.
    gram = _KERNEL_PENALTY * compute_kernel(prototypes @ prototypes.T).astype(np.float64)
    moments = np.zeros((len(prototypes), targets.shape[1]))
    for batch in _list_batches(len(vectors)):
        kernel = compute_kernel(vectors[batch] @ prototypes.T)
        gram += kernel.T @ kernel
        moments += kernel.T @ targets[batch].astype(np.float32)
    gram[np.diag_indices_from(gram)] += 1e-3 + 1e-6 * gram.trace()  # above the rounding error of float32 products
    return PrototypeModel(
        prototypes=quantized,
        prototype_counts=np.array([len(label_centres) for label_centres in centres]),
        kernel_weights=solve(gram, moments, assume_a="pos").astype(np.float32),
    )


def _find_centres(vectors: Floats, max_count: int) -> Floats:
    if not len(vectors):
        return vectors
    cluster_count = min(max_count, len(vectors) // _MIN_ROWS_PER_PROTOTYPE)
    if cluster_count < 2:
        return vectors.mean(axis=0, keepdims=True)
    vectors = vectors[:: max(1, len(vectors) // (20 * cluster_count))]
    clustering = KMeans(cluster_count, init="random", n_init=1, max_iter=6, random_state=0).fit(vectors)
    centres: Floats = clustering.cluster_centers_
    # A cluster of one distinct row is averaged with the nearest different row.
    similarities = normalize_rows(centres) @ vectors.T
    is_identical = similarities > 0.9999
    is_single = is_identical.any(axis=1)
    centres[is_single] += vectors[np.where(is_identical, -1, similarities).argmax(axis=1)[is_single]]
    return centres


def _create_constant_model(feature_count: int, intercepts: NDArray[Any]) -> LinearModel:
    return LinearModel(np.zeros((feature_count, len(intercepts)), dtype=np.float32), intercepts.astype(np.float32))


def _copy_coefficients(estimator: Any, model: LinearModel, *, binary_scale: float) -> None:
    """scikit-learn has one row of coefficients for two classes; `model` has a column for each."""
    signs = np.array([-binary_scale, binary_scale]) if len(estimator.classes_) == 2 else np.ones(1, dtype=np.float32)
    model.weights[:, estimator.classes_] = estimator.coef_.T * signs
    model.intercepts[estimator.classes_] = estimator.intercept_ * signs


def _list_batches(row_count: int) -> list[slice]:
    return [slice(start, start + _BATCH_SIZE) for start in range(0, row_count, _BATCH_SIZE)]
