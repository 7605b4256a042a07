"""`watch`, and process cleanup after a signal."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter

pytestmark = pytest.mark.slow

P2 = find_challenge("p2")


@contextmanager
def start_command(workspace, *arguments):
    command = [sys.executable, "-m", "routelings", *arguments]
    with subprocess.Popen(command, cwd=workspace.root, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_watch_detects_atomic_and_in_place_saves(workspace):
    path = workspace.get_start_path(P2)
    marker = workspace.root / "looping"
    with start_command(workspace, "watch", "p2", "--json") as watch:

        def read_verdict():
            return json.loads(watch.stdout.readline())

        assert not read_verdict()["passed"]

        path.with_suffix(".new").write_text(P2.reference)
        path.with_suffix(".new").replace(path)
        assert read_verdict()["passed"]

        # The same size and mtime, as on a mount with coarse timestamps.
        before = path.stat()
        path.with_suffix(".new").write_text(P2.reference.replace("[route] {", "[rxute] {"))
        os.utime(path.with_suffix(".new"), ns=(before.st_atime_ns, before.st_mtime_ns))
        path.with_suffix(".new").replace(path)
        assert not read_verdict()["passed"]

        path.write_text(f"{build_starter(P2)}\nopen({str(marker)!r}, 'w').close()\nwhile True: pass", encoding="utf-8")
        assert wait_until(marker.exists)
        path.write_text(P2.reference)
        assert read_verdict()["passed"]


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_process_outlives_an_interrupted_run(workspace, name):
    (workspace.root / "busy.py").write_text(
        "import subprocess, sys\nasync def handle(query):\n"
        " subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(120)'])\n while True: pass"
    )
    with start_command(workspace, "run", "busy.py", "-q", "go") as run:
        assert wait_until(lambda: len(psutil.Process(run.pid).children(recursive=True)) == 2)
        descendants = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(getattr(signal, name))
        assert run.wait() == (130 if name == "SIGINT" else -getattr(signal, name))
    assert wait_until(lambda: all(map(has_exited, descendants)))
