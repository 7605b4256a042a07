"""Find the header among a file's rows, and align every row with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.datasets.cells import normalize_line, quote_cell, unescape_formula
from routelings.datasets.columns import ColumnSelection
from routelings.datasets.formats import read_grid
from routelings.datasets.grid import HEADER_SEARCH_ROWS, Grid, HeaderScore, Row
from routelings.datasets.notes import build_row_notes


@dataclass(frozen=True, kw_only=True)
class Table:
    columns: tuple[str, ...]
    header: Row  # unmodified
    rows: list[Row]  # non-empty, each with one cell for each column
    grid: Grid  # the unmodified rows of the file
    notes: tuple[str, ...]


def read_table(path: Path, selection: ColumnSelection, sheet: str | None = None) -> Table:
    grid = read_grid(path, partial(_score_header, selection), sheet)
    non_empty_rows = [row for row in grid.rows if "".join(row.cells).strip()]
    if not non_empty_rows:
        raise SetupError(f"{path} is empty.", "It needs a header such as text,label and a row for each case.")
    has_generated_header = non_empty_rows[0].line == 0  # JSON
    header_index = 0 if has_generated_header else _find_header_index(selection, non_empty_rows[:HEADER_SEARCH_ROWS])
    header = non_empty_rows[header_index]
    # Concatenated exports repeat the header.
    body = [row for row in non_empty_rows[header_index + 1 :] if row.cells != header.cells]
    names = [unescape_formula(normalize_line(cell)) for cell in header.cells]
    notes = list(grid.notes)
    if header_index:
        notes.append(f"The header is {grid.unit} {header.line}; the rows above it were skipped.")
    if grid.delimiter:
        while names and not names[-1]:
            names.pop()
        _reject_long_rows(path, body, header, len(names), grid.delimiter)
        short_lines = [row.line for row in body if len(row.cells) < len(names)]
        notes += build_row_notes(short_lines, grid.unit, "with fewer cells than the header")
    rows = [_align_row(row, len(names), unescape=bool(grid.delimiter)) for row in body]
    return Table(columns=tuple(names), header=header, rows=rows, grid=grid, notes=tuple(notes))


def _align_row(row: Row, width: int, *, unescape: bool) -> Row:
    cells = row.cells
    if unescape and "'" in "".join(cells):
        cells = [unescape_formula(cell) for cell in cells]
    if len(cells) != width:
        cells = cells[:width] + [""] * (width - len(cells))
    return row if cells is row.cells else Row(row.line, cells)


def _count_non_empty_cells(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row.cells)


def _find_header_index(selection: ColumnSelection, rows: Sequence[Row]) -> int:
    role_counts = [selection.count_matched_roles(row.cells) for row in rows]
    if 2 in role_counts:
        return role_counts.index(2)
    # A single known name may be a value ("question"), so it identifies the header only below title rows.
    widths = [_count_non_empty_cells(row) for row in rows]
    modal_width = Counter(widths).most_common(1)[0][0]
    for index, width in enumerate(widths):
        if role_counts[index] and (width > 1 or modal_width == 1):
            return index
        if width >= modal_width and not (modal_width == 1 and index == 0 and any(role_counts[1:2])):
            return index
    return 0


def _score_header(selection: ColumnSelection, rows: Sequence[Row]) -> HeaderScore:
    non_empty_rows = [row for row in rows if _count_non_empty_cells(row)]
    if not non_empty_rows:
        return HeaderScore(0, 0)
    header = non_empty_rows[_find_header_index(selection, non_empty_rows)]
    return HeaderScore(selection.count_matched_roles(header.cells), _count_non_empty_cells(header))


def _reject_long_rows(path: Path, rows: list[Row], header: Row, width: int, delimiter: str) -> None:
    """An unquoted delimiter in a text would shift the remainder of the text into the label column."""
    lengths = Counter(len(row.cells) for row in rows)
    expected_length = max(len(header.cells), lengths.most_common(1)[0][0] if rows else 0)
    for line, cells in rows:
        if len(cells) > width and ("".join(cells[width:]).strip() or (len(cells) > expected_length and width > 2)):
            raise SetupError(
                f"{path}, line {line} has {len(cells)} cells, but the header has {width}: "
                f"{quote_cell(f'{delimiter} '.join(cells), 60)}.",
                f"Put a cell that contains {delimiter!r} in double quotes, or name every column in the header.",
            )
