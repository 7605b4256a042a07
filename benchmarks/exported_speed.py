"""Time an exported package's `classify` against its encoder alone, and against semantic-router on that encoder.

ROUTELINGS_BENCH_DATA and ROUTELINGS_BENCH_RIVAL are as for `public_sets`. Both routers get all of CLINC150's training
rows and classify validation rows, one at a time on one thread.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from itertools import batched
from pathlib import Path
from statistics import mean

from routelings.classifier.artifact import serialize_artifact
from routelings.classifier.encoder import SentenceEncoder
from routelings.datasets.cases import Case, read_cases
from routelings.lab.deployment.job import ClassifierFiles
from routelings.lab.deployment.package import write_package
from routelings.lab.training.train import train_classifier
from routelings.models.local.store import ensure_encoder_files
from threadpoolctl import threadpool_limits

from benchmarks.figures import Measurement, print_report
from benchmarks.public_sets import score_semantic_router

QUERY_STRIDE = 3


def _export_package(cases: Sequence[Case], directory: Path) -> None:
    artifact = train_classifier(cases).artifact
    artifact_path = directory / "desk.classifier"
    artifact_path.write_bytes(serialize_artifact(artifact))
    encoder_path, tokenizer_path = ensure_encoder_files(artifact.encoder_name)
    files = ClassifierFiles(
        labels=artifact.labels,
        threshold=artifact.threshold,
        encoder_name=artifact.encoder_name,
        encoder_path=encoder_path,
        tokenizer_path=tokenizer_path,
    )
    write_package("benchmark_desk", directory, artifact_path, files, artifact.threshold)


def _time_functions(functions: Sequence[Callable[[str], object]], cases: Sequence[Case]) -> list[float]:
    """Alternate the functions every 50 texts, so that a change in the machine's load affects all of them."""
    seconds = [0.0] * len(functions)
    for batch in batched(cases, 50, strict=False):
        for index, function in enumerate(functions):
            started = time.perf_counter()
            for case in batch:
                function(case.text)
            seconds[index] += time.perf_counter() - started
    return seconds


def run_benchmark(data_directory: Path, rival_python: str | None) -> Iterable[Measurement]:
    training_cases = read_cases(data_directory / "clinc150_train.csv").cases
    cases = read_cases(data_directory / "clinc150_val.csv").cases[::QUERY_STRIDE]
    with tempfile.TemporaryDirectory() as directory:
        _export_package(training_cases, Path(directory))
        sys.path.insert(0, directory)
        package = import_module("benchmark_desk")
    encoder = SentenceEncoder(*ensure_encoder_files())
    with threadpool_limits(1):
        classify_seconds, encoder_seconds = _time_functions([package.classify, encoder.encode_text], cases)
    accuracy = mean(package.classify(case.text).route in case.labels for case in cases)
    rate = len(cases) / classify_seconds
    yield Measurement("exported `classify`", f"{rate:,.0f} queries/s, {accuracy:.1%} correct")
    ratio = classify_seconds / encoder_seconds
    yield Measurement("its time against the encoder alone", f"{ratio:.2f}x", "1.3x or less", ratio <= 1.3)
    if rival_python:
        examples: dict[str, list[str]] = {}
        for case in training_cases:
            examples.setdefault(case.labels[0], []).append(case.text)
        rival = score_semantic_router(rival_python, examples, cases)
        yield Measurement(
            "semantic-router", f"{rival.queries_per_second:,.0f} queries/s, {1 - rival.error:.1%} correct"
        )
        speedup = rate / rival.queries_per_second
        yield Measurement("queries/s against semantic-router", f"{speedup:.1f}x", "2x or more", speedup >= 2)


if __name__ == "__main__":
    if directory_name := os.environ.get("ROUTELINGS_BENCH_DATA"):
        print_report(run_benchmark(Path(directory_name), os.environ.get("ROUTELINGS_BENCH_RIVAL")))
    else:
        print(f"Skipped: ROUTELINGS_BENCH_DATA is not set.\n\n{__doc__}")
