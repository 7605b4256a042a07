"""Measure the matcher on typos, noise and long text, and its calibration on prompts without examples.

    python -m benchmarks.ticket_robustness [tuning]

With ROUTELINGS_BENCH_DATA (see public_sets.py), it also measures prompts made of the intent names of public datasets.
The default split is never used for tuning; `tuning` uses benchmarks/data/tuning and the public training rows.
"""

import os
import re
import runpy
import sys
import tomllib
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import mean
from string import ascii_lowercase, digits

import numpy as np
from routelings.classifier.email_cleanup import extract_message_body
from routelings.course.prompt_check import load_labelled_cases
from routelings.course.prompt_quality import LabelledCases
from routelings.models.matcher.parsed_prompt import ParsedLabel, ParsedPrompt
from routelings.models.matcher.prompt_parser import parse_prompt
from routelings.models.matcher.scoring import LabelScorer
from routelings.models.matcher.single_label import choose_label

from benchmarks.figures import Measurement, print_report

ROOT = Path(__file__).parents[1]
MAX_PUBLIC_CASES = 600
LONG_TEXT_WORDS = 3000
# name: (tuning file, reported file). Banking77's even rows are for tuning, and its odd rows are reported.
PUBLIC_FILES = {
    "CLINC150": ("clinc150_train", "clinc150_val"),
    "Banking77": ("banking77_train", "banking77_train"),
    "HINT3": ("hint3_sofmattress_train", "hint3_sofmattress_test"),
    "xSID": ("xsid_en_train", "xsid_en_test"),
}
Task = tuple[Sequence[LabelScorer], LabelledCases]


def add_typo(text: str, random: Random) -> str:
    """Apply one transposition, deletion, insertion or substitution to one of the three longest words of `text`."""
    words = sorted(re.finditer(r"[A-Za-z]{3,}", text), key=lambda match: -len(match[0]))[:3]
    if not words:
        return text
    word = random.choice(words)
    index = random.randrange(word.start() + 1, word.end() - 1)
    first, second = text[index : index + 2]
    letter = random.choice(ascii_lowercase)
    replacement = random.choice([second + first, second, first + letter + second, letter + second])
    return text[:index] + replacement + text[index + 2 :]


def generate_noise(random: Random) -> str:
    alphabet = random.choice(["?!.*-#", digits, "😀👍🙏🔥🎉", "asdfghjkl", ascii_lowercase, ascii_lowercase + digits])
    return " ".join("".join(random.choices(alphabet, k=random.randint(2, 8))) for _ in range(random.randint(1, 3)))


def _route_task(scorers: Sequence[LabelScorer], cases: LabelledCases) -> list[tuple[float, bool]]:
    """Return (confidence, is_correct) for each scorer and case."""
    choices = ((choose_label(scorer, text), label) for scorer in scorers for text, label in cases)
    return [(choice.confidence, choice.labels == [label]) for choice, label in choices]


def _compute_calibration_error(outcomes: Sequence[tuple[float, bool]]) -> float:
    """Return the expected calibration error over ten bins of equal width."""
    confidences, is_correct = np.array(outcomes).T
    bins = np.minimum((confidences * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidences - is_correct)).sum() / len(outcomes))


def _measure_task(name: str, task: Task, random: Random) -> Iterable[Measurement]:
    scorers, cases = task
    outcomes = _route_task(scorers, cases)
    clean = mean(is_correct for _, is_correct in outcomes)
    misspelled_cases = [(add_typo(text, random), label) for text, label in cases]
    misspelled = mean(is_correct for _, is_correct in _route_task(scorers, misspelled_cases))
    value = f"{misspelled:.1%} (clean {clean:.1%}) of {len(cases)}"
    yield Measurement(f"{name}: accuracy with one typo", value, "within 5 points", clean - misspelled <= 0.05)
    error = _compute_calibration_error(outcomes)
    yield Measurement(f"{name}: calibration error", f"{error:.3f}", "≤ 0.08", error <= 0.08)


