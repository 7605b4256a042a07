"""Choose the rows to label next: greedy coverage of the unlabelled rows, weighted by a classifier's uncertainty."""

import heapq
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from routelings.classifier.encoder import Vectors
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

type LabelsByIndex = Mapping[int, Sequence[str]]

_REGULARIZATION = 0.05
_KERNEL_TEMPERATURE = 0.25
_CHUNK_ROW_COUNT = 500
# Below these label counts, routes are still missing, and the classifier's uncertainty says little.
_MIN_LABEL_COUNT = 20
_MIN_LABELS_PER_ROUTE = 1.5
_MIN_WEIGHT = 0.02  # the classifier may be certain about the rows of a route that has no label yet


def fit_classifier(vectors: Vectors, labels: LabelsByIndex) -> LogisticRegression | None:
    """Return None if there are fewer than two routes. A row with several labels is one sample of each."""
    indices = [index for index, names in labels.items() for _ in names]
    targets = [name for names in labels.values() for name in names]
    if len(set(targets)) < 2:
        return None
    # The first labels are all different, which scikit-learn warns about. An approximate fit ranks rows well enough.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return LogisticRegression(alpha=_REGULARIZATION, tol=1e-3).fit(vectors[indices], targets)


def select_rows(
    vectors: Vectors, labels: LabelsByIndex, classifier: LogisticRegression | None, row_count: int
) -> list[int]:
    """Return the indices of `row_count` unlabelled rows, or of all if there are fewer, most informative first.

    A row's coverage is its highest similarity to a labelled or selected row. Each step selects the row that raises
    the weighted sum of the coverages most.
    """
    indices = np.setdiff1d(np.arange(len(vectors)), list(labels))
    if not len(indices):
        return []
    weights = _compute_weights(vectors[indices], classifier, len(labels))
    centered = normalize(vectors - vectors.mean(axis=0))  # removes what all of a file's texts have in common
    candidates = centered[indices]
    coverage = np.zeros(len(indices), dtype=np.float32)
    labelled = centered[list(labels)]
    for start in range(0, len(labelled), _CHUNK_ROW_COUNT):
        chunk = labelled[start : start + _CHUNK_ROW_COUNT]
        np.maximum(coverage, _compute_similarities(chunk, candidates).max(axis=0), out=coverage)
    similarities = _compute_similarities(candidates, candidates)

    def compute_gain(position: int) -> float:
        return float(np.maximum(similarities[position] - coverage, 0) @ weights)

    # Gains only decrease, so a row whose updated gain still leads the heap is the best one.
    heap = [(-compute_gain(position), position) for position in range(len(indices))]
    heapq.heapify(heap)
    selected: list[int] = []
    while heap and len(selected) < row_count:
        _, position = heapq.heappop(heap)
        gain = compute_gain(position)
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, position))
        else:
            selected.append(int(indices[position]))
            np.maximum(coverage, similarities[position], out=coverage)
    return selected


def _compute_weights(vectors: Vectors, classifier: LogisticRegression | None, label_count: int) -> NDArray[np.float32]:
    """A row's weight grows with the ratio of its second-likeliest route's probability to its likeliest's."""
    if classifier is None or label_count < max(_MIN_LABEL_COUNT, _MIN_LABELS_PER_ROUTE * len(classifier.classes_)):
        return np.ones(len(vectors), dtype=np.float32)
    probabilities = np.sort(classifier.predict_proba(vectors), axis=1)
    return np.asarray(_MIN_WEIGHT + (probabilities[:, -2] / probabilities[:, -1]) ** 2, dtype=np.float32)


def _compute_similarities(left: Vectors, right: Vectors) -> NDArray[np.float32]:
    """Apply an exponential kernel to the cosine similarities. In place, because the matrix is large."""
    similarities: NDArray[np.float32] = left @ right.T
    similarities -= 1
    similarities /= _KERNEL_TEMPERATURE
    np.exp(similarities, out=similarities)
    return similarities
