"""Compare the rows that `label` chooses with random rows on Banking77, and time an answer on 10,000 rows.

ROUTELINGS_BENCH_DATA holds banking77_train.csv (text,label; Casanueva et al., 2020; CC BY 4.0). Every fifth row is held
out. The data's own labels answer for the user, and `train`'s classifier is fitted to each selection.
"""

import os
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from random import Random
from statistics import mean, median
from types import SimpleNamespace

from routelings.classifier.trained import TrainedClassifier
from routelings.datasets.cases import Case, read_cases
from routelings.datasets.columns import ColumnSelection
from routelings.datasets.export import export_rows
from routelings.datasets.label_file import LabelFile
from routelings.lab.labeling.pool import LabelingContext, select_next_rows
from routelings.lab.labeling.session import LabelingSession
from routelings.lab.training.train import train_classifier
from routelings.models.matcher.encoder import embed_text
from routelings.models.settings import Settings
from routelings.runner.worker import WorkerClient

from benchmarks.figures import Measurement, print_report

CHOSEN_COUNT = 400
RANDOM_COUNT = 1000
BATCH_SIZE = 50
SEED_COUNT = 3
TIMED_ANSWER_COUNT = 60


def _measure_accuracy(training_cases: Sequence[Case], held_out_cases: Sequence[Case]) -> float:
    classifier = TrainedClassifier(train_classifier(training_cases).artifact, SimpleNamespace(encode_text=embed_text))
    results = classifier.classify_batch([case.text for case in held_out_cases])
    return mean(result.route in case.labels for result, case in zip(results, held_out_cases, strict=True))


def _write_unlabelled_file(path: Path, cases: Sequence[Case]) -> LabelFile:
    export_rows(path, ["text"], ([case.text] for case in cases))
    return LabelFile(path, ColumnSelection())


def _choose_cases(cases: Sequence[Case], context: LabelingContext) -> list[Case]:
    file = _write_unlabelled_file(context.root / "pool.csv", cases)
    chosen_cases = []
    while len(chosen_cases) < CHOSEN_COUNT:
        for key in select_next_rows(file, context, BATCH_SIZE):
            chosen_cases.append(cases[file.rows[key].index])
            file.write_labels(key, chosen_cases[-1].labels)
    return chosen_cases


def _time_answers(cases: Sequence[Case], context: LabelingContext) -> list[float]:
    session = LabelingSession(_write_unlabelled_file(context.root / "all.csv", cases), context)
    session.wait_for_ranking()
    durations = []
    for _ in range(TIMED_ANSWER_COUNT):
        started = time.perf_counter()
        session.label_row(cases[session.file.rows[session.current_row].index].labels)
        session.check_for_outside_edit()
        durations.append(time.perf_counter() - started)
    return durations


def run_benchmark(directory: Path) -> Iterable[Measurement]:
    cases = read_cases(directory / "banking77_train.csv").cases
    held_out_cases = cases[::5]
    pool = [case for index, case in enumerate(cases) if index % 5]
    with tempfile.TemporaryDirectory() as root, WorkerClient() as worker:
        context = LabelingContext(root=Path(root), settings=Settings(), run_job=worker.run_job)
        chosen_cases = _choose_cases(pool, context)
        durations = _time_answers(cases, context)
    random_accuracies = {
        row_count: mean(
            _measure_accuracy(Random(seed).sample(pool, row_count), held_out_cases) for seed in range(SEED_COUNT)
        )
        for row_count in (CHOSEN_COUNT, RANDOM_COUNT)
    }
    for row_count, accuracy in random_accuracies.items():
        yield Measurement(f"accuracy with {row_count:,} random labels", f"{accuracy:.1%}")
    accuracy = _measure_accuracy(chosen_cases, held_out_cases)
    is_met = accuracy >= random_accuracies[RANDOM_COUNT]
    yield Measurement(f"accuracy with {CHOSEN_COUNT} chosen labels", f"{accuracy:.1%}", "≥ 1,000 random", is_met)
    yield Measurement(
        f"from an answer to the next of {len(cases):,} rows",
        f"{median(durations) * 1000:.0f} ms, at most {max(durations) * 1000:.0f} ms",
    )


if __name__ == "__main__":
    if data_directory := os.environ.get("ROUTELINGS_BENCH_DATA"):
        print_report(run_benchmark(Path(data_directory)))
    else:
        print(f"Skipped: ROUTELINGS_BENCH_DATA is not set.\n\n{__doc__}")
