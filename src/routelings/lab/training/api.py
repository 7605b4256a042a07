"""`train_classifier` for router files: trains in memory, off the event loop."""

import threading
from collections.abc import Iterable, Sequence
from functools import lru_cache

from routelings.classifier.classification import Classification
from routelings.classifier.trained import TrainedClassifier
from routelings.datasets.cases import Case
from routelings.models.encoder_calls import run_encoder_call
from routelings.models.trained.loading import load_encoder

_training_lock = threading.Lock()  # concurrent calls with the same rows train once


class Classifier:
    """A classifier that `train_classifier` trained."""

    def __init__(self, classifier: TrainedClassifier, out_of_fold: Sequence[Classification]) -> None:
        self._classifier = classifier
        self.out_of_fold = tuple(out_of_fold)  # for each training row, from a model that was not fitted on it

    async def classify(self, text: str) -> Classification:
        return await run_encoder_call(lambda: self._classifier.classify(text))


async def train_classifier(rows: Iterable[tuple[str, str]]) -> Classifier:
    """Train on (text, label) `rows`. The process caches the latest results. Raises `TrainingDataError`."""
    cache_key = tuple((text, label) for text, label in rows)

    def train_with_lock() -> Classifier:
        with _training_lock:
            return _train_cached(cache_key)

    return await run_encoder_call(train_with_lock)


@lru_cache(maxsize=8)
def _train_cached(rows: tuple[tuple[str, str], ...]) -> Classifier:
    from routelings.lab.training import train  # scikit-learn is slow to import, and a check never trains

    result = train.train_classifier([Case(text=text, labels=(label,) if label else ()) for text, label in rows])
    classifier = TrainedClassifier(result.artifact, load_encoder(result.artifact.encoder_name))
    return Classifier(classifier, result.report.out_of_fold)
