"""The keys of `watch`, in a pseudo-terminal."""

import signal
import sys

import pytest
from routelings.course.catalog import find_challenge

from tests.support.terminal import WORKER_TIMEOUT_SECONDS, EmulatedTerminal, encode_ctrl

pytestmark = pytest.mark.slow

LEGEND = "h hint · r run · n next · l list · q quit"
P2 = find_challenge("p2")
ECHO_ROUTER = "QUERIES = []\nasync def handle(query):\n return query\n"


def start_watch(workspace):
    return EmulatedTerminal([sys.executable, "-m", "routelings", "watch", "p2"], workspace.root, 80, 24)


def wait_for_exit_code(terminal):
    terminal.wait_until(lambda: terminal.get_exit_code() is not None, "the exit")
    return terminal.get_exit_code()


def test_keys_show_hint_list_run_and_next_challenge(workspace):
    with start_watch(workspace) as terminal:
        terminal.wait_for_text("p2 checklist: 0 of 4", LEGEND, timeout=WORKER_TIMEOUT_SECONDS)
        terminal.send_keys("xh")
        terminal.wait_for_text("nudge", LEGEND)
        terminal.send_keys("H")
        terminal.wait_for_text("the API", LEGEND)
        terminal.send_keys("l")
        terminal.wait_for_text("start/desk.py", "solved, as of", "l checklist")
        terminal.send_keys("l")
        terminal.wait_for_text("p2 checklist: 0 of 4", LEGEND)

        workspace.get_start_path(P2).write_text(ECHO_ROUTER)
        terminal.send_keys("r")
        terminal.wait_for_output("has no QUERIES")

        workspace.get_start_path(P2).write_text(P2.reference, encoding="utf-8")
        terminal.wait_for_text("p2 is solved", LEGEND, timeout=WORKER_TIMEOUT_SECONDS)
        terminal.send_keys("r")
        terminal.wait_for_text("the same answer", "p2 is solved", LEGEND, timeout=WORKER_TIMEOUT_SECONDS)

        p3 = find_challenge("p3")
        terminal.send_keys("n")
        terminal.wait_for_text("p3 checklist: 0 of", f"start/{p3.file}.", LEGEND, timeout=WORKER_TIMEOUT_SECONDS)
        workspace.get_start_path(p3).write_text("def handle(:\n")
        terminal.wait_for_text("fix the error above", LEGEND)

        terminal.send_keys("q")
        assert wait_for_exit_code(terminal) == 0
        assert terminal.is_canonical_mode()


@pytest.mark.parametrize(
    ("key_or_signal", "expected_exit_code"),
    [("q", 0), (encode_ctrl("d"), 0), (signal.SIGINT, 130), (signal.SIGTERM, 143)],
)
def test_exit_during_a_check_restores_the_terminal(workspace, key_or_signal, expected_exit_code):
    workspace.get_start_path(P2).write_text("import time\ntime.sleep(60)\n")
    with start_watch(workspace) as terminal:
        terminal.wait_for_output("\x1b[?25l")  # the live area of the first check hides the cursor
        assert not terminal.is_canonical_mode()
        if isinstance(key_or_signal, str):
            terminal.send_keys(key_or_signal)
        else:
            terminal.process.send_signal(key_or_signal)
        assert wait_for_exit_code(terminal) == expected_exit_code
        assert terminal.is_canonical_mode()
        assert "checklist" not in terminal.get_text()
