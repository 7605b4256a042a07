"""The progress bar of a model download."""

from rich.console import RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from routelings.runner.events import DownloadProgress
from routelings.views.formatting import render_plain


def render_download(download: DownloadProgress) -> RenderableType:
    row = Table.grid(padding=(0, 1))
    row.add_row(
        render_plain(download.label),
        ProgressBar(total=download.total_bytes or None, completed=download.downloaded_bytes, width=24),
        render_plain(f"{download.downloaded_bytes / 1e6:.0f} of {download.total_bytes / 1e6:.0f} MB", "dim"),
    )
    return row
