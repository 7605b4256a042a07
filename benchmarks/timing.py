"""Timing helpers, the import-time baseline and a temporary workspace for the speed benchmarks."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from routelings.course.installer import install_course
from routelings.course.workspace import Workspace

from benchmarks.figures import Measurement

ROUTELINGS_COMMAND = [sys.executable, "-P", "-m", "routelings"]


def measure_median(measure: Callable[[], float], run_count: int = 5) -> float:
    """Return the median of `run_count` calls of `measure`, after one warm-up call."""
    measure()
    return statistics.median(measure() for _ in range(run_count))


def time_command(command: list[str], cwd: Path | None = None) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=cwd, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def time_baseline_import() -> float:
    return measure_median(lambda: time_command([sys.executable, "-c", "import pydantic_ai"]))


def compare_with_import(name: str, seconds: float, baseline_seconds: float, max_ratio: float) -> Measurement:
    ratio = seconds / baseline_seconds
    return Measurement(
        name, f"{seconds * 1000:,.0f} ms, {ratio:.2f} × import", f"≤ {max_ratio:g} ×", ratio <= max_ratio
    )


@contextmanager
def create_workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(Path(directory).resolve())
        install_course(workspace, print)
        yield workspace
