"""A file's rows as strings, before header detection."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from routelings.core.errors import SetupError

MAX_ROWS = 1_000_000
MAX_MEGABYTES = 250
HEADER_SEARCH_ROWS = 50
SIZE_LIMIT_HINT = f"The limit is {MAX_ROWS:,} rows and {MAX_MEGABYTES} MB: use a sample of the file."


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True, kw_only=True)
class Grid:
    rows: list[Row]
    unit: str = "line"  # what Row.line counts
    delimiter: str = ""  # CSV and TSV only
    encoding: str = "utf-8"
    notes: tuple[str, ...] = ()


class HeaderScore(NamedTuple):
    """How well a candidate header matches the expected columns. Higher is better."""

    matched_role_count: int
    width: int


type HeaderScorer = Callable[[Sequence[Row]], HeaderScore]


def check_file_size(path: Path) -> None:
    megabytes = path.stat().st_size / 1e6
    if megabytes > MAX_MEGABYTES:
        raise SetupError(f"{path} has {megabytes:,.0f} MB.", SIZE_LIMIT_HINT)


def check_row_count(path: Path, row_count: int) -> None:
    if row_count > MAX_ROWS + HEADER_SEARCH_ROWS:
        raise SetupError(f"{path} has too many rows.", SIZE_LIMIT_HINT)


def format_value(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case float() if value.is_integer():  # a spreadsheet stores the label 3 as 3.0
            return str(int(value))
        case bool() | list() | dict():
            return json.dumps(value, ensure_ascii=False)
    return str(value)
