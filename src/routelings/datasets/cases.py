"""Read labelled cases from a CSV, TSV, JSON, JSON Lines or xlsx file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.suggestions import Suggestion, SuggestionNote
from routelings.core.text import format_count
from routelings.datasets.cells import normalize_text, quote_cell
from routelings.datasets.columns import ColumnDetector, ColumnSelection
from routelings.datasets.errors import EmptyColumnError
from routelings.datasets.html_text import extract_text, find_html_cells
from routelings.datasets.labels import parse_label_cells
from routelings.datasets.notes import build_row_notes, format_items
from routelings.datasets.table import Table, read_table

MIN_ROWS_PER_LABEL = 3  # a label with fewer rows is reported as rare


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    text: str
    labels: tuple[str, ...]
    line: int = 0
    cells: Sequence[str] = ()  # the entire row, in the order of Dataset.columns


@dataclass(frozen=True, kw_only=True)
class Dataset:
    path: Path
    columns: tuple[str, ...]
    text_columns: tuple[int, ...]
    label_column: int | None  # the first, if the header repeats its name
    rows: Sequence[Case]  # in file order, including rows without a text or a label
    notes: tuple[str, ...]  # what was skipped, merged or inferred; front ends must show these

    @cached_property
    def cases(self) -> list[Case]:
        """The rows that can be scored."""
        return [row for row in self.rows if row.text and row.labels]

    @cached_property
    def unlabelled(self) -> list[Case]:
        return [row for row in self.rows if row.text and not row.labels]

    @cached_property
    def label_counts(self) -> Counter[str]:
        return Counter(label for case in self.cases for label in case.labels)


def read_cases(
    path: Path,
    *,
    text: Sequence[str] = (),
    label: str | None = None,
    sheet: str | None = None,
    routes: Sequence[str] = (),
    need_labels: bool = True,
) -> Dataset:
    """Read `path`, or raise a SetupError that names the cause.

    `text` and `label` are column names. Labels that match one of `routes` take its spelling.
    """
    selection = ColumnSelection(text=text, label=label)
    return build_dataset(path, read_table(path, selection, sheet), selection, routes=routes, need_labels=need_labels)


def build_dataset(
    path: Path, table: Table, selection: ColumnSelection, *, routes: Sequence[str] = (), need_labels: bool = True
) -> Dataset:
    """Extract the texts and labels of `table`, which was read from `path`."""
    if not table.rows:
        raise SetupError(f"{path} has a header but no rows.", "Add a row for each case.")
    detector = ColumnDetector(path, table.columns, table.rows)
    text_indices, label_indices = detector.detect_columns(selection, require_label=need_labels)
    texts, text_notes = extract_texts(table, text_indices)
    row_labels, label_notes = _extract_labels(table, label_indices, routes)
    rows = [
        Case(text=row_text, labels=labels, line=line, cells=cells)
        for (line, cells), row_text, labels in zip(table.rows, texts, row_labels, strict=True)
    ]
    text_names = [table.columns[index] for index in text_indices]
    label_names = [table.columns[index] for index in label_indices[:1]]
    if not any(texts):
        raise EmptyColumnError(path, "text", text_names)
    if need_labels and not any(row.text and row.labels for row in rows):
        raise EmptyColumnError(path, "label", label_names)

    notes = [*table.notes, *text_notes, *label_notes, *_build_quality_notes(rows, table.grid.unit, need_labels)]
    if table.grid.delimiter:
        merged_lines = _find_merged_row_line_numbers(rows, table.grid.delimiter, label_indices)
        notes += build_row_notes(merged_lines, "line", "whose text may contain other rows: look for a stray quote")
    if len(table.columns) > 2 and not (selection.text and selection.label):
        text_clause = f"The text is {' and '.join(map(quote_cell, text_names))}"
        label_clause = f", and the label is {quote_cell(label_names[0])}" if label_names else ""
        notes.insert(0, SuggestionNote(f"{text_clause}{label_clause}.", Suggestion.CHOOSE_COLUMNS))
    return Dataset(
        path=path,
        columns=table.columns,
        text_columns=tuple(text_indices),
        label_column=label_indices[0] if label_indices else None,
        rows=rows,
        notes=tuple(notes),
    )


def extract_texts(table: Table, column_indices: Sequence[int]) -> tuple[list[str], list[str]]:
    """Return the plain text of each row, with its columns joined, and notes."""
    columns = []
    html_lines: set[int] = set()
    for column_index in column_indices:
        cells = [normalize_text(row.cells[column_index]) for row in table.rows]
        for row_index in find_html_cells(cells):
            cells[row_index] = normalize_text(extract_text(cells[row_index]))
            html_lines.add(table.rows[row_index].line)
        columns.append(cells)
    notes = build_row_notes(sorted(html_lines), table.grid.unit, "converted from HTML to text")
    if len(columns) == 1:
        return columns[0], notes
    return ["\n\n".join(filter(None, parts)) for parts in zip(*columns, strict=True)], notes


def normalize_case_text(text: str) -> str:
    """Return a key that ignores case and whitespace."""
    return " ".join(text.casefold().split())


def _extract_labels(
    table: Table, column_indices: Sequence[int], routes: Sequence[str]
) -> tuple[list[tuple[str, ...]], list[str]]:
    """Return the labels of each row, and notes."""
    labels_by_cell, notes = parse_label_cells(
        (row.cells[index] for row in table.rows for index in column_indices), routes
    )
    if len(column_indices) == 1:
        return [labels_by_cell[row.cells[column_indices[0]]] for row in table.rows], notes
    if column_indices:
        name = quote_cell(table.columns[column_indices[0]])
        notes.insert(0, f"Read the {len(column_indices)} columns named {name} as one column with several labels.")
    return [
        tuple(dict.fromkeys(label for index in column_indices for label in labels_by_cell[row.cells[index]]))
        for row in table.rows
    ], notes


def _find_merged_row_line_numbers(rows: Sequence[Case], delimiter: str, label_indices: Sequence[int]) -> list[int]:
    """Two stray quotes merge the rows between them into one valid cell, whose first line then contains a label."""
    label_values = {row.cells[index] for row in rows for index in label_indices} - {""}
    first_lines = ((row.line, row.text.partition("\n")[0]) for row in rows if "\n" in row.text)
    return [line for line, first_line in first_lines if not label_values.isdisjoint(first_line.split(delimiter)[1:])]


def _build_quality_notes(rows: Sequence[Case], unit: str, require_labels: bool) -> list[str]:
    first_occurrences: dict[str, Case] = {}
    duplicate_lines: list[int] = []
    conflict_lines: list[int] = []
    label_counts: Counter[str] = Counter()
    for row in rows:
        if row.text and row.labels:
            for label in row.labels:
                label_counts[label] += 1
            original = first_occurrences.setdefault(normalize_case_text(row.text), row)
            if original is not row:
                (duplicate_lines if set(original.labels) == set(row.labels) else conflict_lines).append(row.line)
    notes = build_row_notes([row.line for row in rows if not row.text], unit, "with no text, skipped")
    if require_labels:
        notes += build_row_notes([row.line for row in rows if row.text and not row.labels], unit, "with no label")
    notes += build_row_notes(duplicate_lines, unit, "duplicating an earlier one")
    notes += build_row_notes(conflict_lines, unit, "duplicating an earlier text under another label")
    if rare_labels := [label for label, row_count in label_counts.items() if row_count < MIN_ROWS_PER_LABEL]:
        names = format_items(list(map(quote_cell, rare_labels)))
        notes.append(
            f"{format_count(len(rare_labels), 'rare label')}, with fewer than {MIN_ROWS_PER_LABEL} rows: {names}."
        )
    return notes
