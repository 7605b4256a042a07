"""Train a classifier: cross-validate, calibrate, select the threshold and build the artifact."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from routelings.classifier.artifact import ARRAY_SCHEMA, Artifact, Calibration, hash_row
from routelings.classifier.confidence import MULTI_LABEL_CUTOFF, calibrate_prediction
from routelings.classifier.features import Floats
from routelings.classifier.language import is_english_dataset
from routelings.classifier.trained import build_classification
from routelings.datasets.cases import Case
from routelings.lab.training.calibration import fit_calibration
from routelings.lab.training.cross_validation import CrossValidation, EncoderFit, find_correct_rows
from routelings.lab.training.embedding_cache import embed_texts
from routelings.lab.training.folds import Booleans, build_folds, build_targets
from routelings.lab.training.ngrams import NgramFeatures, build_ngram_features
from routelings.lab.training.options import (
    TrainingDataError,
    TrainingOptions,
    TrainingProgress,
    find_out_of_scope_label,
)
from routelings.lab.training.report import TrainingReport, compute_calibration_error, serialize_learning_curve
from routelings.lab.training.suspects import find_suspects
from routelings.lab.training.thresholds import compute_coverage_curve, select_threshold
from routelings.models.local.catalog import ENCODERS, ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

STORED_RANK_COUNT = 5

_DEFAULT_OPTIONS = TrainingOptions()


@dataclass(frozen=True, kw_only=True)
class TrainingResult:
    artifact: Artifact
    report: TrainingReport


def train_classifier(
    cases: Sequence[Case],
    options: TrainingOptions = _DEFAULT_OPTIONS,
    on_progress: Callable[[TrainingProgress], None] | None = None,
) -> TrainingResult:
    """Train on `cases`, each with a text and at least one label. `on_progress` is called on the calling thread."""
    labels, targets = build_targets(cases)
    _validate_inputs(cases, labels, options)
    folds = build_folds(cases)
    if len(folds.splits) < 2:
        raise TrainingDataError(f"All {len(cases):,} rows have the same text.", "Check the text column.")
    texts = [case.text for case in cases]
    features = build_ngram_features(texts, len(labels))

    def create_reporter(stage: str) -> Callable[[int, int], None]:
        return lambda done, total: on_progress(TrainingProgress(stage, done, total)) if on_progress else None

    fits = {}
    with configure_solvers(), _open_executor(1) as ngram_executor, _open_executor(2) as executor:
        validation = CrossValidation(features.matrix, targets, folds, ngram_executor)
        for name in _list_candidate_encoders(texts, options):
            vectors = embed_texts(texts, name, create_reporter("Embedding"))
            fits[name] = validation.fit_encoder(vectors, executor, create_reporter("Fitting"))
    encoder_name = min(fits, key=lambda name: fits[name].mix.log_loss)
    return _build_result(cases, labels, targets, features, validation, fits[encoder_name], encoder_name, options)


@contextmanager
def configure_solvers() -> Iterator[None]:
    """Use one BLAS thread, so that results do not depend on the core count, and accept early stopping."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")  # about labels with few rows
        yield


@contextmanager
def _open_executor(thread_count: int) -> Iterator[Executor]:
    executor = ThreadPoolExecutor(thread_count, thread_name_prefix="training")
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


def _validate_inputs(cases: Sequence[Case], labels: Sequence[str], options: TrainingOptions) -> None:
    for row_index, case in enumerate(cases):
        if not case.labels or not case.text.strip():
            raise TrainingDataError(f"The training row at index {row_index} has no text or no label.")
    if len(labels) < 2:
        raise TrainingDataError(
            f"Training needs at least 2 labels, and the rows have {len(labels)}.", "Add rows for another route."
        )
    if options.out_of_scope_label not in (None, *labels):
        raise TrainingDataError(f"No row has the out-of-scope label {options.out_of_scope_label!r}.")
    if options.encoder_name not in (None, *ENCODERS):
        raise TrainingDataError(f"There is no encoder {options.encoder_name!r}.", f"Use one of: {', '.join(ENCODERS)}.")


def _list_candidate_encoders(texts: Sequence[str], options: TrainingOptions) -> list[str]:
    if options.encoder_name:
        return [options.encoder_name]
    return [ENGLISH_ENCODER] if is_english_dataset(texts) else [MULTILINGUAL_ENCODER, ENGLISH_ENCODER]


