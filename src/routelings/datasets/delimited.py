"""Read the rows of a CSV or TSV file."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.datasets.decoding import decode_file
from routelings.datasets.grid import (
    HEADER_SEARCH_ROWS,
    MAX_MEGABYTES,
    MAX_ROWS,
    Grid,
    HeaderScore,
    HeaderScorer,
    Row,
    check_row_count,
)

_DELIMITERS = ",;\t|"


def read_delimited(path: Path, score_header: HeaderScorer) -> Grid:
    csv.field_size_limit(MAX_MEGABYTES * 10**6)
    text, encoding, notes = decode_file(path)
    lines = io.StringIO(text, newline="").readlines()

    def score_delimiter(delimiter: str) -> HeaderScore:
        reader = csv.reader(lines[: HEADER_SEARCH_ROWS * 20], delimiter=delimiter, skipinitialspace=True)
        return score_header([Row(0, cells) for cells in islice(reader, HEADER_SEARCH_ROWS)])

    delimiter = max(_DELIMITERS, key=score_delimiter)
    if '"' not in text:  # each line is a row, so the row count is known before parsing
        check_row_count(path, len(lines))
    rows = _parse_unquoted_tsv(path, lines) if delimiter == "\t" else None
    rows = rows or list(islice(_parse_rows(path, lines, delimiter), MAX_ROWS + HEADER_SEARCH_ROWS + 1))
    check_row_count(path, len(rows))
    return Grid(rows=rows, delimiter=delimiter, encoding=encoding, notes=notes)


def _parse_unquoted_tsv(path: Path, lines: list[str]) -> list[Row] | None:
    """Return the rows if every line is a complete row and parsing with quotes would fail or merge lines."""
    rows = [Row(number, line.rstrip("\r\n").split("\t")) for number, line in enumerate(lines, 1) if line.strip()]
    if len({len(row.cells) for row in rows}) != 1:
        return None
    with suppress(SetupError):
        if sum(bool(lines[row.line - 1].strip()) for row in _parse_rows(path, lines, "\t")) == len(rows):
            return None
    return rows


def _parse_rows(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield Row(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error:
        raise SetupError(
            f"{path}, line {line_number}: a cell opens with a quote that does not close at the cell's end.",
            'Put the whole cell in quotes, and double each quote inside it ("").',
        ) from None
