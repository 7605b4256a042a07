"""The interactive part of `routelings label`: name the clusters, then label rows with single keys."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from rich.console import Console, Group, RenderableType
from rich.live import Live
from routelings.cli.keyboard import BACKSPACE, ENTER, ESCAPE, KeyReader
from routelings.core.errors import SetupError
from routelings.datasets.cells import quote_cell
from routelings.lab.labeling.jobs import Cluster
from routelings.lab.labeling.session import LabelingSession
from routelings.runner.jobs import JobFailedError
from routelings.views import labeling as views
from routelings.views.formatting import render_plain

_NON_TEXT_LINE_COUNT = 14  # of a frame: the status, the routes, the keys and a message
_MIN_TEXT_LINE_COUNT = 3


class LabelDialog:
    """Its methods raise `EOFError` when the input ends."""

    def __init__(self, session: LabelingSession, console: Console, keys: KeyReader) -> None:
        self._session = session
        self._console = console
        self._keys = keys
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._message = render_plain("")

    def name_clusters(self, clusters: Sequence[Cluster]) -> None:
        self._console.print(views.render_cluster_overview(clusters))
        with self._open_frame():
            index = 0
            while index < len(clusters):
                frame = views.render_cluster(clusters[index], index + 1, len(clusters), self._session.routes)
                names = self._read_line("Route", frame)
                if names is None:
                    return
                with self._show_errors():
                    if names.strip():
                        self._session.name_cluster(clusters[index], names)
                        self._report_last_answer()
                    index += 1

    def label_rows(self) -> None:
        session = self._session
        with self._open_frame():
            while True:
                with self._show_errors():
                    if notice := session.check_for_outside_edit():
                        self._message = render_plain(notice, "yellow")
                routes = session.get_shortcut_routes() if session.current_row else []
                choices = views.render_route_choices(routes, views.SHORTCUT_KEYS, self._console.width)
                self._show_frame(self._render_row(), choices, views.render_row_keys())
                key = (self._keys.read_key() or "").lower()
                if key == "q":
                    return
                with self._show_errors():
                    self._handle_key(key, routes)

    def _handle_key(self, key: str, shortcut_routes: Sequence[str]) -> None:
        session = self._session
        if key == "u":
            answer = session.undo_answer()
            self._message = render_plain("Undid the last answer." if answer else "There is nothing to undo.", "dim")
        elif session.current_row is None:
            return
        elif key == "v":
            self._console.print(render_plain(f"{session.current_row.text}\n"))
        elif key == "s":
            session.skip_row()
            self._report_last_answer()
        elif routes := self._choose_routes(key, shortcut_routes):
            session.label_row(routes)
            self._report_last_answer()

    def _choose_routes(self, key: str, shortcut_routes: Sequence[str]) -> Sequence[str]:
        """Return no route if `key` has no function or the user cancels."""
        session = self._session
        if key in views.SHORTCUT_KEYS[: len(shortcut_routes)]:
            return [shortcut_routes[views.SHORTCUT_KEYS.index(key)]]
        if key == "n" and (names := self._read_line("New route (a|b for several)", self._render_row())):
            return session.parse_routes(names)
        if key == "/" and (query := self._read_line("Find", self._render_row(), self._render_matches)):
            if matches := session.search_routes(query):
                return matches[:1]
            self._message = render_plain(f"No route matches {quote_cell(query)}. Press n to add one.", "yellow")
        return ()

    def _read_line(
        self, prompt: str, frame: RenderableType, render_preview: Callable[[str], RenderableType] = lambda _: Group()
    ) -> str | None:
        """Return the text typed before Enter, or None on Escape."""
        text = ""
        while True:
            if self._console.is_terminal or not text:
                self._show_frame(frame, render_preview(text), views.render_line_input(prompt, text))
            key = self._keys.read_key() or ""
            if key in (ENTER, ESCAPE):
                return text if key == ENTER else None
            if key == BACKSPACE:
                text = text[:-1]
            elif key.isprintable():
                text += key

    def _render_matches(self, query: str) -> RenderableType:
        markers = "▸".ljust(len(views.SHORTCUT_KEYS))
        return views.render_route_choices(self._session.search_routes(query), markers, self._console.width)

    def _render_row(self) -> RenderableType:
        max_lines = max(_MIN_TEXT_LINE_COUNT, self._console.height - _NON_TEXT_LINE_COUNT)
        return views.render_row(self._session, self._console.width, max_lines)

    def _report_last_answer(self) -> None:
        key, labels = self._session.history[-1]
        outcome = f"Saved as {', '.join(labels)}" if labels else "Skipped"
        self._message = render_plain(f"{outcome}: {quote_cell(key.text)}", "dim")
        if error := self._session.ranking_error:
            cause = error.problem.summary if isinstance(error, JobFailedError) else error
            self._message = render_plain(f"{outcome}. The rows could not be ranked again: {cause}", "yellow")

    def _open_frame(self) -> AbstractContextManager[object]:
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        return self._live if self._console.is_terminal else nullcontext()

    def _show_frame(self, *parts: RenderableType) -> None:
        frame = Group(self._message, *parts)
        if self._console.is_terminal:
            self._live.update(frame, refresh=True)
        else:
            self._console.print(frame)

    @contextmanager
    def _show_errors(self) -> Iterator[None]:
        """Show a `SetupError` in the next frame, so that the user can remove its cause and answer again."""
        try:
            yield
        except SetupError as error:
            if not sys.stdin.isatty():  # the remaining keys were written for the rows that follow a saved answer
                raise
            self._message = render_plain(str(error), "bold red")