def _measure_noise(scorers: Sequence[LabelScorer], random: Random) -> Measurement:
    texts = [generate_noise(random) for _ in range(200)]
    choices = [choose_label(scorer, text) for scorer in scorers for text in texts]
    rate = mean(choice.labels == ["general"] or choice.confidence < 0.5 for choice in choices)
    name = f"noise to the catch-all or under 50% confidence, {len(scorers)} prompts"
    return Measurement(name, f"{rate:.1%} of {len(texts)}", "≥ 95%", rate >= 0.95)


def _measure_long_text(
    scorer: LabelScorer, cases: LabelledCases, background_name: str, background: Iterable[str]
) -> Measurement:
    """Insert each short ticket into the middle of the `background` texts, repeated."""
    half = " ".join(islice(cycle(" ".join(background).split()), LONG_TEXT_WORDS // 2))
    requests = [(" ".join(text.split()), label) for text, label in cases if label != "general" and len(text) < 200]
    requests = Random(0).sample(requests, min(len(requests), 40))
    alone = mean(is_correct for _, is_correct in _route_task([scorer], requests))
    long_cases = [(f"{half}. {text} {half}", label) for text, label in requests]
    inside = mean(is_correct for _, is_correct in _route_task([scorer], long_cases))
    name = f"a ticket in the middle of {LONG_TEXT_WORDS:,} words of {background_name}"
    return Measurement(name, f"{inside:.1%} (alone {alone:.1%}) of {len(requests)}")


def _load_public_task(path: Path, split: str) -> Task:
    """Describe each intent by its name. HINT3's out-of-scope label is the catch-all."""
    cases = load_labelled_cases(path)
    if path.stem == "banking77_train":
        cases = cases[0::2] if split == "tuning" else cases[1::2]
    entries = [
        ParsedLabel(label=label, catch_all=True)
        if label == "NO_NODES_DETECTED"
        else ParsedLabel(label=label, phrases=(re.sub(r"[_/]|(?<=[a-z])(?=[A-Z])", " ", label).lower(),))
        for label in sorted({label for _, label in cases})
    ]
    return [LabelScorer(ParsedPrompt(labels=tuple(entries)))], Random(0).sample(
        cases, min(len(cases), MAX_PUBLIC_CASES)
    )


def run_benchmark(split: str = "held_out") -> Iterable[Measurement]:
    directory = ROOT / "benchmarks/data" / split
    random = Random(split)
    worlds = runpy.run_path(str(ROOT / "finish/worlds.py"))
    routes = worlds["DESK_ROUTES"]
    desk, desk_with_examples = (
        LabelScorer(parse_prompt(worlds["describe"](routes, examples), list(routes)))
        for examples in ({}, worlds["DESK_EXAMPLES"])
    )
    prompts = tomllib.loads((directory / "prompts.toml").read_text(encoding="utf-8"))["prompt"]
    travel = [
        LabelScorer(parse_prompt(prompt["text"], list(worlds["TRIP_ROUTES"])))
        for prompt in prompts
        if prompt["kind"] == "sensible"
    ]
    tickets = [case for kind in ("tidy", "messy") for case in load_labelled_cases(directory / f"desk_{kind}.csv")]
    tasks: dict[str, Task] = {
        "p2's sensible prompts": (travel, load_labelled_cases(directory / "travel.csv")),
        "desk, descriptions only": ([desk], tickets),
        "desk, with examples": ([desk_with_examples], tickets),
    }
    if public_directory := os.environ.get("ROUTELINGS_BENCH_DATA"):
        for name, (tuning_file, reported_file) in PUBLIC_FILES.items():
            path = Path(public_directory, f"{tuning_file if split == 'tuning' else reported_file}.csv")
            tasks[f"{name}, intent names only"] = _load_public_task(path, split)
    for name, task in tasks.items():
        yield from _measure_task(name, task, random)
    yield _measure_noise([desk, desk_with_examples, travel[0]], random)
    unrelated = (text for text, label in load_labelled_cases(directory / "travel.csv") if label != "booking")
    yield _measure_long_text(desk_with_examples, tickets, "unrelated questions", unrelated)
    related = (extract_message_body(text) for text, label in tickets if label == "general")
    yield _measure_long_text(desk_with_examples, tickets, "other tickets to the same desk", related)


if __name__ == "__main__":
    print_report(run_benchmark(*sys.argv[1:2]))
