"""Measure the playground in a pseudo-terminal: first frame, key to preview, and prompt edit to re-routing."""

import statistics
import sys
import time
from collections.abc import Iterable, Iterator

from routelings.course.workspace import Workspace
from routelings.models.local.store import ensure_chat_model_file, ensure_encoder_files

from benchmarks.app_speed import BARE_APP, START_COUNT
from benchmarks.app_terminal import PseudoTerminal
from benchmarks.figures import Measurement, print_report
from benchmarks.timing import ROUTELINGS_COMMAND, create_workspace

PLAY = [*ROUTELINGS_COMMAND, "play"]
CLEAR = "\x01\x7f"
PROMPT = "\x1b[18~"


def _encode_paste(text: str) -> str:
    return f"\x1b[200~{text}\x1b[201~"


def _summarize_latencies(times: list[float]) -> tuple[str, float]:
    p95_seconds = statistics.quantiles(times, n=20)[-1]
    return f"median {statistics.median(times) * 1000:.0f} ms, 95% within {p95_seconds * 1000:.0f} ms", p95_seconds


def _measure_first_frame(workspace: Workspace) -> Measurement:
    bare = []
    play = []
    for _ in range(START_COUNT):
        with PseudoTerminal([sys.executable, "-c", BARE_APP], workspace.root) as terminal:
            bare.append(terminal.wait_for_output("a bare app"))
        with PseudoTerminal(PLAY, workspace.root) as terminal:
            play.append(terminal.wait_for_output("Charged twice"))
    ratio = statistics.median(play) / statistics.median(bare)
    value = f"{statistics.median(play) * 1000:.0f} ms, {ratio:.2f}× a bare Textual app"
    return Measurement("play: first frame", value, "≤ 1.5×", ratio <= 1.5)


def _measure_interactions(terminal: PseudoTerminal) -> Iterator[Measurement]:
    terminal.wait_for_output("highlighted")
    terminal.drain_output(6)  # until the second worker has started
    times = []
    for number in range(30):
        terminal.send_keys(_encode_paste(f"I was charged {number} times"))
        times.append(terminal.wait_for_output("▶"))
        terminal.send_keys(CLEAR)
        terminal.drain_output(0.3)
    yield Measurement("play: a new ticket to its route on screen", _summarize_latencies(times)[0])

    times = []
    while len(times) < 100:
        terminal.send_keys(f"Why was invoice {time.time_ns()} so high?\r")  # none is cached
        terminal.wait_for_output("▍")
        for _ in range(5):
            letter = chr(0x400 + len(times))  # a character that is not on the screen yet
            terminal.send_keys(letter)
            times.append(terminal.wait_for_output(letter))
            terminal.drain_output(0.1)
        terminal.send_keys(CLEAR)
        terminal.drain_output(0.1)
    value, p95_seconds = _summarize_latencies(times)
    yield Measurement("play: a key to its echo while the chat model writes", value, "≤ 50 ms", p95_seconds <= 0.05)

    terminal.drain_output(5)
    terminal.send_keys(PROMPT)
    terminal.drain_output(1)
    terminal.send_keys("\x01" + _encode_paste("- billing: gardens\n- technical: why an invoice is so high"))
    seconds = terminal.wait_for_output("20 of 20 changed")
    yield Measurement("play: a new prompt to 20 tickets re-routed", f"{seconds * 1000:.0f} ms")


def run_benchmark() -> Iterable[Measurement]:
    ensure_encoder_files()
    ensure_chat_model_file("builtin")
    with create_workspace() as workspace:
        yield _measure_first_frame(workspace)
        with PseudoTerminal(PLAY, workspace.root) as terminal:
            yield from _measure_interactions(terminal)


if __name__ == "__main__":
    print_report(run_benchmark())
