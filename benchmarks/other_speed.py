"""Time the commands and screens that have no target, to detect regressions."""

from collections.abc import Iterator

from benchmarks.app_terminal import PseudoTerminal
from benchmarks.figures import Measurement, print_report
from benchmarks.timing import ROUTELINGS_COMMAND, create_workspace, measure_median, time_command

COMMANDS = ("lesson p2", "diff p2", "reset p2", "doctor", "log", "init .", "check p2 --finish", "eval")
F3 = "\x1bOR"
F4 = "\x1bOS"
RUN = "\x12"
SCREENS = (
    ("opening Play", F3, "Charged twice"),
    ("opening the Lab", F4, "How often is it right?"),
    ("the Lab's eval of the desk", RUN, "Baseline"),
    ("opening the Lab's Bench page", "2", "worth its cost"),
)


def run_benchmark() -> Iterator[Measurement]:
    with create_workspace() as workspace:
        for command in COMMANDS:
            seconds = measure_median(
                lambda command=command: time_command([*ROUTELINGS_COMMAND, *command.split()], workspace.root)
            )
            yield Measurement(f"`routelings {command}`", f"{seconds * 1000:,.0f} ms")
        with PseudoTerminal([*ROUTELINGS_COMMAND, "app", "p2"], workspace.root) as terminal:
            terminal.wait_for_output("0 of 4")
            terminal.drain_output(5)  # until the second worker has started
            for name, key, expected_text in SCREENS:
                terminal.send_keys(key)
                yield Measurement(
                    f"app: {name}, the first time", f"{terminal.wait_for_output(expected_text) * 1000:,.0f} ms"
                )
                terminal.drain_output(1)


if __name__ == "__main__":
    print_report(run_benchmark())
