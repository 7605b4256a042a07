"""`routelings label`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rich.console import RenderableType
from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.keyboard import KeyReader
from routelings.cli.label_dialog import LabelDialog
from routelings.cli.live import LiveArea
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.files import expand_user_path
from routelings.datasets.cells import quote_cell
from routelings.datasets.columns import ColumnSelection
from routelings.datasets.label_file import open_label_file
from routelings.lab.labeling.jobs import EmbeddingProgress
from routelings.lab.labeling.pool import LabelingContext, select_next_rows
from routelings.lab.labeling.session import LabelingSession
from routelings.models.local.catalog import ENCODERS
from routelings.runner.events import JobEvent
from routelings.runner.jobs import Job
from routelings.views.formatting import render_plain
from routelings.views.labeling import render_embedding_progress, render_next_rows, render_session_summary

MAX_CLUSTER_COUNT = 200


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=Path, help="CSV, TSV, JSON, JSON Lines or xlsx")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--next", metavar="N", type=int, help="only print the N rows to label next")
    mode.add_argument(
        "--clusters", metavar="N", type=int, help="clusters to name first (default: up to 12, or 0 if there are routes)"
    )
    parser.add_argument("--encoder", choices=ENCODERS, help="default: english, or multilingual for other languages")
    options.add_column_options(parser)
    options.add_json_option(parser)


class _JobRunner:
    """Runs jobs in the worker, and shows their progress inside `show_progress`."""

    def __init__(self, session: CommandSession) -> None:
        self._session = session
        self._area: LiveArea | None = None
        self._progress: EmbeddingProgress | None = None

    def run_job(self, job: Job[Any]) -> Any:
        return self._session.worker.run_job(job, self._handle_event)

    @contextmanager
    def show_progress(self, status: str) -> Iterator[None]:
        def render_progress() -> RenderableType:
            if self._progress and self._progress.done_count < self._progress.total_count:
                return render_embedding_progress(self._progress)
            return render_plain(status, "dim")

        with LiveArea(self._session.error_console, render_progress) as self._area:
            yield
        self._area = None

    def _handle_event(self, event: JobEvent) -> None:
        if self._area:
            self._area.on_event(event)
        if isinstance(event, EmbeddingProgress):
            self._progress = event


def main(args: Namespace, session: CommandSession) -> int:
    _validate_arguments(args)
    selection = ColumnSelection(text=args.text or (), label=args.label)
    file = open_label_file(expand_user_path(args.data), selection, args.sheet, for_writing=args.next is None)
    for note in file.notes:
        session.print_notice(note)
    if not file.has_label_column and (args.label or args.next is None):
        action = "The first answer adds it." if args.next is None else "Every row counts as unlabelled."
        session.print_notice(f"{file.path} has no column {quote_cell(file.column_name)}. {action}")
    runner = _JobRunner(session)
    context = LabelingContext(
        root=session.workspace.root, settings=session.settings, run_job=runner.run_job, encoder_name=args.encoder
    )
    if args.next is None:
        _run_dialog(args, session, LabelingSession(file, context), runner)
        return EXIT_OK
    with runner.show_progress("Ranking rows…"):
        keys = select_next_rows(file, context, args.next)
    if session.json:
        session.print_json({"rows": [file.rows[key].index for key in keys]})
    else:
        session.console.print(render_next_rows(file, keys))
    return EXIT_OK


def _validate_arguments(args: Namespace) -> None:
    if args.json and args.next is None:
        raise SetupError("--json needs --next N.", "Without both, `label` asks for the labels.")
    if args.next is not None and args.next < 1:
        raise SetupError(f"--next is {args.next}.", "Give a number from 1 upwards.")
    if args.clusters is not None and not 0 <= args.clusters <= MAX_CLUSTER_COUNT:
        raise SetupError(f"--clusters is {args.clusters}.", f"Give a number from 0 to {MAX_CLUSTER_COUNT}.")


def _run_dialog(args: Namespace, session: CommandSession, labeling: LabelingSession, runner: _JobRunner) -> None:
    if labeling.current_row is None:
        column_name = quote_cell(labeling.file.column_name)
        session.print_notice(f"Every row has a label in the column {column_name}. `--label NAME` starts a new column.")
    else:
        with suppress(EOFError, KeyboardInterrupt), KeyReader() as keys:
            dialog = LabelDialog(labeling, session.console, keys)
            if args.clusters or (args.clusters is None and len(labeling.routes) < 2):
                with runner.show_progress("Clustering rows…"):
                    clusters = labeling.find_clusters(args.clusters)
                dialog.name_clusters(clusters)
            with runner.show_progress("Ranking rows…"):
                labeling.wait_for_ranking()
            dialog.label_rows()
    column_options = [argument for name in args.text or () for argument in ("--text", name)]
    if args.label:
        column_options += ["--label", args.label]
    session.console.print(render_session_summary(labeling, column_options), soft_wrap=True)
