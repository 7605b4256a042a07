"""The worker handlers of `diagnosis`."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from routelings.classifier.trained import get_out_of_fold_classification
from routelings.datasets.cases import Case
from routelings.datasets.masking import fingerprint
from routelings.datasets.splits import flatten_groups, split_cases
from routelings.lab.experiments.evaluation.diagnosis import FindSuspectsJob, Predictions, PredictTfidfJob
from routelings.lab.training.suspects import SuspectLabel, find_suspects
from routelings.models.trained.model import read_classifier_file
from routelings.runner.events import EventHandler

MAX_CROSS_VALIDATED_ROWS = 2000  # with more training rows, one fold is precise enough and takes a fifth of the time


async def predict_tfidf(job: PredictTfidfJob, emit: EventHandler) -> Predictions:
    return await asyncio.to_thread(_predict_without_leakage, job.training_cases, job.texts)


def _predict_without_leakage(training_cases: Sequence[Case], texts: Sequence[str]) -> Predictions:
    from routelings.lab.training.baseline import cross_validate_baseline, predict_baseline  # slow to import

    keys = list(map(fingerprint, texts))
    training_keys = [fingerprint(case.text) for case in training_cases]
    predictions: dict[int, Sequence[str]] = {}
    if not set(keys).isdisjoint(training_keys):
        if len(training_cases) <= MAX_CROSS_VALIDATED_ROWS:
            out_of_fold = dict(zip(training_keys, cross_validate_baseline(training_cases), strict=True))
            predictions = {index: out_of_fold[key] for index, key in enumerate(keys) if key in out_of_fold}
        else:
            training_cases = flatten_groups(split_cases(training_cases, example_count=0, seed=0).tuning)
            training_keys = [fingerprint(case.text) for case in training_cases]
    fitted_keys = set(training_keys)
    if indices := [index for index, key in enumerate(keys) if key not in fitted_keys]:
        predictions.update(
            zip(indices, predict_baseline(training_cases, [texts[index] for index in indices]), strict=True)
        )
    return predictions


async def find_suspect_labels(job: FindSuspectsJob, emit: EventHandler) -> Sequence[SuspectLabel]:
    return await asyncio.to_thread(_find_suspects_among_training_rows, job)


def _find_suspects_among_training_rows(job: FindSuspectsJob) -> list[SuspectLabel]:
    artifact = read_classifier_file(job.classifier)
    classifications = {
        index: classification
        for index, case in enumerate(job.cases)
        if (classification := get_out_of_fold_classification(artifact, case.text))
    }
    indices = list(classifications)
    suspects = find_suspects([job.cases[index] for index in indices], list(classifications.values())) if indices else []
    return [replace(suspect, row_index=indices[suspect.row_index]) for suspect in suspects]
