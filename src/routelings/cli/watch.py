"""`routelings watch`"""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections import deque
from contextlib import nullcontext

from rich.console import RenderableType
from rich.text import Text
from routelings.cli import options
from routelings.cli.check import record_progress, render_verdict
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.keyboard import KeyReader
from routelings.cli.list import render_progress
from routelings.cli.live import LiveArea
from routelings.cli.run import build_run_job, run_target
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.course.catalog import Challenge
from routelings.course.check_report import CheckReport
from routelings.runner.events import EventHandler, ignore_event
from routelings.runner.jobs import JobCancelledError, JobFailedError
from routelings.views.course import render_hints
from routelings.views.formatting import render_plain

_QUIT_KEY = "q"
_KEY_LABELS = {"h": "hint", "r": "run", "n": "next", "l": "list", _QUIT_KEY: "quit"}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_challenge_argument(parser)
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    challenge = session.resolve_challenge(args.challenge)
    session.workspace.get_challenge_target(challenge)  # raises if the file is missing
    is_interactive = not session.json and sys.stdout.isatty() and sys.stdin is not None and sys.stdin.isatty()
    with KeyReader() if is_interactive else nullcontext() as key_reader:
        _WatchLoop(session, challenge, key_reader).run_until_quit()
    return EXIT_OK


class _WatchLoop:
    """Checks the challenge on every save. With a `key_reader`, it also handles the keys in `_KEY_LABELS`."""

    def __init__(self, session: CommandSession, challenge: Challenge, key_reader: KeyReader | None) -> None:
        self._session = session
        self._challenge = challenge
        self._key_reader = key_reader
        self._watcher = session.workspace.create_challenge_watcher(challenge)
        self._pending_keys: deque[str] = deque()
        self._verdict: CheckReport | None = None
        self._check_time = ""
        self._is_list_visible = False

    def run_until_quit(self) -> None:
        self._check_with_download_progress()
        while _QUIT_KEY not in self._pending_keys:
            if self._pending_keys:
                self._handle_key(self._pending_keys.popleft())
            elif self._watcher.wait_for_save(is_cancelled=self._poll_keys):
                self._check_source()

    def _poll_keys(self) -> bool:
        """Queue the pressed keys without blocking, and return whether any key is pending."""
        try:
            while self._key_reader and (key := self._key_reader.read_key(0)):
                if key.lower() in _KEY_LABELS:
                    self._pending_keys.append(key.lower())
        except EOFError:
            self._pending_keys.append(_QUIT_KEY)
        return bool(self._pending_keys)

    def _is_check_cancelled(self) -> bool:
        self._poll_keys()
        return _QUIT_KEY in self._pending_keys or self._watcher.has_changed()

    def _check_with_download_progress(self) -> None:
        """Only a challenge's first check can trigger a download."""
        with LiveArea(self._session.error_console) as downloads:
            result = self._run_checks(downloads.on_event)
        self._report_result(result)

    def _check_source(self) -> None:
        self._report_result(self._run_checks(ignore_event))

    def _run_checks(self, on_event: EventHandler) -> CheckReport | SetupError | None:
        """Return None if the check was cancelled."""
        try:
            return self._session.checker.check_challenge(
                self._challenge, on_event=on_event, is_cancelled=self._is_check_cancelled
            )
        except JobCancelledError:
            return None
        except SetupError as error:
            return error

    def _report_result(self, result: CheckReport | SetupError | None) -> None:
        if result is None or self._watcher.has_changed():
            return
        self._check_time = time.strftime("%H:%M:%S")
        if isinstance(result, SetupError):
            self._verdict = None
            self._session.report_error(result)
            if self._key_reader:
                self._print_footer()
            return
        self._verdict = result
        if self._session.json:
            self._session.print_json(result.to_json())
        else:
            self._show_checklist()
        record_progress(self._session, self._challenge, result)

    def _handle_key(self, key: str) -> None:
        try:
            match key:
                case "h":
                    self._show_checklist("", render_hints(self._session.progress.reveal_next_hint(self._challenge)))
                case "r":
                    self._run_challenge()
                case "n":
                    self._open_next_challenge()
                case "l" if self._is_list_visible:
                    self._show_checklist()
                case "l":
                    self._is_list_visible = True
                    self._redraw_screen(render_progress(self._session))
        except (SetupError, JobFailedError) as error:
            self._session.report_error(error.problem if isinstance(error, JobFailedError) else error)
            self._print_footer()

    def _run_challenge(self) -> None:
        target = self._session.workspace.get_challenge_target(self._challenge)
        self._is_list_visible = False
        self._session.console.clear()
        run_target(self._session, target, build_run_job(self._session, target))
        self._print_footer()

    def _open_next_challenge(self) -> None:
        next_challenge = self._session.progress.read_progress().find_next_challenge(after=self._challenge)
        if next_challenge is None:
            self._show_checklist("", Text("Every other challenge is solved.", "bold"))
            return
        self._session.workspace.get_challenge_target(next_challenge)  # raises if the file is missing
        self._challenge = next_challenge
        self._watcher = self._session.workspace.create_challenge_watcher(next_challenge)
        self._verdict = None
        self._check_with_download_progress()

    def _show_checklist(self, *extra_views: RenderableType) -> None:
        self._is_list_visible = False
        checklist = [render_verdict(self._session, self._challenge, self._verdict)] if self._verdict else []
        self._redraw_screen(*checklist, *extra_views)

    def _redraw_screen(self, *views: RenderableType) -> None:
        console = self._session.console
        with console:  # one write, so that it doesn't flicker
            console.clear()
            for view in views:
                console.print(view)
            self._print_footer()

    def _print_footer(self) -> None:
        console = self._session.console
        status = f"\nChecked at {self._check_time}. Watching start/{self._challenge.file}"
        console.print(render_plain(f"{status}." if self._key_reader else f"{status}; Ctrl+C stops.", "dim"))
        if self._key_reader:
            labels = _KEY_LABELS | ({"l": "checklist"} if self._is_list_visible else {})
            entries = (Text.assemble((key, "bold cyan"), f" {label}") for key, label in labels.items())
            console.print(Text(" · ").join(entries))
