"""Fit the estimators on each split and on all rows, and mix their out-of-fold scores."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import numpy as np
from routelings.classifier.confidence import MULTI_LABEL_CUTOFF
from routelings.classifier.features import Floats
from routelings.classifier.scoring import compute_probabilities
from routelings.lab.training.calibration import Mix, fit_mix
from routelings.lab.training.estimators import (
    LinearModel,
    PrototypeModel,
    fit_embedding_model,
    fit_naive_bayes,
    fit_prototype_model,
    fit_svm,
)
from routelings.lab.training.folds import Booleans, Folds, Split, is_multi_label
from routelings.lab.training.report import LearningPoint
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

# The order of a stack of scores: SVM, naive Bayes, logistic regression, kernel, label rarity, prototype similarity.
_PRIOR_WEIGHTS = (1.8, 0.06, 0.6, 1.5, 0.3, 7.0)
# The SVM's C and 1 / alpha. The first is the default, which another replaces only if it reduces the log loss clearly.
_NGRAM_INVERSE_PENALTIES = (0.5, 0.1, 2.0)
_EMBEDDING_INVERSE_PENALTIES = (20.0, 3.0)
_REQUIRED_LOSS_RATIO = 0.97
_LEARNING_FRACTIONS = (0.25, 0.5)
_LEARNING_TEST_ROW_COUNT = 1_000  # the learning curve uses as many folds as it takes to test this many rows


@dataclass(frozen=True, kw_only=True)
class EncoderFit:
    """The estimators for one encoder, fitted on all rows, and their out-of-fold results."""

    svm: LinearModel
    naive_bayes: LinearModel
    embedding_model: LinearModel
    prototype_model: PrototypeModel
    rarities: Floats  # for each label; offsets the bias towards frequent labels that the estimators share
    mix: Mix
    probabilities: Floats
    similarities: Floats
    learning_curve: list[LearningPoint]


class CrossValidation:
    """Fits the n-gram models on `ngram_executor`, which must have one thread, while the caller embeds the rows."""

    def __init__(self, matrix: csr_array, targets: Booleans, folds: Folds, ngram_executor: Executor) -> None:
        self.multi_label = is_multi_label(targets)
        self.is_learnable = _find_learnable_rows(targets, folds.splits)
        self._targets = targets
        self._folds = folds.splits
        self._selection_splits = folds.sample_selection_splits(targets)
        self._curve_fold_count = min(len(self._folds), -(-_LEARNING_TEST_ROW_COUNT // len(self._folds[0].test)))
        curve_splits = [
            folds.subsample_split(split, fraction)
            for fraction in _LEARNING_FRACTIONS
            for split in self._folds[: self._curve_fold_count]
        ]
        if not all(len(split.train) for split in curve_splits):
            curve_splits = []
        self._splits = [*self._folds, *curve_splits]

        penalty = ngram_executor.submit(self._select_penalty, fit_svm, matrix, _NGRAM_INVERSE_PENALTIES)

        def fit_models(matrix: csr_array, targets: Booleans) -> tuple[LinearModel, LinearModel]:
            return fit_svm(matrix, targets, penalty.result()), fit_naive_bayes(matrix, targets)

        def score_split(split: Split) -> list[Floats]:
            models = fit_models(matrix[split.train], targets[split.train])
            return [model.compute_scores(matrix[split.test]) for model in models]

        self._ngram_scores = [ngram_executor.submit(score_split, split) for split in self._splits]
        self._ngram_models = ngram_executor.submit(fit_models, matrix, targets)

    def fit_encoder(self, vectors: Floats, executor: Executor, on_progress: Callable[[int, int], None]) -> EncoderFit:
        targets = self._targets
        step_count = 2 * len(self._splits) + 2
        on_progress(0, step_count)
        penalty = self._select_penalty(fit_embedding_model, vectors, _EMBEDDING_INVERSE_PENALTIES)

        def fit_models(rows: Any) -> tuple[LinearModel, PrototypeModel]:
            with threadpool_limits(1, user_api="openmp"):  # OpenMP's limit applies to the calling thread only
                return (
                    fit_embedding_model(vectors[rows], targets[rows], penalty),
                    fit_prototype_model(vectors[rows], targets[rows]),
                )

        def score_split(split: Split) -> list[Floats]:
            embedding_model, prototype_model = fit_models(split.train)
            test_vectors = vectors[split.test]
            return [embedding_model.compute_scores(test_vectors), *prototype_model.compute_scores(test_vectors)]

        final_models = executor.submit(fit_models, slice(None))
        vector_scores = [executor.submit(score_split, split) for split in self._splits]
        futures: list[Future[Any]] = [final_models, *vector_scores, *self._ngram_scores, self._ngram_models]
        for done_count, future in enumerate(futures, start=1):
            future.result()
            on_progress(done_count, step_count)

        rarities = -np.log(targets.mean(axis=0), dtype=np.float32)

        def stack_scores(index: int) -> Floats:
            *other_scores, similarities = [*self._ngram_scores[index].result(), *vector_scores[index].result()]
            return np.stack([*other_scores, np.broadcast_to(rarities, similarities.shape), similarities])

        scores = np.empty((len(_PRIOR_WEIGHTS), *targets.shape), dtype=np.float32)
        for index, split in enumerate(self._folds):
            scores[:, split.test] = stack_scores(index)
        rows = self.is_learnable
        mix = fit_mix(scores[:, rows], targets[rows], _PRIOR_WEIGHTS, multi_label=self.multi_label)

        def predict_split(index: int) -> Floats:
            return compute_probabilities(mix.combine_scores(stack_scores(index)), multi_label=self.multi_label)

        embedding_model, prototype_model = final_models.result()
        svm, naive_bayes = self._ngram_models.result()
        return EncoderFit(
            svm=svm,
            naive_bayes=naive_bayes,
            embedding_model=embedding_model,
            prototype_model=prototype_model,
            rarities=rarities,
            mix=mix,
            probabilities=compute_probabilities(mix.combine_scores(scores), multi_label=self.multi_label),
            similarities=scores[-1].copy(),
            learning_curve=self._compute_learning_curve(predict_split),
        )

    def _select_penalty(
        self, fit: Callable[..., LinearModel], features: Any, inverse_penalties: Sequence[float]
    ) -> float:
        splits = self._selection_splits
        if not splits:
            return inverse_penalties[0]
        test_rows = np.concatenate([split.test for split in splits])
        is_learnable = _find_learnable_rows(self._targets, splits)[test_rows]
        targets = self._targets[:, self._targets[test_rows].any(axis=0)]
        losses = []
        for inverse_penalty in inverse_penalties:
            scores = np.concatenate(
                [
                    fit(features[train], targets[train], inverse_penalty).compute_scores(features[test])
                    for train, test in splits
                ]
            )
            prior_weights = [3 / max(float(scores.std()), 1e-3)]  # so that the scores' scale does not affect the loss
            expected = targets[test_rows[is_learnable]]
            mix = fit_mix(scores[None, is_learnable], expected, prior_weights, multi_label=self.multi_label)
            losses.append(mix.log_loss)
        losses[0] *= _REQUIRED_LOSS_RATIO
        return inverse_penalties[int(np.argmin(losses))]

    def _compute_learning_curve(self, predict_split: Callable[[int], Floats]) -> list[LearningPoint]:
        """Every point is measured on the same test rows."""
        points = {}
        for start in (*range(len(self._folds), len(self._splits), self._curve_fold_count), 0):
            indices = range(start, start + self._curve_fold_count)
            probabilities = np.concatenate([predict_split(index) for index in indices])
            targets = self._targets[np.concatenate([self._splits[index].test for index in indices])]
            row_count = round(sum(len(self._splits[index].train) for index in indices) / len(indices))
            is_correct = find_correct_rows(probabilities, targets, multi_label=self.multi_label)
            points[row_count] = LearningPoint(row_count, float(is_correct.mean()))
        return list(points.values())


def find_correct_rows(probabilities: Floats, targets: Booleans, *, multi_label: bool) -> Booleans:
    """A multi-label prediction is correct only if it has exactly the expected labels."""
    predicted = probabilities > MULTI_LABEL_CUTOFF if multi_label else np.zeros_like(targets)
    predicted[np.arange(len(targets)), probabilities.argmax(axis=1)] = True
    return np.asarray((predicted == targets).all(axis=1))


def _find_learnable_rows(targets: Booleans, splits: Sequence[Split]) -> Booleans:
    """Mark the test rows whose labels all occur in their split's training rows."""
    is_learnable = np.zeros(len(targets), dtype=np.bool_)
    for train, test in splits:
        is_learnable[test] = ~targets[test][:, ~targets[train].any(axis=0)].any(axis=1)
    return is_learnable
