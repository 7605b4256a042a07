"""The lines above the footer: why a job is still queued, and download progress."""

from collections.abc import Callable, Mapping

from routelings.runner.events import DownloadProgress
from routelings.tui.shell.modes import Mode
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_inline_code

_POLL_INTERVAL_SECONDS = 0.25


class StatusLine(RichView):
    """Batch jobs run one at a time, so a job in another mode can block this mode's job."""

    DEFAULT_CSS = "StatusLine { display: none; padding: 0 1; background: $surface; }"

    def __init__(self, get_blocking_mode: Callable[[], Mode | None], downloads: Mapping[str, DownloadProgress]) -> None:
        super().__init__()
        self._get_blocking_mode = get_blocking_mode
        self._downloads = downloads
        self._rendered_state: tuple[Mode | None, list[DownloadProgress]] = None, []

    def on_mount(self) -> None:
        self.set_interval(_POLL_INTERVAL_SECONDS, self._update_status)

    def _update_status(self) -> None:
        mode = self._get_blocking_mode()
        downloads = list(self._downloads.values())
        if (mode, downloads) == self._rendered_state:
            return
        self._rendered_state = mode, downloads

        from routelings.views.downloads import render_download

        lines = [render_download(download) for download in downloads]
        if mode:
            stop_keys = f"`{mode.key.upper()}`, then `Ctrl+C`"
            text = f"Waiting for the run in {mode.name.title()} to end. To stop that one: {stop_keys}."
            lines.insert(0, render_inline_code(text, "yellow"))
        self.set_renderables(*lines)
        self.display = bool(lines)
