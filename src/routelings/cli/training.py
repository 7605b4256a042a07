"""Options and progress display shared by `new` and `train`."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from routelings.cli.live import LiveArea
from routelings.cli.options import parse_fraction
from routelings.cli.session import CommandSession
from routelings.lab.scaffold.job import JobRunner, SelectionProgress, TrainingProgressed
from routelings.runner.events import JobEvent
from routelings.views.formatting import render_plain
from routelings.views.scaffold import render_example_progress
from routelings.views.training import render_training_progress


def _parse_precision(text: str) -> float:
    if not 0 < (precision := parse_fraction(text)) < 1:
        raise ArgumentTypeError(f"{text} is not above 0 and below 1, such as 0.95")
    return precision


def add_training_options(parser: ArgumentParser) -> None:
    parser.add_argument("--encoder", metavar="NAME", help="the sentence encoder (default: chosen from the data)")
    parser.add_argument(
        "--precision", metavar="P", type=_parse_precision, help="the accuracy to reach above THRESHOLD (e.g. 0.95)"
    )


@contextmanager
def display_progress(session: CommandSession) -> Iterator[JobRunner]:
    """Yield a function that runs a job and displays its progress. Without a terminal, each stage is one line."""
    view: RenderableType = Group()
    logged_stages: set[str] = set()

    def on_event(event: JobEvent) -> None:
        nonlocal view
        area.on_event(event)
        if isinstance(event, SelectionProgress):
            view = render_example_progress(event)
        elif isinstance(event, TrainingProgressed):
            view = render_training_progress(event.progress)
            if not session.console.is_terminal and event.progress.stage not in logged_stages:
                logged_stages.add(event.progress.stage)
                session.error_console.print(render_plain(f"{event.progress.stage}…"))

    with LiveArea(session.console, lambda: view) as area:
        yield lambda job: session.worker.run_job(job, on_event)
