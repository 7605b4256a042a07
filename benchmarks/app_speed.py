"""Measure the app in a pseudo-terminal: first frame, save to verdict, key latency, 500 saves, and exit."""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil
from routelings.core.files import write_atomically
from routelings.course.catalog import find_challenge
from routelings.course.installer import install_course
from routelings.course.starters import build_starter
from routelings.course.workspace import Workspace
from routelings.models.local.store import ensure_chat_model_file, ensure_encoder_files

from benchmarks.app_terminal import PseudoTerminal
from benchmarks.figures import Measurement, print_report
from benchmarks.timing import ROUTELINGS_COMMAND

BARE_APP = """
from textual.app import App
from textual.widgets import Footer, Static

class Bare(App):
    def compose(self):
        yield Static("a bare app")
        yield Footer()

Bare().run()
"""
P2 = find_challenge("p2")
SAVE = "\x13"
RUN = "\x12"
NEXT_TODO = "\x14"
QUIT = "\x11"
START_COUNT = 9
SAVE_COUNT = 500
KEY_COUNT = 100


def _format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


def measure_first_frames(root: Path) -> Iterator[Measurement]:
    """Yield median start times. The commands are interleaved, so that system load affects them equally."""
    fresh = Workspace(root / "fresh")
    in_progress = Workspace(root / "begun")
    for workspace in fresh, in_progress:
        install_course(workspace, print)
    write_atomically(in_progress.get_start_path(P2), build_starter(P2, solved_todos={1}))
    starts = {
        "bare": ([sys.executable, "-c", BARE_APP], root, "a bare app"),
        "the welcome": (ROUTELINGS_COMMAND, fresh.root, "build your first router"),
        "a challenge, with its code": ([*ROUTELINGS_COMMAND, "app", "p2"], in_progress.root, "specialists"),
    }
    times: dict[str, list[float]] = {name: [] for name in starts}
    for _ in range(START_COUNT):
        for name, (command, directory, expected_text) in starts.items():
            with PseudoTerminal(command, directory) as terminal:
                times[name].append(terminal.wait_for_output(expected_text))
    bare = statistics.median(times.pop("bare"))
    for name, seconds in times.items():
        ratio = statistics.median(seconds) / bare
        value = f"{_format_milliseconds(ratio * bare)}, {ratio:.2f}× a bare Textual app ({_format_milliseconds(bare)})"
        yield Measurement(f"app: first frame of {name}", value, "≤ 1.5×", ratio <= 1.5)


def _time_save_to_verdict(terminal: PseudoTerminal, workspace: Workspace) -> float:
    """Return the median seconds from an external save to its verdict, alternating solved and unsolved files."""
    times = []
    for index in range(20):
        solved, expected_text = ({1}, "1 of 4") if index % 2 else ({1, 2, 3, 4}, "4 of 4")
        terminal.drain_output(0.3)
        write_atomically(workspace.get_start_path(P2), build_starter(P2, solved_todos=solved))
        terminal.reset_timer()
        times.append(terminal.wait_for_output(expected_text))
    return statistics.median(times)


def _measure_key_latency(terminal: PseudoTerminal, workspace: Workspace) -> Measurement:
    queries = [f"Plan day {day} of trip {time.time_ns()} to Rome." for day in range(30)]  # none is cached
    write_atomically(workspace.get_start_path(P2), f"{build_starter(P2, solved_todos={1, 2})}\nQUERIES = {queries}\n")
    terminal.drain_output(1)
    terminal.send_keys(RUN)
    terminal.wait_for_output("▍")
    terminal.send_keys(NEXT_TODO)
    terminal.drain_output(0.5)
    times = []
    for index in range(KEY_COUNT):
        letter = chr(0x400 + index)  # a character that is not on the screen yet
        terminal.send_keys(letter)
        times.append(terminal.wait_for_output(letter))
        terminal.drain_output(0.1)
    terminal.reset_timer()
    terminal.wait_for_output("▍")  # it was still generating
    p95_seconds = statistics.quantiles(times, n=20)[-1]
    value = f"median {_format_milliseconds(statistics.median(times))}, 95% within {_format_milliseconds(p95_seconds)}"
    return Measurement("app: a key to its echo while the chat model writes", value, "≤ 50 ms", p95_seconds <= 0.05)


def _measure_resource_usage(terminal: PseudoTerminal) -> tuple[float, int, int]:
    """Return the megabytes, process count and open file count of the app and its workers."""
    terminal.drain_output(1)
    processes = [terminal.process, *terminal.process.children(recursive=True)]
    return (
        sum(process.memory_info().rss for process in processes) / 1e6,
        len(processes),
        sum(process.num_fds() for process in processes),
    )


def _measure_repeated_saves(terminal: PseudoTerminal) -> Iterator[Measurement]:
    latencies = []

    def save_repeatedly(save_count: int) -> None:
        for index in range(save_count):
            key, expected_text = ("\x7f", "labelled cases") if index % 2 else ("$", "SyntaxError")
            terminal.send_keys(key + SAVE)
            latencies.append(terminal.wait_for_output(expected_text))

    terminal.send_keys(NEXT_TODO + "\r")
    save_repeatedly(50)
    before = _measure_resource_usage(terminal)
    save_repeatedly(SAVE_COUNT)
    after = _measure_resource_usage(terminal)
    value = f"{before[0]:.0f} → {after[0]:.0f} MB, {before[1]} → {after[1]} processes, {before[2]} → {after[2]} files"
    yield Measurement("app: Ctrl+S to verdict on screen", _format_milliseconds(statistics.median(latencies[1::2])))
    yield Measurement(
        f"app: {SAVE_COUNT} saves", value, "flat", after[0] <= before[0] * 1.05 and after[1:] == before[1:]
    )


def measure_editing_session(root: Path) -> Iterator[Measurement]:
    workspace = Workspace(root / "at-work")
    install_course(workspace, print)
    with PseudoTerminal([*ROUTELINGS_COMMAND, "watch", "p2"], workspace.root) as terminal:
        terminal.wait_for_output("Checked at")
        watch = _time_save_to_verdict(terminal, workspace)
    with PseudoTerminal([*ROUTELINGS_COMMAND, "app", "p2"], workspace.root) as terminal:
        terminal.wait_for_output("checked")
        terminal.drain_output(6)  # until the second worker has started
        app = _time_save_to_verdict(terminal, workspace)
        yield Measurement(
            "app: another editor's save to verdict on screen",
            f"{_format_milliseconds(app)}; `watch` takes {_format_milliseconds(watch)}",
        )
        yield from _measure_repeated_saves(terminal)
        yield _measure_key_latency(terminal, workspace)
        megabytes = _measure_resource_usage(terminal)[0]
        yield Measurement(
            "app: memory of all processes during a run", f"{megabytes:.0f} MB", "≤ 1,500 MB", megabytes <= 1500
        )
        workers = terminal.process.children(recursive=True)
        terminal.send_keys(QUIT)
        seconds = terminal.wait_for_exit()
        orphan_count = sum(psutil.pid_exists(worker.pid) for worker in workers)
        yield Measurement(
            "app: quitting during a run",
            f"{_format_milliseconds(seconds)}, {orphan_count} processes left",
            "none left",
            not orphan_count,
        )


def run_benchmark() -> Iterable[Measurement]:
    ensure_encoder_files()
    ensure_chat_model_file("builtin")
    with tempfile.TemporaryDirectory() as directory:
        yield from measure_first_frames(Path(directory).resolve())
        yield from measure_editing_session(Path(directory).resolve())


if __name__ == "__main__":
    print_report(run_benchmark())
