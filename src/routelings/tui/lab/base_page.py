"""The base class of the Lab's pages: toolbars, a status line, and one cancellable operation at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from rich.console import RenderableType
from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.core.text import truncate_text
from routelings.datasets.export import check_export_path
from routelings.lab.experiments.context import BatchProgress
from routelings.runner.events import ErrorReport, JobEvent
from routelings.runner.jobs import JobCancelledError, JobFailedError
from routelings.tui.lab.file_picker import parse_typed_path
from routelings.tui.lab.input_dialog import InputDialog
from routelings.tui.lab.report_panes import REPORT_TAB, ReportPanes
from routelings.tui.lab.suggestion_texts import SUGGESTION_TEXTS
from routelings.tui.lab.toolbar import CommandToolbar
from routelings.tui.shell.mode_screen import TypedAppMixin
from routelings.tui.shell.rich_view import RichView
from routelings.views.experiment_progress import render_progress_line
from routelings.views.formatting import render_inline_code, render_problem
from textual import work
from textual.app import ComposeResult
from textual.containers import HorizontalGroup, Vertical
from textual.worker import Worker, get_current_worker


class LabPage(TypedAppMixin, Vertical):
    """A subclass defines `async def handle_NAME_command` for each of its commands."""

    OPTION_COMMANDS: ClassVar[tuple[str, ...]] = ()  # the upper toolbar
    ACTION_COMMANDS: ClassVar[tuple[str, ...]] = ()  # the lower toolbar
    REPORT_TITLE: ClassVar[str] = "Report"
    DEFAULT_CSS = """
    LabPage { height: 1fr; }
    LabPage .status { width: 1fr; max-height: 3; padding: 0 1; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.workspace = self.app.services.workspace
        self.option_toolbar = CommandToolbar(self.OPTION_COMMANDS)
        self.action_toolbar = CommandToolbar(("stop", *self.ACTION_COMMANDS))
        self.status_view = RichView(classes="status")
        self.panes = ReportPanes(self.REPORT_TITLE)
        self.progress: BatchProgress | None = None  # of the running or the interrupted operation
        self._active_worker: Worker[None] | None = None

    def get_command_labels(self) -> dict[str, str]:
        """Return the button labels by command name. A command with no label, or an empty one, is disabled."""
        raise NotImplementedError

    def handle_activation(self) -> None:
        """Called whenever the page becomes visible."""

    def compose(self) -> ComposeResult:
        self.update_toolbars()
        yield from (self.option_toolbar, HorizontalGroup(self.action_toolbar, self.status_view), self.panes)

    @property
    def is_busy(self) -> bool:
        return self._active_worker is not None

    def update_toolbars(self) -> None:
        if not self.app.is_running:  # quitting cancelled the operation
            return
        labels = self.get_command_labels()
        self.option_toolbar.update_labels(labels)
        self.option_toolbar.disabled = self.is_busy
        self.action_toolbar.update_labels({"stop": "■ Stop"} if self.is_busy else labels)
        self.refresh_bindings()

    def focus_default_widget(self) -> None:
        run_button = self.action_toolbar.buttons.get("run")
        if run_button and run_button.display and not self.panes.listings:
            self.screen.set_focus(run_button)
        else:
            self.screen.set_focus(self.panes.active_widget)

    def is_command_enabled(self, name: str) -> bool:
        if name in ("pane", "filter"):
            return bool(self.panes.listings)
        return name == "stop" if self.is_busy else bool(self.get_command_labels().get(name))

    @work
    async def run_command(self, name: str) -> None:
        # Checked again, because a second key may have been pressed before the first had any effect.
        if not self.is_command_enabled(name) or self.app.screen is not self.screen:
            return
        method: Callable[[], Awaitable[None]] = getattr(self, f"handle_{name}_command")
        try:
            await method()
        except (SetupError, OSError) as error:
            self.app.report_error(error)
        self.update_toolbars()

    def show_status(self, status: str | RenderableType) -> None:
        self.status_view.set_renderables(render_inline_code(status) if isinstance(status, str) else status)

    def handle_events(self, events: list[JobEvent]) -> None:
        if progress := next((event for event in reversed(events) if isinstance(event, BatchProgress)), None):
            self.progress = progress
            self.show_status(render_progress_line(progress) if progress.total_count else progress.title)

    @contextmanager
    def track_operation(self, status: str) -> Iterator[None]:
        """Make the block cancellable. A cancellation or an expected error is displayed and suppressed."""
        self._active_worker = get_current_worker()
        self.progress = None
        self.panes.show_problem(None)
        self.show_status(status)
        if self.display:
            self.screen.set_focus(self.panes.active_widget)
        self.update_toolbars()
        try:
            yield
        except asyncio.CancelledError, JobCancelledError:
            self._show_interruption("Stopped.")
        except (JobFailedError, SetupError, OSError) as error:
            self.show_problem(
                error.problem if isinstance(error, JobFailedError) else ErrorReport.from_setup_error(error)
            )
            self._show_interruption("Failed.")
        else:
            self.progress = None
        finally:
            self._active_worker = None
            self.update_toolbars()

    @property
    def is_resumable(self) -> bool:
        return bool(self.progress and self.progress.done_count)

    def _show_interruption(self, fallback_status: str) -> None:
        if not self.app.is_running:
            return
        if self.progress and self.is_resumable:
            self.show_status(f"{self.progress.done_count:,} of {self.progress.total_count:,} results saved.")
        else:
            self.show_status(fallback_status)

    def show_problem(self, problem: ErrorReport) -> None:
        message = truncate_text(redact(problem.message), 2000)
        fix = SUGGESTION_TEXTS[problem.suggestion] if problem.suggestion else truncate_text(redact(problem.fix), 2000)
        self.panes.show_problem(render_problem(replace(problem, message=message, fix=fix)))

    def cancel_operation(self) -> bool:
        if self._active_worker:
            self._active_worker.cancel()
        return self.is_busy

    def navigate_back(self) -> None:
        browser = self.panes.browser
        if browser.filter_input.has_focus or (browser.filter_input.value and browser.has_focus_within):
            browser.filter_input.clear()
            browser.action_focus_rows()
        else:
            self.show_tab(REPORT_TAB)

    def show_tab(self, tab_index: int) -> None:
        self.panes.activate_tab(tab_index)
        self.screen.set_focus(self.panes.active_widget)

    async def handle_stop_command(self) -> None:
        self.cancel_operation()

    async def handle_pane_command(self) -> None:
        self.show_tab(self.panes.get_next_tab())

    async def handle_filter_command(self) -> None:
        self.panes.activate_listing_tab()
        self.screen.set_focus(self.panes.browser.filter_input)

    async def export_to_file(
        self,
        content_description: str,
        default_name: str,
        write_file: Callable[[Path], None],
        protected_paths: Sequence[Path],
    ) -> None:
        """Ask for a path and write it. `protected_paths` are rejected; overwriting another file needs confirmation."""

        def validate_path(text: str) -> None:
            for source in (None, *protected_paths):
                check_export_path(parse_typed_path(text), source=source)

        description = f"Write {content_description} to a `.csv`, `.tsv`, `.json` or `.jsonl` file."
        dialog = InputDialog("Export", description, default_name, validate_path)
        if not (text := await self.app.push_screen_wait(dialog)):
            return
        path = parse_typed_path(text).absolute()
        display_path = self.workspace.format_path(path)
        if not path.exists() or await self.app.ask_confirmation(
            "Replace the file?", f"{display_path} already exists.", "Replace"
        ):
            await self.app.run_task(lambda *_: write_file(path))
            self.notify(f"Wrote {content_description} to {display_path}.")
