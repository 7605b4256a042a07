"""The clusters, rows and summary of `routelings label`."""

import shlex
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text
from routelings.core.text import format_count, truncate_text, truncate_to_line
from routelings.datasets.label_file import LabelFile, RowKey
from routelings.lab.labeling.jobs import Cluster, EmbeddingProgress
from routelings.lab.labeling.session import LabelingSession
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_plain

SHORTCUT_KEYS = tuple("1234567890")

_OVERVIEW_TERM_COUNT = 5
_MIN_ROUTE_LENGTH = 10


def render_embedding_progress(progress: EmbeddingProgress) -> RenderableType:
    return render_hanging_indent(
        render_plain("Embedding rows"), ProgressBar(total=progress.total_count, completed=progress.done_count, width=24)
    )


def _render_line(text: str, style: str = "") -> Text:
    line = render_plain(truncate_to_line(text, 300), style)
    line.no_wrap = True
    line.overflow = "ellipsis"
    return line


def render_cluster_overview(clusters: Sequence[Cluster]) -> RenderableType:
    lines = (
        _render_line(f"{number:>3}. {cluster.row_share:.0%}: {', '.join(cluster.key_terms[:_OVERVIEW_TERM_COUNT])}")
        for number, cluster in enumerate(clusters, 1)
    )
    return Group(render_plain("Clusters of similar rows, with their share and key terms", "bold"), *lines, "")


def render_cluster(cluster: Cluster, number: int, cluster_count: int, routes: Sequence[str]) -> RenderableType:
    first_text, *other_texts = cluster.typical_texts
    return Group(
        render_plain(f"Cluster {number} of {cluster_count} · {cluster.row_share:.0%} of the rows", "dim"),
        _render_line(", ".join(cluster.key_terms), "bold cyan"),
        _render_line(f"▸ {first_text}", "bold"),
        *(_render_line(f"· {text}") for text in other_texts),
        "",
        _render_line(f"Routes: {', '.join(routes) or 'none yet'}", "dim"),
        render_inline_code("A name labels the row marked ▸. `Enter` alone skips · `Esc` goes on to the rows"),
    )


def render_row(session: LabelingSession, width: int, max_lines: int) -> RenderableType:
    """Render the session's progress, and the current row's text in about `max_lines` lines."""
    counts = f"{session.count_labelled_rows():,} of {len(session.file.rows):,} labelled"
    status = render_plain(f"{counts} · {format_count(len(session.routes), 'route')}", "dim")
    if session.current_row is None:
        return Group(status, "", render_plain("No row is left."), "")
    lines = [line for line in session.current_row.text.split("\n") if line.strip()]
    text = "\n".join(lines) if sum(len(line) // width + 1 for line in lines) <= max_lines else " ↵ ".join(lines)
    return Group(status, "", render_plain(truncate_text(text, (max_lines - 1) * width * 9 // 10), "bold"), "")


def _truncate_middle(text: str, max_length: int) -> str:
    """Keep the end, in which the names of a hierarchy differ."""
    if len(text) <= max_length:
        return text
    prefix_length = max_length // 3
    return f"{text[:prefix_length]}…{text[prefix_length + 1 - max_length :]}"


def render_route_choices(routes: Sequence[str], markers: Sequence[str], width: int) -> RenderableType:
    """Render `routes` in up to two columns, each after its marker."""
    row_count = len(SHORTCUT_KEYS) // 2
    max_length = max(_MIN_ROUTE_LENGTH, (width if len(routes) <= row_count else width // 2) - 4)
    cells = [
        Text.assemble((f"{marker} ", "cyan"), _render_line(_truncate_middle(route, max_length)))
        for marker, route in zip(markers, routes, strict=False)
    ]
    grid = Table.grid(padding=(0, 3))
    grid.add_column(no_wrap=True)
    grid.add_column(no_wrap=True)
    for index in range(min(row_count, len(cells))):
        grid.add_row(*cells[index::row_count])
    return grid


def render_row_keys() -> RenderableType:
    return render_inline_code("`/` find a route · `n` new route · `v` view all · `s` skip · `u` undo · `q` quit")


def render_line_input(prompt: str, text: str) -> RenderableType:
    return Text.assemble((f"{prompt}: ", "cyan"), render_plain(text), (" ", "reverse"))


def render_next_rows(file: LabelFile, keys: Sequence[RowKey]) -> RenderableType:
    lines = [_render_line(f"{file.rows[key].index}: {key.text}") for key in keys]
    return Group(*lines) if lines else render_plain("Every row has a label.")


def render_session_summary(session: LabelingSession, column_options: Sequence[str]) -> RenderableType:
    """`column_options` are the arguments that select the same columns in another command."""
    file = session.file
    saved_count = sum(bool(answer.labels) for answer in session.history)
    route_count = len(session.count_labels())
    summary = (
        f"Saved {format_count(saved_count, 'label')}. In {file.path}, {session.count_labelled_rows():,} of "
        f"{format_count(len(file.rows), 'row')} are labelled, with {format_count(route_count, 'route')}."
    )
    if route_count < 2:
        return render_plain(summary)
    command = shlex.join(["routelings", "new", "desk", "--from", str(file.path), *column_options])
    return Group(render_plain(summary), render_inline_code(f"Next: `{command}`"))
