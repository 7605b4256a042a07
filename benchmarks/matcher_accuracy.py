"""Measure the matcher's accuracy on p2's prompts and the course's references, with model-labelled data.

    python -m benchmarks.matcher_accuracy [tuning]

The default split is benchmarks/data/held_out/, which is never used for tuning.
"""

import asyncio
import json
import runpy
import sys
import time
import tomllib
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, median
from typing import Any

from pydantic_ai import Agent, InstructionPart, ToolDefinition
from pydantic_ai.models import ModelRequestParameters
from routelings.course.prompt_check import load_labelled_cases
from routelings.course.prompt_quality import LabelledCases, PromptVerdict, evaluate_prompt
from routelings.models.current import override_models
from routelings.models.settings import Settings

from benchmarks.figures import Measurement, print_report

ROOT = Path(__file__).parents[1]


def load_reference(name: str) -> dict[str, Any]:
    sys.path.insert(0, str(ROOT / "finish"))
    try:
        return runpy.run_path(str(ROOT / "finish" / name))
    finally:
        del sys.path[0]


def _summarize_outcomes(name: str, outcomes: Iterable[bool], min_rate: float | None = None) -> Measurement:
    outcomes = list(outcomes)
    value = f"{mean(outcomes):.1%} of {len(outcomes):,}"
    return (
        Measurement(name, value)
        if min_rate is None
        else Measurement(name, value, f"≥ {min_rate:.0%}", mean(outcomes) >= min_rate)
    )


def run_cases(agent: Agent[Any, Any], cases: LabelledCases) -> list[tuple[Any, str]]:
    async def collect_outputs() -> list[tuple[Any, str]]:
        return [((await agent.run(text)).output, label) for text, label in cases]

    return asyncio.run(collect_outputs())


def _measure_prompts(directory: Path) -> Iterable[Measurement]:
    reference = load_reference("agent.py")
    output = ToolDefinition(name="final_result", parameters_json_schema=reference["Triage"].model_json_schema())
    travel = load_labelled_cases(directory / "travel.csv")
    checked = load_labelled_cases(ROOT / "challenges/p02-routing/cases.csv")[:48]  # the basic cases

    def evaluate_instructions(text: str, cases: LabelledCases) -> PromptVerdict:
        parts = [InstructionPart(text)]
        return evaluate_prompt([], ModelRequestParameters(output_tools=[output], instruction_parts=parts), cases)

    prompts = tomllib.loads((directory / "prompts.toml").read_text(encoding="utf-8"))["prompt"]
    sensible = [prompt["text"] for prompt in prompts if prompt["kind"] == "sensible"]
    poor = [prompt["text"] for prompt in prompts if prompt["kind"] != "sensible"]
    yield _summarize_outcomes(
        "p2: poor prompts that fail TODO 1", (not evaluate_instructions(text, checked).passed for text in poor), 1
    )
    passed = []
    seconds = []
    for text in sensible:
        started = time.thread_time()
        passed.append(evaluate_instructions(text, checked).passed)
        seconds.append(time.thread_time() - started)
    yield _summarize_outcomes("p2: sensible prompts that pass TODO 1", passed, 1)
    yield Measurement("p2: judging a new prompt, median CPU time", f"{median(seconds) * 1000:.0f} ms")
    accuracies = [evaluate_instructions(text, travel).accuracy for text in sensible]
    yield Measurement(
        f"p2: mean accuracy of {len(sensible)} sensible prompts on {len(travel)} queries",
        f"{mean(accuracies):.1%} (lowest {min(accuracies):.1%})",
        "≥ 93%",
        mean(accuracies) >= 0.93,
    )
    routed = run_cases(reference["triage"], travel)
    yield _summarize_outcomes("p2: the reference's accuracy", (verdict.category == label for verdict, label in routed))


def _measure_desk(directory: Path) -> Iterable[Measurement]:
    desk = load_reference("desk.py")["triage"]
    fan_out = load_reference("fan_out.py")["triage"]
    for kind, min_rate in (("tidy", 0.9), ("messy", 0.8)):
        cases = load_labelled_cases(directory / f"desk_{kind}.csv")
        routed = run_cases(desk, cases)
        yield _summarize_outcomes(
            f"p4: {kind} tickets routed correctly", (output.category == label for output, label in routed), min_rate
        )
        routed = run_cases(fan_out, cases)
        yield _summarize_outcomes(
            f"p3: {kind} plain tickets with one label", (len(output.categories) == 1 for output, _ in routed), 0.75
        )
    routed = run_cases(fan_out, load_labelled_cases(directory / "desk_multi.csv"))
    both = (set(label.split(",")) <= set(output.categories) for output, label in routed)
    yield _summarize_outcomes("p3: two-topic tickets that get both labels", both)


def _measure_conversations(directory: Path) -> Measurement:
    classify = load_reference("follow_up.py")["classify"]

    async def score_follow_up_turns() -> list[bool]:
        outcomes = []
        for line in (directory / "conversations.jsonl").read_text(encoding="utf-8").splitlines():
            history: list[tuple[str, str, str]] = []
            for turn in json.loads(line)["turns"]:
                route = (await classify(turn["text"], history)).category
                if history:
                    outcomes.append(route == turn["label"])
                history.append((turn["text"], route, ""))  # the predicted route, so that misroutes propagate
        return outcomes

    return _summarize_outcomes(
        "p11: turns after the first routed correctly", asyncio.run(score_follow_up_turns()), 0.75
    )


def run_benchmark(split: str = "held_out") -> Iterable[Measurement]:
    directory = Path(__file__).parent / "data" / split
    with override_models(Settings(model="builtin", small_model="builtin:small")):
        return [*_measure_prompts(directory), *_measure_desk(directory), _measure_conversations(directory)]


if __name__ == "__main__":
    print_report(run_benchmark(*sys.argv[1:2]))
