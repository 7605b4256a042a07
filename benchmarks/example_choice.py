"""Compare the matcher's accuracy with the examples that `new` selects and with random examples.

    python -m benchmarks.example_choice DIRECTORY

DIRECTORY, or ROUTELINGS_BENCH_DATA, holds clinc150_train.csv, clinc150_val.csv and banking77_train.csv (text,label).
The selection was tuned on CLINC150's training rows and on Banking77's even rows, so neither is scored here.
"""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mean

import numpy as np
from routelings.classifier.encoder import Vectors
from routelings.datasets.cases import Case, read_cases
from routelings.datasets.splits import split_cases
from routelings.lab.scaffold.example_selection import select_examples
from routelings.lab.scaffold.examples import format_example
from routelings.models.matcher.encoder import embed_text
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt
from routelings.models.matcher.scoring import LabelScorer

from benchmarks.figures import Measurement, print_report

SEED_COUNT = 5
EXAMPLE_COUNT = 5


def _compute_accuracy(examples: Mapping[str, Sequence[str]], scored: Sequence[tuple[Vectors, str]]) -> float:
    entries = (
        ParsedLabel(label=label, examples=tuple(map(format_example, texts))) for label, texts in examples.items()
    )
    scorer = LabelScorer(ParsedPrompt(labels=tuple(entries)))
    return mean(scorer.labels[int(np.argmax(scorer.compute_similarities(vector)))] == label for vector, label in scored)


def _compare_selection_methods(name: str, source: Sequence[Case], held_out: Sequence[Case]) -> Measurement:
    scored = [(embed_text(case.text), case.labels[0]) for case in held_out]
    chosen = []
    random = []
    for seed in range(SEED_COUNT):
        split = split_cases(source, example_count=EXAMPLE_COUNT, seed=seed)
        # Candidates are in random order.
        pools = {label: [group[0].text for group in pool] for label, pool in split.candidates.items()}
        picked = {
            label: [texts[index] for index in select_examples(texts, EXAMPLE_COUNT)] for label, texts in pools.items()
        }
        chosen.append(_compute_accuracy(picked, scored))
        random.append(_compute_accuracy({label: texts[:EXAMPLE_COUNT] for label, texts in pools.items()}, scored))
    value = f"{mean(chosen):.1%} against {mean(random):.1%}"
    return Measurement(
        f"{name}: accuracy with chosen and with random examples", value, "better", mean(chosen) > mean(random)
    )


def run_benchmark(directory: str | None = None) -> Iterable[Measurement]:
    if not (directory := directory or os.environ.get("ROUTELINGS_BENCH_DATA")):
        yield Measurement("chosen against random examples", "not measured: set ROUTELINGS_BENCH_DATA")
        return
    clinc, validation, banking = (
        read_cases(Path(directory, f"{name}.csv")).cases
        for name in ("clinc150_train", "clinc150_val", "banking77_train")
    )
    yield _compare_selection_methods("CLINC150", clinc, validation)
    yield _compare_selection_methods("Banking77", banking[0::2], banking[1::2])


if __name__ == "__main__":
    print_report(run_benchmark(*sys.argv[1:2]))
