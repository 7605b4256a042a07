"""Options, consent prompt and progress display shared by `eval` and `bench`."""

import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rich.console import Group, RenderableType
from rich.spinner import Spinner
from routelings.cli import options
from routelings.cli.live import LiveArea
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.files import expand_user_path
from routelings.lab.experiments.context import BatchProgress, ConsentRequest, ExperimentContext
from routelings.lab.experiments.plan import ExperimentPlan
from routelings.lab.experiments.run import PlanBuilt
from routelings.runner.events import JobEvent
from routelings.runner.jobs import JobFailedError
from routelings.views.experiment_progress import render_estimate, render_progress_line
from routelings.views.formatting import render_hanging_indent


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)


def add_arguments(parser: ArgumentParser, *, sample_help: str) -> None:
    options.add_finish_option(parser)
    options.add_column_options(parser)
    parser.add_argument("--sample", metavar="N", type=parse_positive_int, help=sample_help)
    parser.add_argument(
        "--concurrency", metavar="N", type=parse_positive_int, help="the maximum number of concurrent queries"
    )
    parser.add_argument("-y", "--yes", action="store_true", help="don't ask before spending money")
    parser.add_argument("--fresh", action="store_true", help="start again instead of resuming an interrupted run")
    parser.add_argument(
        "--export", metavar="FILE", type=expand_user_path, help="write every result to .csv, .tsv, .json or .jsonl"
    )
    options.add_model_options(parser)
    options.add_json_option(parser)


def get_shared_options(session: CommandSession) -> dict[str, Any]:
    """Return the keyword arguments of `ExperimentOptions` other than `target`."""
    args = session.args
    return {
        "data": args.data,
        "text": args.text or (),
        "label": args.label,
        "sheet": args.sheet,
        "sample": args.sample,
        "concurrency": args.concurrency,
        "export": args.export,
        "fresh": args.fresh,
    }


def _prompt_for_consent(session: CommandSession, request: ConsentRequest) -> bool:
    session.error_console.print(Group(*map(render_estimate, request.estimates)))
    if session.args.yes:
        return True
    if not (sys.stdin and sys.stdin.isatty()):
        raise SetupError("This run may cost money, and stdin is not a terminal.", "Add --yes to confirm.")
    session.error_console.print("Continue? [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def open_experiment_context(
    session: CommandSession,
    *,
    render_plan: Callable[[ExperimentPlan[Any]], RenderableType] = lambda plan: Group(),
    render_event: Callable[[JobEvent], RenderableType | None] = lambda event: None,
) -> Iterator[ExperimentContext]:
    """Display progress while the block runs. After an interruption, report how many results can be resumed."""
    progress: BatchProgress | None = None
    partial_view: RenderableType = Group()
    spinner = Spinner("dots", style="cyan")
    live_stack = ExitStack()

    def render_progress() -> RenderableType:
        return (
            Group(partial_view, "", render_hanging_indent(spinner, render_progress_line(progress)))
            if progress
            else Group()
        )

    def on_event(event: JobEvent) -> None:
        nonlocal progress, partial_view
        partial_view = render_event(event) or partial_view
        area.on_event(event)
        if isinstance(event, PlanBuilt):
            session.console.print(render_plan(event.plan))
        elif isinstance(event, BatchProgress):
            if not session.console.is_terminal and _should_log_progress(event, progress):
                session.error_console.print(render_progress_line(event))
            progress = event

    def request_consent(request: ConsentRequest) -> bool:
        if not request.estimates:
            return bool(session.args.yes)
        live_stack.close()  # a live display would overwrite the prompt
        may_pay = _prompt_for_consent(session, request)
        live_stack.enter_context(area)
        return may_pay

    try:
        with live_stack:
            area = live_stack.enter_context(LiveArea(session.console, render_progress))
            yield ExperimentContext(
                worker=session.worker,
                workspace=session.workspace,
                settings=session.settings,
                has_model_flag=bool(session.args.model),
                on_notice=session.print_notice,
                request_consent=request_consent,
                before_export=session.back_up_export,
                on_event=on_event,
            )
    except KeyboardInterrupt, JobFailedError, SetupError:
        if progress and progress.done_count:
            session.print_notice(
                f"{progress.done_count:,} of {progress.total_count:,} results are saved: the same command resumes."
            )
        raise


def _should_log_progress(current: BatchProgress, previous: BatchProgress | None) -> bool:
    """Whether a run estimated at over 20 seconds has passed another 10% step."""
    is_slow = (current.remaining_seconds or 0) * current.total_count > 20 * (current.total_count - current.done_count)
    return bool(
        previous
        and is_slow
        and 10 * current.done_count // current.total_count > 10 * previous.done_count // previous.total_count
    )
