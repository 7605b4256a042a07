"""The time and memory of training on CLINC150's rows with nothing cached, and the overhead of inference.

ROUTELINGS_BENCH_DATA is a directory with clinc150_train.csv.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from unittest.mock import patch

from routelings.classifier.artifact import serialize_artifact
from routelings.datasets.cases import Case, read_cases
from routelings.models.local.catalog import ENGLISH_ENCODER
from routelings.models.trained.loading import load_encoder

from benchmarks.figures import Measurement, print_report

ROW_COUNT = 10_000
QUERY_COUNT = 2_000


def _train_uncached(cases: Sequence[Case], artifact_path: Path) -> float:
    """Return the process's peak memory in GB."""
    from routelings.lab.training import embedding_cache
    from routelings.lab.training.train import train_classifier

    with patch.object(embedding_cache, "get_cache_path", return_value=artifact_path.with_suffix(".sqlite")):
        artifact_path.write_bytes(serialize_artifact(train_classifier(cases).artifact))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def _time_training(cases: Sequence[Case], artifact_path: Path) -> tuple[float, float]:
    """Return the seconds and the peak GB of a new process, imports included."""
    started = time.perf_counter()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        gigabytes = executor.submit(_train_uncached, cases, artifact_path).result()
    return time.perf_counter() - started, gigabytes


def run_benchmark() -> Iterable[Measurement]:
    if not (data_directory := os.environ.get("ROUTELINGS_BENCH_DATA")):
        yield Measurement("training", "not measured: set ROUTELINGS_BENCH_DATA")
        return
    cases = Random(0).sample(read_cases(Path(data_directory, "clinc150_train.csv")).cases, ROW_COUNT + QUERY_COUNT)
    encoder = load_encoder(ENGLISH_ENCODER)
    started = time.perf_counter()
    encoder.encode_texts([case.text for case in cases[:ROW_COUNT]])
    embedding_seconds = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as directory:
        small_seconds, _ = _time_training(cases[: ROW_COUNT // 10], Path(directory, "small.classifier"))
        seconds, gigabytes = _time_training(cases[:ROW_COUNT], Path(directory, "large.classifier"))
        from routelings.models.trained.model import open_classifier  # excluded from the timed imports

        classifier = open_classifier(Path(directory, "large.classifier"))

    title = f"training on {ROW_COUNT:,} rows of 150 routes"
    ratio = seconds / embedding_seconds
    yield Measurement(title, f"{seconds:.1f} s, {ratio:.2f} × the time to embed them", "≤ 2 ×", ratio <= 2)
    yield Measurement(f"{title}: peak memory", f"{gigabytes:.2f} GB", "≤ 1.5 GB", gigabytes <= 1.5)
    ratio = seconds / small_seconds
    yield Measurement(f"{title}, against {ROW_COUNT // 10:,}", f"{ratio:.1f} ×", "≤ 11 ×", ratio <= 11)

    durations = {encoder.encode_text: 0.0, classifier.classify: 0.0}
    for offset in range(ROW_COUNT, len(cases), 100):  # alternate, so that a change of load affects both
        for function in durations:
            started = time.perf_counter()
            for case in cases[offset : offset + 100]:
                function(case.text)
            durations[function] += time.perf_counter() - started
    encoder_seconds, classifier_seconds = durations.values()
    ratio = classifier_seconds / encoder_seconds
    value = f"{1000 * classifier_seconds / QUERY_COUNT:.2f} ms, {ratio:.2f} × the encoder alone"
    yield Measurement("`classify`, with top words", value, "≤ 1.3 ×", ratio <= 1.3)


if __name__ == "__main__":
    print_report(run_benchmark())
