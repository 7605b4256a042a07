"""The reference that a trained classifier has to beat: TF-IDF of words and characters, and logistic regression."""

from collections.abc import Sequence

import numpy as np
from routelings.classifier.features import MAX_CHARACTERS
from routelings.datasets.cases import Case
from routelings.lab.training.folds import build_folds, build_targets, is_multi_label
from routelings.lab.training.train import configure_solvers
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union

_MAX_WEIGHT_COUNT = 1_500_000  # n-grams times labels, for each vectorizer; bounds the solver's time and memory


def predict_baseline(training_cases: Sequence[Case], texts: Sequence[str]) -> list[tuple[str, ...]]:
    """Fit on `training_cases`, and return the labels of each text."""
    labels, targets = build_targets(training_cases)
    if len(labels) < 2 or not texts:
        return [labels] * len(texts)
    options = {"sublinear_tf": True, "max_features": _MAX_WEIGHT_COUNT // len(labels), "dtype": np.float32}
    vectorizer = make_union(
        TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+|\S", **options),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **options),
    )
    estimator = LogisticRegression(alpha=0.05, solver="newton-cg")
    with configure_solvers():
        training_matrix = vectorizer.fit_transform([case.text[:MAX_CHARACTERS] for case in training_cases])
        matrix = vectorizer.transform([text[:MAX_CHARACTERS] for text in texts])
        if not is_multi_label(targets):
            return [
                (labels[index],) for index in estimator.fit(training_matrix, targets.argmax(axis=1)).predict(matrix)
            ]
        probabilities = OneVsRestClassifier(estimator).fit(training_matrix, targets).predict_proba(matrix)
    return [tuple(labels[index] for index in np.flatnonzero((row > 0.5) | (row == row.max()))) for row in probabilities]


def cross_validate_baseline(cases: Sequence[Case]) -> list[tuple[str, ...]]:
    """Return the out-of-fold labels of each case, with the folds of the trained classifier."""
    predictions: dict[int, tuple[str, ...]] = {}
    for train, test in build_folds(cases).splits:
        labels = predict_baseline([cases[index] for index in train], [cases[index].text for index in test])
        predictions.update(zip(test.tolist(), labels, strict=True))
    return [predictions[index] for index in range(len(cases))]
