"""The terminal region that is redrawn while a job runs."""

import threading
from collections.abc import Callable
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.segment import SegmentLines
from routelings.runner.events import DownloadProgress, JobEvent
from routelings.views.downloads import render_download
from routelings.views.formatting import render_plain


class LiveArea:
    """Redraws `render_content()` and download bars. Without a terminal, prints one line per download."""

    def __init__(self, console: Console, render_content: Callable[[], RenderableType] = Group) -> None:
        self.lock = threading.RLock()  # guards the state that `render_content` reads; never print while holding it
        self._console = console
        self._render_content = render_content
        self._downloads: dict[str, DownloadProgress] = {}
        self._live = Live(console=console, get_renderable=self._render_frame, transient=True, refresh_per_second=15)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def refresh(self) -> None:
        if self._console.is_terminal:
            self._live.refresh()

    def on_event(self, event: JobEvent) -> None:
        if isinstance(event, DownloadProgress):
            if event.label not in self._downloads and not self._console.is_terminal:
                self._console.print(render_plain(f"{event.label} ({event.total_bytes / 1e6:.0f} MB)…"))
            with self.lock:
                self._downloads[event.label] = event

    def _render_frame(self) -> RenderableType:
        with self.lock:
            bars = [
                render_download(event)
                for event in self._downloads.values()
                if event.downloaded_bytes < event.total_bytes
            ]
            lines = self._console.render_lines(Group(self._render_content(), *bars), pad=False)
        # On overflow, show the last lines, where the answer streams.
        return SegmentLines(lines[-max(1, self._console.height - 2) :], new_lines=True)
