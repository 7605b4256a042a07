"""Read the rows of one sheet of a workbook."""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from routelings.core.errors import SetupError
from routelings.datasets.cells import normalize_line, quote_cell
from routelings.datasets.errors import AmbiguousSheetError, SheetNotFoundError
from routelings.datasets.grid import (
    HEADER_SEARCH_ROWS,
    MAX_MEGABYTES,
    SIZE_LIMIT_HINT,
    Grid,
    HeaderScorer,
    Row,
    check_row_count,
    format_value,
)
from routelings.datasets.notes import format_items

if TYPE_CHECKING:
    from python_calamine import CalamineSheet


def read_workbook(path: Path, score_header: HeaderScorer, sheet_name: str | None) -> Grid:
    """Without `sheet_name`, read the visible sheet whose header matches best."""
    sheets = _load_sheets(path, sheet_name)
    if not sheets:
        return Grid(rows=[])
    sheet = _select_sheet(path, sheets, score_header)
    check_row_count(path, sheet.height)
    rows = _convert_rows(sheet.to_python(skip_empty_area=False))
    if _supports_merged_cells(path):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:  # a vertically merged value applies to each row
            for row in rows[top + 1 : bottom + 1]:
                row.cells[left : left + 1] = rows[top].cells[left : left + 1]
    skipped_names = [quote_cell(other.name) for other in sheets if other is not sheet]
    notes = (
        (f"Read the sheet {quote_cell(sheet.name)}, and not {format_items(skipped_names)}.",) if skipped_names else ()
    )
    return Grid(rows=rows, unit="row", notes=notes)


def read_sheet_sizes(path: Path) -> dict[str, int]:
    return {sheet.name: sheet.height for sheet in _load_sheets(path, None)}


def _load_sheets(path: Path, sheet_name: str | None) -> list[CalamineSheet]:
    """Load the sheet `sheet_name`, or else all visible sheets. Empty sheets are omitted."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_uncompressed_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if sheet_name is None:
                names = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
            else:
                names = [_resolve_sheet_name(path, sheet_name, [sheet.name for sheet in worksheets])]
            load_merged_cells = _supports_merged_cells(path)
            sheets = [workbook.get_sheet_by_name(name, load_merged_cells=load_merged_cells) for name in names]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise SetupError(
            f"{path} cannot be opened as a workbook ({error}).", "Save it again, with no password, or as CSV."
        ) from None
    return [sheet for sheet in sheets if sheet.height]


def _resolve_sheet_name(path: Path, requested_name: str, names: list[str]) -> str:
    if requested_name in names:
        return requested_name
    for name in names:
        if normalize_line(name).casefold() == normalize_line(requested_name).casefold():
            return name
    raise SheetNotFoundError(path, requested_name, names)


def _select_sheet(path: Path, sheets: list[CalamineSheet], score_header: HeaderScorer) -> CalamineSheet:
    scores = [
        score_header(_convert_rows(sheet.to_python(nrows=HEADER_SEARCH_ROWS))).matched_role_count for sheet in sheets
    ]
    candidates = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
    if len(candidates) > 1:
        raise AmbiguousSheetError(path, [sheet.name for sheet in candidates])
    return candidates[0]


def _convert_rows(values: Iterable[Iterable[object]]) -> list[Row]:
    return [Row(number, [format_value(value) for value in row]) for number, row in enumerate(values, 1)]


def _supports_merged_cells(path: Path) -> bool:
    return path.suffix.lower() != ".ods"


def _check_uncompressed_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > 4 * MAX_MEGABYTES * 1e6:  # a sheet's XML is about four times the size of its CSV
            raise SetupError(f"{path} has {size / 1e6:,.0f} MB uncompressed.", SIZE_LIMIT_HINT)
