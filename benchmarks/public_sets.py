"""Compare `new` and `eval` on public datasets with semantic-router, using the same encoder and examples.

    python -m venv baseline && baseline/bin/pip install "semantic-router>=1,<2" "tokenizers<1" onnxruntime
    python -m benchmarks.public_sets DIRECTORY baseline/bin/python

DIRECTORY, or ROUTELINGS_BENCH_DATA, holds clinc150_train.csv, clinc150_val.csv and banking77_train.csv (text,label),
from CLINC150 (Larson et al., 2019; CC BY 3.0) and Banking77 (Casanueva et al., 2020; CC BY 4.0). The second argument,
or ROUTELINGS_BENCH_RIVAL, is semantic-router's Python. The matcher was tuned on CLINC150's training rows and on
Banking77's even rows. Examples come from those; the validation rows and the odd rows are scored.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any, NamedTuple

from routelings.datasets.cases import Case, read_cases
from routelings.datasets.export import export_cases
from routelings.datasets.masking import fingerprint
from routelings.models.local.store import ensure_encoder_files
from routelings.models.matcher.encoder import clear_embedding_cache
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt
from routelings.models.matcher.prompt_parser import parse_prompt
from routelings.models.matcher.scoring import LabelScorer
from routelings.models.matcher.single_label import choose_label

from benchmarks.figures import Measurement, print_report
from benchmarks.timing import ROUTELINGS_COMMAND

SEED_COUNT = 5
EXAMPLE_COUNT = 5
TRAVEL_INTENTS = {
    "weather": "weather",
    "booking": "book_flight book_hotel car_rental",
    "general": "travel_suggestion international_visa vaccines plug_type exchange_rate translate restaurant_suggestion "
    "timezone meal_suggestion travel_alert",
}
Examples = Mapping[str, Sequence[str]]


class RouterScore(NamedTuple):
    error: float
    queries_per_second: float


def _run_json_command(command: Sequence[object], directory: Path | None = None, stdin: str = "") -> Any:
    result = subprocess.run(list(map(str, command)), cwd=directory, input=stdin, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stderr}")
    return json.loads(result.stdout)


def _compute_score(labels: Sequence[str], seconds: float, cases: Sequence[Case]) -> RouterScore:
    error = mean(label not in case.labels for label, case in zip(labels, cases, strict=True))
    return RouterScore(error, len(cases) / seconds)


def _score_matcher(examples: Examples, cases: Sequence[Case]) -> RouterScore:
    entries = (ParsedLabel(label=label, examples=tuple(texts)) for label, texts in examples.items())
    scorer = LabelScorer(ParsedPrompt(labels=tuple(entries)))
    clear_embedding_cache()
    started = time.perf_counter()
    labels = [choose_label(scorer, case.text).labels[0] for case in cases]
    return _compute_score(labels, time.perf_counter() - started, cases)


def score_semantic_router(python: str, examples: Examples, cases: Sequence[Case]) -> RouterScore:
    encoder, tokenizer = map(str, ensure_encoder_files())
    job = {"encoder": encoder, "tokenizer": tokenizer, "examples": examples, "queries": [case.text for case in cases]}
    answer = _run_json_command(
        [python, "-P", Path(__file__).with_name("semantic_router_baseline.py")], stdin=json.dumps(job)
    )
    return _compute_score(answer["labels"], answer["seconds"], cases)


def _exclude_examples(cases: Sequence[Case], examples: Examples) -> list[Case]:
    example_fingerprints = {fingerprint(text) for texts in examples.values() for text in texts}
    return [case for case in cases if fingerprint(case.text) not in example_fingerprints]


def _run_new_and_eval(source: Sequence[Case], scored: Sequence[Case], seed: int) -> tuple[Examples, Any]:
    """Return the examples that `new` selected, and `eval`'s report."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        export_cases(directory / "source.csv", source)
        _run_json_command(
            [*ROUTELINGS_COMMAND, "new", "drawn", "--from", "source.csv", "--examples", "5", "--seed", seed, "--json"],
            directory,
        )
        routes = runpy.run_path(str(directory / "drawn.py"))["ROUTES"]
        examples = {label: list(route.examples) for label, route in routes.items()}
        export_cases(directory / "unseen.csv", _exclude_examples(scored, examples))
        return examples, _run_json_command(
            [*ROUTELINGS_COMMAND, "eval", "drawn.py", "unseen.csv", "--model", "builtin", "--json"], directory
        )


def _sample_examples(source: Sequence[Case], seed: int) -> Examples:
    examples: dict[str, list[str]] = {}
    for case in Random(seed).sample(source, len(source)):
        examples.setdefault(case.labels[0], []).append(case.text)
    return {label: texts[:EXAMPLE_COUNT] for label, texts in examples.items()}


