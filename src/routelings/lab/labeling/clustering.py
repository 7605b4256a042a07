"""Cluster texts by their embeddings, and find the terms that distinguish each cluster."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from routelings.classifier.encoder import Vectors
from routelings.datasets.masking import mask_personal_data
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer

type Indices = NDArray[np.intp]

_KMEANS_RUN_COUNT = 3
_MAX_KMEANS_ITERATIONS = 30
_TERM_COUNT = 6
_MAX_CHARACTERS = 1000
# A word of two or more letters, or two characters of a script that is written without spaces.
_TOKEN_PATTERN = r"[\u3040-\u30ff\u4e00-\u9fff]{2}|[^\W\d_\u3040-\u30ff\u4e00-\u9fff]{2,}"


def cluster_vectors(vectors: Vectors, cluster_count: int) -> list[Indices]:
    """Return up to `cluster_count` k-means clusters, largest first, each sorted by distance from its centroid."""
    model = KMeans(
        min(cluster_count, len(vectors)), n_init=_KMEANS_RUN_COUNT, max_iter=_MAX_KMEANS_ITERATIONS, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # equal vectors leave clusters empty
        assignments = model.fit_predict(vectors)
    order = np.argsort(np.linalg.norm(vectors - model.cluster_centers_[assignments], axis=1), kind="stable")
    clusters = [order[assignments[order] == cluster] for cluster in np.unique(assignments)]
    return sorted(clusters, key=len, reverse=True)


def extract_key_terms(texts: Sequence[str], clusters: Sequence[Indices]) -> list[list[str]]:
    """Rank the terms by their frequency in the cluster times the log-ratio to their overall frequency."""
    vectorizer = CountVectorizer(token_pattern=_TOKEN_PATTERN, ngram_range=(1, 2), stop_words="english", binary=True)
    documents = [mask_personal_data(text[:_MAX_CHARACTERS]) for text in texts]
    if not any(map(vectorizer.build_analyzer(), documents)):
        return [[] for _ in clusters]
    occurrences = vectorizer.fit_transform(documents)
    terms = vectorizer.get_feature_names_out()
    overall_frequencies = np.asarray(occurrences.mean(axis=0)).ravel()
    key_terms = []
    for indices in clusters:
        frequencies = np.asarray(occurrences[indices].mean(axis=0)).ravel()
        scores = frequencies * np.log1p(frequencies / overall_frequencies)
        selected: list[str] = []
        for index in np.argsort(-scores, kind="stable")[: 5 * _TERM_COUNT]:
            if scores[index] and not set(terms[index].split()) <= set(" ".join(selected).split()):
                selected.append(terms[index])
        key_terms.append(selected[:_TERM_COUNT])
    return key_terms
