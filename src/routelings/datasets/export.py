"""Export a table as CSV, TSV, JSON or JSON Lines: redacted, safe for spreadsheets, and readable by `read_cases`."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.files import write_atomically
from routelings.core.redaction import create_redactor
from routelings.datasets.cases import Case
from routelings.datasets.cells import escape_formula
from routelings.datasets.labels import label_cells

Value = str | int | float | bool | tuple[str, ...] | None
"""A tuple is a row's labels."""

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def check_export_path(path: Path, *, source: Path | None = None) -> None:
    """Validate `path` before the rows are computed. `source` is an input file that must not be overwritten."""
    if path.suffix.lower() not in (*_DELIMITERS, ".json", ".jsonl") or path.is_dir():
        raise SetupError(f"Cannot export to {path}.", "Name a file that ends in .csv, .tsv, .json or .jsonl.")
    if source and source.exists() and path.exists() and path.samefile(source):
        raise SetupError(f"{path} is the file being read.", "Export to another name.")


def export_rows(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Value]]) -> None:
    """Write the table atomically, in the format of `path`'s suffix."""
    check_export_path(path)
    suffix = path.suffix.lower()
    redact = create_redactor()
    table = [[_redact_value(value, redact) for value in row] for row in rows]
    if suffix in _DELIMITERS:
        cells_by_column = [
            label_cells(value for value in column if isinstance(value, tuple)) for column in zip(*table, strict=True)
        ]
        body = (list(map(_format_cell, row, cells_by_column, strict=True)) for row in table)
        write_delimited(path, [list(map(escape_formula, columns)), *body], _DELIMITERS[suffix])
        return
    keys = _deduplicate_names(columns)
    records = [json.dumps(dict(zip(keys, row, strict=True)), ensure_ascii=False) for row in table]
    text = "".join(f"{record}\n" for record in records) if suffix == ".jsonl" else "[\n" + ",\n".join(records) + "\n]\n"
    _write_file(path, text.encode(errors="replace"))


def export_cases(path: Path, cases: Iterable[Case]) -> None:
    export_rows(path, ("text", "label"), ((case.text, case.labels) for case in cases))


def write_delimited(path: Path, rows: Iterable[Sequence[str]], delimiter: str, encoding: str = "utf-8") -> None:
    """Raise UnicodeEncodeError if `encoding` is a legacy encoding that lacks a character of `rows`."""
    buffer = io.StringIO(newline="")
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    text = buffer.getvalue()
    if not encoding.startswith("utf"):
        _write_file(path, text.encode(encoding))
        return
    # Without the byte-order mark, Excel decodes the file in the system's legacy encoding.
    _write_file(path, text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace"))


def _redact_value(value: Value, redact: Callable[[str], str]) -> Value:
    match value:
        case str():
            return redact(value)
        case tuple():
            return tuple(map(redact, value))
    return value


def _format_cell(value: Value, cells_by_labels: Mapping[tuple[str, ...], str]) -> str:
    match value:
        case str():
            return escape_formula(value)
        case tuple():
            return escape_formula(cells_by_labels[value])
    return "" if value is None else json.dumps(value)


def _write_file(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise SetupError(
            f"Cannot write {path}: {error.strerror}.", "Close it in other programs, free some space, or name another."
        ) from None


def _deduplicate_names(columns: Sequence[str]) -> list[str]:
    """A table may repeat a column name, but the keys of a JSON object must be unique."""
    keys: list[str] = []
    for name in columns:
        while name in keys:
            name += "_"
        keys.append(name)
    return keys
