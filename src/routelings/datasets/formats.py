"""Select a reader by the file's suffix."""

from pathlib import Path

from routelings.core.errors import SetupError
from routelings.datasets.delimited import read_delimited
from routelings.datasets.errors import SheetNotFoundError
from routelings.datasets.grid import Grid, HeaderScorer, check_file_size
from routelings.datasets.json_rows import read_json
from routelings.datasets.workbook import read_sheet_sizes, read_workbook

_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}


def read_grid(path: Path, score_header: HeaderScorer, sheet: str | None = None) -> Grid:
    suffix = path.suffix.lower()
    try:
        check_file_size(path)
        if suffix in _WORKBOOK_SUFFIXES:
            return read_workbook(path, score_header, sheet)
        if sheet is not None:
            raise SheetNotFoundError(path, sheet, ())
        return read_json(path) if suffix in _JSON_SUFFIXES else read_delimited(path, score_header)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror or error}.", "Check the path.") from None


def list_sheets(path: Path) -> dict[str, int]:
    """Return the row count of each visible, non-empty sheet. Only a workbook has any."""
    return read_sheet_sizes(path) if path.suffix.lower() in _WORKBOOK_SUFFIXES else {}
