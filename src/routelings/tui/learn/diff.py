"""A side-by-side diff of two versions of a file."""

from difflib import SequenceMatcher
from itertools import zip_longest

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from routelings.core.text import truncate_text
from routelings.views.formatting import render_plain

_CONTEXT_LINE_COUNT = 3
_MAX_LINE_COUNT = 3_000
_MAX_ROW_COUNT = 400
_MAX_LINE_LENGTH = 400


def _render_line_cells(lines: list[str], index: int | None, marker: str, style: str) -> list[Text]:
    if index is None:
        return [Text(), Text()]
    return [
        Text(f"{index + 1:>4} {marker}", style or "dim"),
        render_plain(truncate_text(lines[index], _MAX_LINE_LENGTH), style),
    ]


def render_side_by_side_diff(left_text: str, right_text: str, *, titles: tuple[str, str]) -> RenderableType:
    left_lines = left_text.splitlines()[:_MAX_LINE_COUNT]
    right_lines = right_text.splitlines()[:_MAX_LINE_COUNT]
    hunks = list(SequenceMatcher(None, left_lines, right_lines).get_grouped_opcodes(_CONTEXT_LINE_COUNT))
    if not hunks:
        return Text("The lines are identical.")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, expand=True, padding=0, border_style="dim")
    for title in titles:
        table.add_column(no_wrap=True)
        table.add_column(render_plain(title), ratio=1, overflow="fold")
    for hunk_index, hunk in enumerate(hunks):
        if hunk_index:
            gap_marker = Text("   ⋮", "dim")
            table.add_row(gap_marker, Text(), gap_marker, Text())
        for tag, left_start, left_end, right_start, right_end in hunk:
            left_format = (" ", "") if tag == "equal" else ("-", "red")
            right_format = (" ", "") if tag == "equal" else ("+", "green")
            for left_index, right_index in zip_longest(range(left_start, left_end), range(right_start, right_end)):
                if table.row_count == _MAX_ROW_COUNT:
                    table.caption = Text(f"Truncated after {_MAX_ROW_COUNT} rows.")
                    return table
                table.add_row(
                    *_render_line_cells(left_lines, left_index, *left_format),
                    *_render_line_cells(right_lines, right_index, *right_format),
                )
    return table
