"""Time the course commands against `python -c "import pydantic_ai"` in the same run."""

import itertools
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil
from routelings.course.catalog import Challenge, find_challenge, load_challenges
from routelings.course.workspace import Workspace

from benchmarks.figures import Measurement, print_report
from benchmarks.timing import (
    ROUTELINGS_COMMAND,
    compare_with_import,
    create_workspace,
    measure_median,
    time_baseline_import,
    time_command,
)


def _time_first_route(workspace: Workspace) -> float:
    started = time.perf_counter()
    with subprocess.Popen(["make", "p2"], cwd=workspace.root, stdout=subprocess.PIPE, encoding="utf-8") as run:
        assert run.stdout
        next(line for line in run.stdout if line.lstrip().startswith("[route]"))
        seconds = time.perf_counter() - started
        run.stdout.read()
    return seconds


def _time_save_to_verdict(workspace: Workspace, challenge: Challenge) -> float:
    """Return the median seconds from save to verdict. Each save of p2 changes its prompt, to bypass the caches."""
    command = [*ROUTELINGS_COMMAND, "watch", challenge.id, "--json"]
    with subprocess.Popen(command, cwd=workspace.root, stdout=subprocess.PIPE) as watch:
        verdicts = watch.stdout
        saves = itertools.count()
        assert verdicts
        verdicts.readline()

        def time_save() -> float:
            time.sleep(0.2)
            number = next(saves)
            source = challenge.reference.replace("forecasts, rain", f"{number + 2}-day forecasts, rain")
            workspace.get_start_path(challenge).write_text(f"{source}# {number}\n", encoding="utf-8")
            started = time.perf_counter()
            assert json.loads(verdicts.readline())["passed"]
            return time.perf_counter() - started

        try:
            return measure_median(time_save, 9)
        finally:
            watch.kill()


def _measure_peak_memory(workspace: Workspace) -> int:
    """Return the peak resident bytes for an uncached query, which loads and runs the chat model."""
    query = f"Q=What should I pack for {os.getpid()} km of hiking in Norway?"
    peak = 0
    with psutil.Popen(["make", "p2", query], cwd=workspace.root, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(process.memory_info().rss for process in (run, *run.children(recursive=True))))
            time.sleep(0.02)
    return peak


def run_benchmark() -> Iterator[Measurement]:
    baseline_seconds = time_baseline_import()
    yield Measurement('`python -c "import pydantic_ai"`', f"{baseline_seconds * 1000:,.0f} ms")
    with create_workspace() as workspace:

        def time_in_workspace(command: list[str]) -> float:
            return measure_median(lambda: time_command(command, workspace.root))

        for arguments in (["--help"], ["list"], ["hint", "p2"]):
            yield compare_with_import(
                f"`routelings {' '.join(arguments)}`",
                time_in_workspace([*ROUTELINGS_COMMAND, *arguments]),
                baseline_seconds,
                0.3,
            )
        first_route = measure_median(lambda: _time_first_route(workspace))
        yield compare_with_import(
            "`make p2` on the starter, to the first `[route]` line", first_route, baseline_seconds, 1.5
        )
        verdicts = {challenge.id: _time_save_to_verdict(workspace, challenge) for challenge in load_challenges()}
        first_route = measure_median(lambda: _time_first_route(workspace))
        yield compare_with_import("`make p2` solved, to the first `[route]` line", first_route, baseline_seconds, 1.5)
        slowest = max(verdicts, key=lambda name: verdicts[name])
        yield compare_with_import(
            "`watch p2`, save to verdict", verdicts[find_challenge("p2").id], baseline_seconds, 0.25
        )
        yield compare_with_import(
            f"`watch`, the slowest challenge ({slowest})", verdicts[slowest], baseline_seconds, 0.25
        )
        yield compare_with_import("`make check`, all solved", time_in_workspace(["make", "check"]), baseline_seconds, 5)
        peak = _measure_peak_memory(workspace)
        yield Measurement("`make p2`, peak memory of all processes", f"{peak / 1e9:.2f} GB", "< 1.5 GB", peak < 1.5e9)


if __name__ == "__main__":
    print_report(run_benchmark())
