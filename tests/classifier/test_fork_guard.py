import subprocess
import sys

import pytest

SCRIPT = """
import os, threading, time
from routelings.classifier.fork_guard import ForkGuard

guard = ForkGuard()
native_lock = threading.Lock()
has_entered = threading.Event()

def infer():
    while True:
        with guard, native_lock:
            has_entered.set()
            time.sleep(0.02)

for _ in range(2):
    threading.Thread(target=infer, daemon=True).start()
for _ in range(3):
    has_entered.clear()
    assert has_entered.wait(30)
    if (pid := os.fork()) == 0:
        with guard:
            os._exit(native_lock.locked())
    assert os.waitpid(pid, 0)[1] == 0
"""


@pytest.mark.slow
def test_a_child_process_never_inherits_a_held_lock():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
