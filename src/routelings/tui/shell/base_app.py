"""The part of the app that screens and widgets call: background work, notifications and first-frame callbacks."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from routelings.core.errors import SetupError, to_setup_error
from routelings.core.redaction import redact
from routelings.core.text import escape_control_characters, truncate_text
from routelings.runner.events import DownloadProgress, EventHandler, JobEvent
from routelings.runner.jobs import Job
from routelings.tui.shell.background import BackgroundTask, EventBatchHandler, run_in_background
from routelings.tui.shell.crash_report import AppCrashError
from routelings.tui.shell.services import AppServices
from routelings.tui.shell.textual_internals import ExceptionHookApp, patch_paste_parser
from textual.app import ScreenStackError
from textual.css.query import NoMatches
from textual.dom import DOMNode
from textual.message_pump import MessagePump
from textual.notifications import SeverityLevel
from textual.screen import ModalScreen
from textual.worker import get_current_worker


class BaseApp(ExceptionHookApp):
    def __init__(self, services: AppServices) -> None:
        super().__init__()
        patch_paste_parser()
        self.services = services
        services.on_notice = partial(self.notify, severity="warning", timeout=20)
        self.failure: BaseException | None = None  # the uncaught exception that ended the app
        self.has_drawn_first_frame = False
        self.downloads: dict[str, DownloadProgress] = {}  # active downloads by label
        self._first_frame_callbacks: list[Callable[[], object]] = []
        self._batch_depth = 0
        self._nodes_by_thread_id: dict[int, DOMNode] = {}

    def on_load(self) -> None:
        """Use eager tasks under `run_test` too, as `App.run` does.

        A worker or a widget's `compose` therefore starts, and can finish, inside the call that creates it.
        """
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)

    def call_after_first_frame(self, node: MessagePump, callback: Callable[[], object]) -> None:
        """Like `call_after_refresh`, which at start-up also fires for frames that are never displayed."""
        if self.has_drawn_first_frame:
            node.call_after_refresh(callback)
        else:
            self._first_frame_callbacks.append(partial(node.call_later, callback))

    @contextmanager
    def batch_update(self) -> Iterator[None]:
        """Textual starts the app inside a batch, and calls `post_display_hook` for the frames that it discards."""
        self._batch_depth += 1
        try:
            with super().batch_update():
                yield
        finally:
            self._batch_depth -= 1

    @property
    def is_batching_updates(self) -> bool:
        return self._batch_depth > 0

    def post_display_hook(self) -> None:
        if not self.has_drawn_first_frame and not self.is_batching_updates:
            self.has_drawn_first_frame = True
            for callback in self._first_frame_callbacks:
                callback()
            self._first_frame_callbacks.clear()

    async def run_job[Result](
        self, job: Job[Result], on_events: EventBatchHandler = len, *, interactive: bool = False
    ) -> Result:
        """Await this in a Textual worker; cancelling the worker cancels `job`. Raises `JobFailedError`."""
        worker = self.services.interactive_worker if interactive else self.services.batch_worker
        return await self.run_task(partial(worker.run_job, job), on_events)

    async def run_task[Result](self, task: BackgroundTask[Result], on_events: EventBatchHandler = len) -> Result:
        """Like `run_job`, for any blocking `task(emit, is_cancelled)`. Its download events update `downloads`."""
        node = get_current_worker().node
        download_labels: set[str] = set()

        def run_in_thread(emit: EventHandler, is_cancelled: Callable[[], bool]) -> Result:
            self._nodes_by_thread_id[threading.get_ident()] = node
            try:
                return task(emit, is_cancelled)
            finally:
                del self._nodes_by_thread_id[threading.get_ident()]

        def dispatch_events(batch: list[JobEvent]) -> None:
            for event in batch:
                if isinstance(event, DownloadProgress):
                    download_labels.add(event.label)
                    self.downloads[event.label] = event
                    if event.downloaded_bytes >= event.total_bytes:
                        del self.downloads[event.label]
            on_events(batch)

        try:
            return await run_in_background(run_in_thread, dispatch_events)
        finally:
            for label in download_labels:
                self.downloads.pop(label, None)

    def get_blocking_node(self) -> DOMNode | None:
        """Return the node whose batch job is running while another job is queued behind it."""
        thread_id = self.services.get_blocking_thread_id()
        return None if thread_id is None else self._nodes_by_thread_id.get(thread_id)

    async def ask_confirmation(self, title: str, question: str, confirm_label: str) -> bool:
        """Await this in a Textual worker. The Cancel button has the focus."""
        from routelings.tui.shell.dialogs import QuestionDialog

        return await self.push_screen_wait(QuestionDialog(title, question, "Cancel", confirm_label)) == confirm_label

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show plain text and ignore `markup`, for which `Widget.notify` passes True by default."""
        message = escape_control_characters(truncate_text(redact(message), 600, 8))
        title = escape_control_characters(truncate_text(redact(title), 600, 8))
        super().notify(message, title=title, severity=severity, timeout=timeout, markup=False)

    def report_error(self, error: SetupError | OSError, title: str = "") -> None:
        """Show a recoverable `error` as a notification."""
        self.notify(str(to_setup_error(error)), title=title, severity="error", timeout=12)

    def filter_exception(self, error: BaseException, source: MessagePump | None) -> Exception | None:
        # After a double click or type-ahead, a dismissed dialog can query its removed widgets or dismiss itself again.
        is_dismissed = isinstance(source, ModalScreen) and source not in self.screen_stack
        if self.failure or (is_dismissed and isinstance(error, NoMatches | ScreenStackError)):
            return None
        self.failure = error
        return AppCrashError(error)
