"""Spawn the worker process, and kill it with its descendants."""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def spawn_worker_process() -> subprocess.Popen[bytes]:
    # In a new process group, only the front end receives Ctrl+C, and one signal kills every descendant.
    # thread_inherit_context: a thread that a router starts keeps its case, its settings and its network policy.
    return subprocess.Popen(
        [sys.executable, "-P", "-X", "utf8", "-X", "thread_inherit_context=1", "-m", "routelings.runner.bootstrap"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=sys.platform != "win32",
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def kill_process_tree(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