def _compare_error_rates(
    name: str, matcher_errors: Iterable[float], baseline_errors: Iterable[float], max_ratio: float | None = None
) -> Measurement:
    error = mean(matcher_errors)
    baseline_error = mean(baseline_errors)
    value = f"{error:.1%}, {error / baseline_error:.2f} × semantic-router's {baseline_error:.1%}"
    return (
        Measurement(name, value)
        if max_ratio is None
        else Measurement(name, value, f"≤ {max_ratio} ×", error / baseline_error <= max_ratio)
    )


def _measure_dataset(
    name: str, source: Sequence[Case], scored: Sequence[Case], max_ratio: float, baseline_python: str
) -> Iterable[Measurement]:
    draws = [_run_new_and_eval(source, scored, seed) for seed in range(SEED_COUNT)]
    errors = [1 - result["accuracy"] for _, result in draws]
    calibration = mean(result["calibration_error"] for _, result in draws)
    yield Measurement(f"{name}: calibration error", f"{calibration:.3f}", "≤ 0.05", calibration <= 0.05)
    title = f"{name}: error through new and eval, {EXAMPLE_COUNT} examples a route, mean of {SEED_COUNT} draws"
    if not baseline_python:
        yield Measurement(title, f"{mean(errors):.1%}; for semantic-router's, set ROUTELINGS_BENCH_RIVAL")
        return
    baseline_errors = (
        score_semantic_router(baseline_python, examples, _exclude_examples(scored, examples)).error
        for examples, _ in draws
    )
    yield _compare_error_rates(title, errors, baseline_errors, max_ratio)

    matcher_scores = []
    baseline_scores = []
    for seed in range(SEED_COUNT):
        examples = _sample_examples(source, seed)
        cases = _exclude_examples(scored, examples)
        matcher_scores.append(_score_matcher(examples, cases))
        baseline_scores.append(score_semantic_router(baseline_python, examples, cases))
    title = f"{name}: error of the matcher alone, with random examples"
    yield _compare_error_rates(
        title, (score.error for score in matcher_scores), (score.error for score in baseline_scores)
    )
    speed, baseline_speed = (
        mean(score.queries_per_second for score in scores) for scores in (matcher_scores, baseline_scores)
    )
    value = f"{speed:,.0f}, {speed / baseline_speed:.2f} × semantic-router's {baseline_speed:,.0f}"
    yield Measurement(f"{name}: queries/s of the matcher alone", value, "≥ 1.5 ×", speed / baseline_speed >= 1.5)


def _measure_travel_prompts(cases: Sequence[Case]) -> Measurement:
    """Score p2's held-out prompts on CLINC150's travel queries, macro-averaged over the routes."""
    prompts = tomllib.loads((Path(__file__).parent / "data/held_out/prompts.toml").read_text(encoding="utf-8"))[
        "prompt"
    ]
    scorers = [
        LabelScorer(parse_prompt(prompt["text"], list(TRAVEL_INTENTS)))
        for prompt in prompts
        if prompt["kind"] == "sensible"
    ]
    texts = {
        route: [case.text for case in cases if case.labels[0] in intents.split()]
        for route, intents in TRAVEL_INTENTS.items()
    }
    accuracy = mean(
        mean(choose_label(scorer, text).labels == [route] for text in texts[route])
        for scorer in scorers
        for route in texts
    )
    count = sum(map(len, texts.values()))
    return Measurement(
        f"CLINC150: mean accuracy of p2's {len(scorers)} sensible prompts on {count} travel queries", f"{accuracy:.1%}"
    )


def run_benchmark(directory: str | None = None, baseline_python: str | None = None) -> Iterable[Measurement]:
    baseline_python = baseline_python or os.environ.get("ROUTELINGS_BENCH_RIVAL", "")
    if not (directory := directory or os.environ.get("ROUTELINGS_BENCH_DATA")):
        yield Measurement("CLINC150 and Banking77", "not measured: set ROUTELINGS_BENCH_DATA")
        return
    clinc, validation, banking = (
        read_cases(Path(directory, f"{name}.csv")).cases
        for name in ("clinc150_train", "clinc150_val", "banking77_train")
    )
    yield _measure_travel_prompts(validation)
    yield from _measure_dataset("CLINC150", clinc, validation, 0.5, baseline_python)
    yield from _measure_dataset("Banking77", banking[0::2], banking[1::2], 0.7, baseline_python)


if __name__ == "__main__":
    print_report(run_benchmark(*sys.argv[1:3]))
