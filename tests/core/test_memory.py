"""Memory exhaustion gives one error message and no traceback, in the front end and in the worker."""

import json
import subprocess
import sys

import pytest
from routelings.runner.jobs import JobFailedError

from tests.support.routers import run_router

LIMITED_COMMAND = """
import resource, sys
from pathlib import Path
import routelings.cli.log
from routelings.cli.main import main
page_count = int(Path("/proc/self/statm").read_text().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (page_count * resource.getpagesize() + 60 * 2**20, resource.RLIM_INFINITY))
def execute_statement(args, session):
    exec(sys.argv[1])
routelings.cli.log.main = execute_statement
sys.exit(main(["log", "--json"]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")
@pytest.mark.parametrize("statement", ["rows = [str(n) for n in range(10**9)]", "raise ImportError('failed to map')"])
def test_front_end_reports_memory_exhaustion(tmp_path, statement):
    command = [sys.executable, "-c", LIMITED_COMMAND, statement]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert "ran out of memory" in json.loads(result.stdout)["error"]
    assert "Traceback" not in result.stderr


def test_memory_error_in_the_worker_is_reported(run_cli, workspace):
    (workspace.root / "router.py").write_text("async def handle(query):\n    return bytearray(2**60)\n")
    result = run_cli("run", "router.py", "-q", "one")
    assert result.returncode == 2
    assert "ran out of memory" in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr


def test_memory_error_in_the_worker_is_not_scored(run_cli, workspace):
    (workspace.root / "router.py").write_text("async def handle(query):\n    return bytearray(2**60)\n")
    (workspace.root / "cases.csv").write_text("text,label\none,a\n")
    result = run_cli("eval", "router.py", "cases.csv", "--json")
    assert result.returncode == 2
    assert "ran out of memory" in json.loads(result.stdout)["error"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
def test_killed_worker_is_attributed_to_memory(worker, workspace):
    router = workspace.root / "router.py"
    router.write_text("import signal\nasync def handle(query):\n    signal.raise_signal(signal.SIGKILL)\n")
    with pytest.raises(JobFailedError) as raised:
        run_router(worker, workspace, router, "one")
    assert "ran out of memory" in raised.value.problem.fix
