"""Read the rows of a JSON or JSON Lines file."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from routelings.core.errors import SetupError
from routelings.datasets.decoding import decode_file
from routelings.datasets.grid import Grid, Row, check_row_count, format_value

_ROW_FORMAT_HINT = 'Write each row as {"text": "...", "label": "..."}.'


def read_json(path: Path) -> Grid:
    text, encoding, notes = decode_file(path)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        return Grid(rows=[])
    first_line = lines[0][1].strip()
    if first_line.startswith("{") and first_line.endswith("}") and (len(lines) > 1 or path.suffix.lower() != ".json"):
        check_row_count(path, len(lines))
        grid = _build_grid(path, ((number, _parse_json(path, line, number)) for number, line in lines), "line")
    else:
        records = _extract_records(path, _parse_json(path, text, 1))
        check_row_count(path, len(records))
        grid = _build_grid(path, enumerate(records, 1), "record")
    return replace(grid, encoding=encoding, notes=notes)


def _extract_records(path: Path, document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {key: value for key, value in document.items() if value and isinstance(value, list)}
    record_keys = [key for key, value in lists.items() if isinstance(value[0], dict)]  # {"tickets": [...], "count": 2}
    if len(record_keys) > 1:
        raise SetupError(f"{path} contains several lists of rows: {', '.join(record_keys)}.", "Keep one of them.")
    if record_keys:
        return lists[record_keys[0]]
    if not lists or len(lists) < len(document):
        return [document]
    if len({len(value) for value in lists.values()}) > 1:  # one list for each column: {"text": [...], "label": [...]}
        raise SetupError(f"{path} contains lists of different lengths: {', '.join(lists)}.", _ROW_FORMAT_HINT)
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def _parse_json(path: Path, text: str, first_line_number: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        position = f"line {first_line_number + error.lineno - 1}, column {error.colno}"
        raise SetupError(f"{path}, {position}: not valid JSON ({error.msg}).", "Fix it or export it again.") from None
    except (RecursionError, ValueError) as error:
        raise SetupError(f"{path} cannot be read as JSON ({error}).", "Export it again.") from None


def _build_grid(path: Path, records: Iterable[tuple[int, Any]], unit: str) -> Grid:
    """Keys that differ only in case share a column, unless one record has both."""
    column_names: dict[str, str] = {}
    flat_records = []
    for number, record in records:
        if not isinstance(record, dict):
            raise SetupError(f"{path}, {unit} {number}: not a JSON object.", _ROW_FORMAT_HINT)
        cells: dict[str, str] = {}
        for key, value in _flatten_record(record):
            name = column_names.setdefault(key.strip().casefold(), key)
            cells[column_names.setdefault(f"\0{key}", key) if name in cells else name] = value
        flat_records.append((number, cells))
    header = list(dict.fromkeys(column_names.values()))
    rows = [Row(number, [cells.get(name, "") for name in header]) for number, cells in flat_records]
    return Grid(rows=[Row(0, header), *rows], unit=unit)


def _flatten_record(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{key}.")
        else:
            yield prefix + key, format_value(value)
