"""The text of each mode's first screen at two sizes. After an intended change, run `make snapshots`."""

import difflib
import re
from pathlib import Path

import pytest

from tests.support.terminal import F3, F4, WORKER_TIMEOUT_SECONDS

SNAPSHOT_DIRECTORY = Path(__file__).with_name("snapshots")
# Times vary between runs, and the quantized encoder's scores between CPUs. Each placeholder keeps its match's width.
VARIABLE_TEXT_PATTERNS = {
    "HH:MM:SS": r"\d\d:\d\d:\d\d",
    "<time>": r"(?<=│ )[\d.,]+ m?s  +",
    "<probability>": r"[━╸·]{5,} +\d+%",
    "#.##": r"(?<=\()\d\.\d\d(?=\))",
}


def get_snapshot_text(terminal):
    text = terminal.get_text()
    for placeholder, pattern in VARIABLE_TEXT_PATTERNS.items():
        text = re.sub(pattern, lambda match, placeholder=placeholder: placeholder.ljust(len(match[0])), text)
    return text


@pytest.fixture
def assert_snapshot(request):
    def assert_matches(terminal, name):
        __tracebackhide__ = True
        path = SNAPSHOT_DIRECTORY / f"{name}.txt"
        if request.config.getoption("--update-snapshots"):
            terminal.wait_for_stable_screen()
            path.write_text(get_snapshot_text(terminal), encoding="utf-8")
        expected = path.read_text(encoding="utf-8")
        if not terminal.poll_until(lambda: get_snapshot_text(terminal) == expected):
            actual = get_snapshot_text(terminal)
            diff = difflib.unified_diff(expected.splitlines(), actual.splitlines(), path.name, "screen", lineterm="")
            pytest.fail("\n".join(["The screen differs. If that is intended, run `make snapshots`.", *diff]))

    return assert_matches


@pytest.mark.parametrize("size", ["80x24", "120x36"])
def test_screens_match_their_snapshots(start_app, assert_snapshot, size):
    terminal = start_app("app", "p2", size=tuple(map(int, size.split("x"))))
    terminal.wait_for_text("0 of 4", "✗ TODO 1", "checked", timeout=WORKER_TIMEOUT_SECONDS)
    assert_snapshot(terminal, f"learn-{size}")

    terminal.send_keys(F3)
    terminal.wait_for_text("Charged twice", "── billing", timeout=WORKER_TIMEOUT_SECONDS)
    terminal.send_keys("I was charged twice")
    terminal.wait_for_text("I was charged twice", "━▶ billing")
    assert_snapshot(terminal, f"play-{size}")

    terminal.send_keys(F4)
    terminal.wait_for_text("How often is your router right")
    assert_snapshot(terminal, f"lab-{size}")
