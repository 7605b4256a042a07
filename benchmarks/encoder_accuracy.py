"""Measure the matcher on other languages and on builtin:large, with model-labelled data from benchmarks/data/held_out.

    python -m benchmarks.encoder_accuracy

It downloads the multilingual and large encoders.
"""

import csv
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic_ai import Agent
from routelings.classifier.language import is_english
from routelings.course.prompt_check import load_labelled_cases
from routelings.course.prompt_quality import LabelledCases
from routelings.models.registry import build_model
from routelings.models.specs import BUILTIN, BUILTIN_LARGE

from benchmarks.figures import Measurement, print_report
from benchmarks.matcher_accuracy import load_reference, run_cases

DIRECTORY = Path(__file__).parent / "data" / "held_out"


def _score_cases(agent: Agent[Any, Any], spec: str, cases: LabelledCases) -> list[bool]:
    with agent.override(model=build_model(spec)):
        return [output.category == label for output, label in run_cases(agent, cases)]


def _build_travel_agents() -> list[Agent[Any, Any]]:
    output_type = load_reference("agent.py")["Triage"]
    prompts = tomllib.loads((DIRECTORY / "prompts.toml").read_text(encoding="utf-8"))["prompt"]
    return [
        Agent(build_model(BUILTIN), output_type=output_type, instructions=prompt["text"])
        for prompt in prompts
        if prompt["kind"] == "sensible"
    ]


def _measure_languages() -> Iterator[Measurement]:
    with (DIRECTORY / "languages.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    languages = list(rows[0])[2:]
    agents_by_domain = {"travel": _build_travel_agents(), "desk": [load_reference("desk.py")["triage"]]}

    def compute_accuracy(language: str) -> float:
        return fmean(
            fmean(
                _score_cases(agent, BUILTIN, [(row[language], row["label"])])[0]
                for agent in agents_by_domain[row["domain"]]
            )
            for row in rows
        )

    english_accuracy = compute_accuracy("en")
    accuracies = {language: compute_accuracy(language) for language in languages if language != "en"}
    mean_accuracy = fmean(accuracies.values())
    yield Measurement(f"English prompts, {len(rows)} English queries", f"{english_accuracy:.1%}")
    yield Measurement(
        f"the same queries in {len(accuracies)} other languages",
        f"{mean_accuracy:.1%} ({', '.join(f'{language} {value:.0%}' for language, value in accuracies.items())})",
        "within 10 points",
        mean_accuracy >= english_accuracy - 0.1,
    )
    detected = [not is_english(row[language]) for row in rows for language in accuracies]
    yield Measurement("translations detected as not English", f"{sum(detected)} of {len(detected)}")


def _measure_large_encoder() -> Measurement:
    cases = load_labelled_cases(DIRECTORY / "travel.csv")
    accuracies = [fmean(_score_cases(agent, BUILTIN_LARGE, cases)) for agent in _build_travel_agents()]
    return Measurement(
        f"p2 on builtin:large: mean accuracy of {len(accuracies)} sensible prompts on {len(cases)} queries",
        f"{fmean(accuracies):.1%} (lowest {min(accuracies):.1%})",
        "≥ 96%, none under 85%",
        fmean(accuracies) >= 0.96 and min(accuracies) >= 0.85,
    )


def run_benchmark() -> Iterable[Measurement]:
    return [*_measure_languages(), _measure_large_encoder()]


if __name__ == "__main__":
    print_report(run_benchmark())
