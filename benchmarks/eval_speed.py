"""Time `eval` per case against a bare `Agent.run`, and its growth with the case count.

    python -m benchmarks.eval_speed

The routers and cases are synthetic. Times are the CPU time of the front end plus the worker.
"""

import asyncio
import itertools
import os
import random
import statistics
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil
from pydantic import create_model
from pydantic_ai import Agent, ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from routelings.course.workspace import Workspace
from routelings.datasets.export import export_rows
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.evaluation.plan import EvalOptions
from routelings.lab.experiments.evaluation.run import run_eval
from routelings.models.settings import Settings
from routelings.runner.worker import WorkerClient

from benchmarks.figures import Measurement, print_report
from benchmarks.timing import ROUTELINGS_COMMAND, create_workspace

ROUND_COUNT = 3
CASE_COUNT = 1_000
NOUNS = "card invoice flight hotel password parcel printer alarm recipe salary playlist meeting tyre garden visa"
VERBS = "cancel renew find change repair order share report compare explain"
OPENINGS = ("Please", "Could you", "I need to", "How do I", "Help me", "Is it possible to")
ENDINGS = ("today", "before Monday", "for my sister", "as soon as you can", "from abroad")


def _list_routes(route_count: int) -> list[tuple[str, str]]:
    return list(itertools.product(VERBS.split(), NOUNS.split()))[:route_count]


def _write_cases(path: Path, route_count: int, case_count: int) -> Path:
    """Write synthetic cases to `path`. A random number in each text prevents cache hits."""
    generator = random.Random(path.name)
    rows = [
        (
            f"{generator.choice(OPENINGS)} {verb} my {noun} "
            f"no. {generator.randrange(10**5)} {generator.choice(ENDINGS)}",
            f"{verb}_{noun}",
        )
        for verb, noun in itertools.islice(itertools.cycle(_list_routes(route_count)), case_count)
    ]
    export_rows(path, ("text", "label"), rows)
    return path


def _write_router(workspace: Workspace, route_count: int) -> Path:
    data = _write_cases(workspace.root / f"examples{route_count}.csv", route_count, 10 * route_count)
    command = [*ROUTELINGS_COMMAND, "new", f"router{route_count}", "--from", str(data), "--examples", "5"]
    subprocess.run(command, cwd=workspace.root, capture_output=True, check=True)
    return workspace.root / f"router{route_count}.py"


async def _time_bare_agent(route_count: int) -> float:
    labels = tuple(f"{verb}_{noun}" for verb, noun in _list_routes(route_count))

    async def choose_first_label(messages, info):
        return ModelResponse(parts=[ToolCallPart(info.output_tools[0].name, {"reasoning": "", "route": labels[0]})])

    output = create_model("Triage", reasoning=str, route=Literal[labels])
    agent = Agent(FunctionModel(choose_first_label), output_type=output, instructions="Pick the single best route.")
    await agent.run("once, to warm up")
    started = time.process_time()
    for index in range(CASE_COUNT):
        await agent.run(f"query {index}")
    return (time.process_time() - started) / CASE_COUNT


def _get_cpu_seconds(process: psutil.Process) -> float:
    return sum(sum(member.cpu_times()[:2]) for member in (process, *process.children(recursive=True)))


def _compare_with_bare_agent(workspace: Workspace, router: Path, route_count: int) -> Measurement:
    """Time a complete eval, from reading the file to the report, excluding the worker's start-up."""
    eval_times = []
    bare_times = []
    with WorkerClient() as worker:
        context = ExperimentContext(worker=worker, workspace=workspace, settings=Settings(), on_notice=print)
        for index in range(ROUND_COUNT + 1):
            data = _write_cases(workspace.root / f"cases{route_count}-{index}.csv", route_count, CASE_COUNT)
            started = _get_cpu_seconds(psutil.Process())
            result = run_eval(context, EvalOptions(target=workspace.resolve_target(str(router)), data=data))
            assert not result.scores.errors
            eval_times.append((_get_cpu_seconds(psutil.Process()) - started) / len(result.plan.job.tasks))
            bare_times.append(asyncio.run(_time_bare_agent(route_count)))
    case_seconds = statistics.median(eval_times[1:])
    baseline_seconds = statistics.median(bare_times[1:])
    ratio = case_seconds / baseline_seconds
    value = f"{case_seconds * 1000:.1f} ms, {ratio:.2f} × a bare `Agent.run` ({baseline_seconds * 1000:.1f} ms)"
    return Measurement(f"`eval`, a case, {route_count} routes", value, "≤ 2 ×", ratio <= 2)


def _measure_eval_command(workspace: Workspace, router: Path, case_count: int) -> tuple[float, float]:
    """Return the CPU seconds and peak megabytes of one `routelings eval` process tree."""
    data = _write_cases(workspace.root / f"growth{case_count}.csv", 150, case_count)
    seconds = 0.0
    peak_megabytes = 0.0
    with psutil.Popen(
        [*ROUTELINGS_COMMAND, "eval", router, data],
        cwd=workspace.root,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                seconds = max(seconds, _get_cpu_seconds(command))
                peak_megabytes = max(
                    peak_megabytes, sum(member.memory_info().rss for member in (command, *command.children())) / 1e6
                )
            time.sleep(0.05)
    assert command.returncode == 0
    return seconds, peak_megabytes


def run_benchmark() -> Iterable[Measurement]:
    os.environ |= {"PYDANTIC_AI_NO_BANNER": "1", "PYDANTIC_AI_NO_VERSION_CHECK": "1", "ROUTELINGS_MODEL": "builtin"}
    with create_workspace() as workspace:
        for route_count in (3, 150):
            router = _write_router(workspace, route_count)
            yield _compare_with_bare_agent(workspace, router, route_count)
        few, many = (_measure_eval_command(workspace, router, case_count) for case_count in (1_000, 10_000))
        for name, unit, small, large in zip(("time", "peak memory"), ("s", "MB"), few, many, strict=True):
            value = f"{small:.0f} {unit}, then {large:.0f} {unit}: {large / small:.1f} ×"
            yield Measurement(f"`eval`, {name} for 1,000 and 10,000 cases", value, "≤ 10 ×", large / small <= 10)


if __name__ == "__main__":
    print_report(run_benchmark())
