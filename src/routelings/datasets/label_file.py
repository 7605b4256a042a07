"""A user's data file whose labels are edited in place, while other programs may edit it too."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from filelock import SoftFileLock, Timeout
from routelings.core.errors import SetupError
from routelings.core.files import write_atomically
from routelings.core.text import format_count
from routelings.datasets.cases import Dataset, build_dataset
from routelings.datasets.cells import escape_formula, quote_cell
from routelings.datasets.columns import ColumnSelection
from routelings.datasets.delimited_editor import DelimitedEditor
from routelings.datasets.errors import ColumnNotFoundError
from routelings.datasets.export import write_delimited
from routelings.datasets.grid import Row, check_file_size
from routelings.datasets.json_editor import ColumnarJsonError, JsonEditor
from routelings.datasets.labels import label_cells
from routelings.datasets.table import Table, read_table

_DEFAULT_COLUMN_NAME = "label"
_BYTE_ORDER_MARK = "\ufeff"
_LOCK_TIMEOUT_SECONDS = 10
_NOT_SAVED = "The answer was not saved."


class RowKey(NamedTuple):
    """Identifies a row after other rows were inserted, deleted or sorted."""

    text: str
    occurrence: int  # the number of earlier rows with the same text


@dataclass(frozen=True, kw_only=True, slots=True)
class LabelRow:
    index: int  # zero-based, among the rows after the header; blank lines are not rows
    line: int
    labels: tuple[str, ...]


class RowConflictError(SetupError):
    """Another program deleted the row, or changed its text or its label."""

    def __init__(self, path: Path, key: RowKey) -> None:
        super().__init__(f"Another program changed the row {quote_cell(key.text)} in {path}.", "Its edit was kept.")
        self.path = path
        self.key = key


class LabelFile:
    """`rows` holds the rows that have a text, in file order."""

    def __init__(self, path: Path, selection: ColumnSelection, sheet: str | None = None) -> None:
        self.path = path
        self.notes: list[str] = []
        self.load_count = 0
        self._selection = selection
        self._sheet = sheet
        self._load_file()
        self.notes += self._dataset.notes

    @property
    def column_name(self) -> str:
        return self._dataset.columns[self._column_index]

    def is_editable(self) -> bool:
        """Return whether labels can be written without changing anything else in the file."""
        return os.access(self.path, os.W_OK) and self._get_editor() is not None

    def reload_if_changed(self) -> None:
        """Read the file again, and increment `load_count`, if another program has changed it."""
        if self._read_content() != self._content:
            self._load_file()

    def write_labels(self, key: RowKey, labels: Sequence[str], *, expected_labels: Sequence[str] = ()) -> None:
        """Save `labels` for the row `key`, or clear its label if they are empty.

        Raises `RowConflictError` unless the file still has that row with `expected_labels`.
        """
        try:
            # A soft lock's file is deleted on release, so nothing remains in the user's directory.
            with SoftFileLock(self.path.with_name(f".{self.path.name}.label-lock"), timeout=_LOCK_TIMEOUT_SECONDS):
                self.reload_if_changed()
                if key not in self.rows or self.rows[key].labels != tuple(expected_labels):
                    raise RowConflictError(self.path, key)
                self._write_record(key, tuple(labels))
        except Timeout:
            raise SetupError(f"Another routelings process is writing {self.path}.", _NOT_SAVED) from None
        except UnicodeEncodeError:
            cause = f"The encoding of {self.path}, {self._table.grid.encoding}, cannot represent this route name."
            raise SetupError(cause, "Choose another name, or save the file as UTF-8.") from None
        except OSError as error:
            raise SetupError(f"Cannot write {self.path}: {error.strerror}.", _NOT_SAVED) from None

    def write_csv_copy(self, path: Path) -> None:
        """Write every column and row to `path`, unredacted and at the same row indexes."""
        width = len(self._table.columns)
        cells_by_line = {row.line: row.cells for row in self._table.rows}
        rows = [cells_by_line.get(row.line, [""] * width) for row in _list_data_rows(self._table)]
        write_delimited(path, (list(map(escape_formula, cells)) for cells in (self._table.columns, *rows)), ",")

    def _read_content(self) -> bytes:
        try:
            check_file_size(self.path)
            return self.path.read_bytes()
        except OSError as error:
            raise SetupError(f"Cannot read {self.path}: {error.strerror}.", "Check the path.") from None

    def _load_file(self) -> None:
        content = self._read_content()
        table = read_table(self.path, self._selection, self._sheet)
        if self._read_content() != content:
            raise SetupError(f"Another program is writing {self.path}.", "Try again.")
        dataset, self.has_label_column = _build_dataset_with_label_column(self.path, table, self._selection)
        assert dataset.label_column is not None
        self.load_count += 1
        self._content = content
        self._table = table
        self._dataset = dataset
        self._column_index = dataset.label_column
        self._editor: DelimitedEditor | JsonEditor | None = None
        self._original_segments: dict[int, str] = {}
        self._label_cells = {case.cells[self._column_index] for case in dataset.rows}
        indices_by_line = {row.line: index for index, row in enumerate(_list_data_rows(table))}
        occurrences: Counter[str] = Counter()
        self.rows: dict[RowKey, LabelRow] = {}
        for case in dataset.rows:
            if case.text:
                row = LabelRow(index=indices_by_line[case.line], line=case.line, labels=case.labels)
                self.rows[RowKey(case.text, occurrences[case.text])] = row
                occurrences[case.text] += 1

    def _get_editor(self) -> DelimitedEditor | JsonEditor | None:
        grid = self._table.grid
        if self._editor or grid.unit == "row":  # a workbook
            return self._editor
        with suppress(UnicodeError, ColumnarJsonError):
            text = self._content.decode(grid.encoding)
            if text.encode(grid.encoding) != self._content:
                return None
            self._prefix = _BYTE_ORDER_MARK if text.startswith(_BYTE_ORDER_MARK) else ""
            text = text.removeprefix(self._prefix)
            if grid.delimiter:
                new_column_name = None if self.has_label_column else self.column_name
                self._editor = DelimitedEditor(text, self._table, self._column_index, new_column_name)
            else:
                labelled_line = next((row.line for row in self.rows.values() if row.labels), None)
                self._editor = JsonEditor(text, self._table, self.column_name, labelled_line)
        return self._editor

    def _write_record(self, key: RowKey, labels: tuple[str, ...]) -> None:
        editor = self._get_editor()
        if editor is None:
            raise SetupError(f"Another program saved {self.path} in a format that cannot be edited.", _NOT_SAVED)
        row = self.rows[key]
        index = editor.get_segment_index(row.line)
        if not row.labels:
            self._original_segments[index] = editor.segments[index]
        segments = editor.segments.copy()
        if not labels and index in self._original_segments:
            segments[index] = self._original_segments[index]
        else:
            segments[index] = editor.format_record(index, labels, self._label_cells)
        content = (self._prefix + "".join(segments)).encode(self._table.grid.encoding)
        write_atomically(self.path, content)
        editor.segments = segments
        self._content = content
        self._label_cells.update(label_cells([labels], self._label_cells).values())
        self.rows[key] = replace(row, labels=labels)


def open_label_file(path: Path, selection: ColumnSelection, sheet: str | None, *, for_writing: bool) -> LabelFile:
    """Open `path`, or its CSV copy if `path` cannot be edited in place. Only `for_writing` creates that copy."""
    source = LabelFile(path, selection, sheet)
    sheet_suffix = "." + re.sub(r"\W+", "-", sheet.casefold()) if sheet else ""
    copy_path = path.with_name(f"{path.stem}{sheet_suffix}.labelled.csv")
    if not (for_writing or copy_path.exists()) or source.is_editable():
        return source
    if not copy_path.exists():
        source.write_csv_copy(copy_path)
    copy = LabelFile(copy_path, selection)
    copy.notes.insert(0, f"{path} cannot be edited in place and stays unchanged. The labels are in {copy_path}.")
    if missing_count := len(source.rows.keys() - copy.rows.keys()):
        missing_rows = format_count(missing_count, "row")
        copy.notes.append(f"{copy_path} lacks {missing_rows} of {path}. Add them, or rename it to start a new copy.")
    return copy


def _list_data_rows(table: Table) -> list[Row]:
    """Return the rows that other tools count, which include rows of empty cells."""
    is_json = table.header.line == 0
    return [row for row in table.grid.rows if row.line > table.header.line and (row.cells or is_json)]


def _build_dataset_with_label_column(path: Path, table: Table, selection: ColumnSelection) -> tuple[Dataset, bool]:
    """Return the dataset, with an empty label column appended if `table` has none, and whether it has one."""
    try:
        dataset = build_dataset(path, table, selection, need_labels=False)
        if dataset.label_column is not None:
            return dataset, True
    except ColumnNotFoundError as error:
        if error.role != "label":
            raise
    name = selection.label or _DEFAULT_COLUMN_NAME
    rows = [Row(row.line, [*row.cells, ""]) for row in table.rows]
    extended_table = replace(table, columns=(*table.columns, name), rows=rows)
    return build_dataset(path, extended_table, replace(selection, label=name), need_labels=False), False