def _build_result(
    cases: Sequence[Case],
    labels: tuple[str, ...],
    targets: Booleans,
    features: NgramFeatures,
    validation: CrossValidation,
    fit: EncoderFit,
    encoder_name: str,
    options: TrainingOptions,
) -> TrainingResult:
    out_of_scope_label = options.out_of_scope_label or find_out_of_scope_label(labels)
    out_of_scope_index = None if out_of_scope_label is None else labels.index(out_of_scope_label)
    calibration, probabilities, confidences = _calibrate_rows(targets, features, validation, fit, out_of_scope_index)
    is_correct = find_correct_rows(probabilities, targets, multi_label=validation.multi_label)
    target_precision, operating_point = select_threshold(confidences, is_correct, options.target_precision)

    rank_count = max(STORED_RANK_COUNT, int((probabilities > MULTI_LABEL_CUTOFF).sum(axis=1).max()))
    rankings = np.argsort(-probabilities, axis=1, kind="stable")[:, :rank_count]
    ranked_probabilities = np.take_along_axis(probabilities, rankings, axis=1).astype(np.float16)
    row_hashes, rows = np.unique(np.array([hash_row(case.text) for case in cases], np.uint64), return_index=True)
    arrays: dict[str, NDArray[Any]] = {
        **_build_model_arrays(features, fit),
        "row_hashes": row_hashes,
        "row_labels": rankings[rows],
        "row_probabilities": ranked_probabilities[rows],
        "row_confidences": confidences[rows],
    }
    accuracy = float(is_correct.mean())
    artifact = Artifact(
        labels=labels,
        multi_label=validation.multi_label,
        out_of_scope_label=out_of_scope_label,
        encoder_name=encoder_name,
        threshold=operating_point.threshold,
        prototype_weight=float(fit.mix.weights[-1]),
        unknown_idf=features.unknown_idf,
        calibration=calibration,
        arrays={name: arrays[name].astype(dtype) for name, (dtype, _) in ARRAY_SCHEMA.items()},
        metadata={
            "row_count": len(cases),
            "accuracy": accuracy,
            "target_precision": target_precision,
            "learning_curve": serialize_learning_curve(fit.learning_curve),
        },
    )
    out_of_fold = [
        build_classification(artifact, *row)
        for row in zip(rankings, ranked_probabilities, confidences.tolist(), strict=True)
    ]
    calibration_error = compute_calibration_error(list(zip(confidences.tolist(), is_correct.tolist(), strict=True)))
    report = TrainingReport(
        row_count=len(cases),
        encoder_name=encoder_name,
        accuracy=accuracy,
        calibration_error=calibration_error or 0.0,
        threshold=operating_point.threshold,
        target_precision=target_precision,
        precision=operating_point.accuracy,
        coverage=operating_point.coverage,
        coverage_curve=compute_coverage_curve(confidences, is_correct),
        learning_curve=fit.learning_curve,
        suspects=find_suspects(cases, out_of_fold),
        out_of_fold=out_of_fold,
    )
    return TrainingResult(artifact=artifact, report=report)


def _calibrate_rows(
    targets: Booleans,
    features: NgramFeatures,
    validation: CrossValidation,
    fit: EncoderFit,
    out_of_scope_index: int | None,
) -> tuple[Calibration, Floats, Floats]:
    """Return the calibration, and each row's out-of-fold probabilities and confidence under it."""
    multi_label = validation.multi_label
    rows = np.flatnonzero(validation.is_learnable)
    top_indices = fit.probabilities[rows].argmax(axis=1)
    calibration = fit_calibration(
        fit.probabilities[rows],
        fit.similarities[rows, top_indices],
        features.known_shares[rows],
        find_correct_rows(fit.probabilities[rows], targets[rows], multi_label=multi_label),
        multi_label=multi_label,
    )
    probabilities = np.empty_like(fit.probabilities)
    confidences = np.empty(len(targets), dtype=np.float32)
    for index, known_share in enumerate(features.known_shares.tolist()):
        probabilities[index], confidences[index] = calibrate_prediction(
            fit.probabilities[index],
            fit.similarities[index],
            known_share,
            calibration,
            multi_label=multi_label,
            out_of_scope_index=out_of_scope_index,
        )
    return calibration, probabilities, confidences


def _build_model_arrays(features: NgramFeatures, fit: EncoderFit) -> dict[str, NDArray[Any]]:
    """Multiply each estimator's weights by its weight in the mix, and quantize the n-gram weights to 8 bits."""
    svm_weight, naive_bayes_weight, embedding_weight, kernel_weight, rarity_weight, _ = fit.mix.weights
    ngram_weights = svm_weight * fit.svm.weights + naive_bayes_weight * fit.naive_bayes.weights
    scales = np.abs(ngram_weights).max(axis=0).clip(min=1e-9) / 127
    intercepts = svm_weight * fit.svm.intercepts + embedding_weight * fit.embedding_model.intercepts
    return {
        "vocabulary": features.vocabulary,
        "idf": features.idf,
        "ngram_weights": np.rint(ngram_weights / scales),
        "ngram_scales": scales,
        "embedding_weights": embedding_weight * fit.embedding_model.weights,
        "prototypes": fit.prototype_model.prototypes,
        "prototype_counts": fit.prototype_model.prototype_counts,
        "kernel_weights": kernel_weight * fit.prototype_model.kernel_weights,
        "intercepts": intercepts + rarity_weight * fit.rarities + fit.mix.intercept,
    }
