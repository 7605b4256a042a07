"""Time `git clone` to the first route and to the end of `make p2`, with empty package and model caches."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Measurement, print_report


def run_benchmark() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as directory:
        caches = {
            name: str(Path(directory, name)) for name in ("ROUTELINGS_CACHE_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR")
        }
        clone = Path(directory, "clone")
        started = time.perf_counter()
        subprocess.run(["git", "clone", "-q", Path(__file__).parents[1], clone], check=True)
        environment = os.environ | caches
        with subprocess.Popen(["make", "p2"], cwd=clone, env=environment, stdout=subprocess.PIPE) as run:
            assert run.stdout
            route_times = [time.perf_counter() - started for line in run.stdout if b"[route] weather" in line]
        total_seconds = time.perf_counter() - started
        assert run.returncode == 0
    yield Measurement("clone to the first routes", f"{route_times[0]:.0f} s")
    yield Measurement(
        "clone to the end of `make p2`, with the chat model's download and answers", f"{total_seconds:.0f} s"
    )


if __name__ == "__main__":
    print_report(run_benchmark())
