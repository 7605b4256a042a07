"""Errors about a data file's columns, sheets and labels. Front ends use their fields, never their text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from routelings.core.errors import SetupError
from routelings.core.suggestions import Suggestion
from routelings.datasets.cells import quote_cell
from routelings.datasets.notes import format_items

type ColumnRole = Literal["text", "label"]

UNLABELLED_FILE_HINT = "If the rows have no labels yet, `routelings label` adds them."

_MAX_LISTED_NAMES = 30


def _format_names(names: Sequence[str]) -> str:
    return format_items([quote_cell(name, 80) for name in names if name], _MAX_LISTED_NAMES)


class AmbiguousColumnError(SetupError):
    """No header identifies the column for `role`, or several do. `candidates` maps names to sample values."""

    def __init__(self, path: Path, role: ColumnRole, candidates: Mapping[str, str], *, has_matches: bool) -> None:
        problem = "several columns that could be" if has_matches else "no column that is clearly"
        options = [f"\n  --{role} {quote_cell(name, 80)}  ({sample})" for name, sample in candidates.items()]
        fix = "If the file has no header, add one. Otherwise name the column:" + "".join(options[:_MAX_LISTED_NAMES])
        if role == "label" and not has_matches:
            fix += f"\n{UNLABELLED_FILE_HINT}"
        super().__init__(f"{path} has {problem} the {role}.", fix)
        self.path = path
        self.role = role
        self.candidates = candidates


class ColumnNotFoundError(SetupError):
    """The header has no column `name`."""

    def __init__(self, path: Path, role: ColumnRole, name: str, columns: Sequence[str]) -> None:
        cause = f"{path} has no column {quote_cell(name)} for the {role}."
        super().__init__(cause, f"Its columns are {_format_names(columns)}.")
        self.path = path
        self.role = role
        self.name = name
        self.columns = columns


class EmptyColumnError(SetupError):
    """No row has a usable value in the column for `role`."""

    def __init__(self, path: Path, role: ColumnRole, names: Sequence[str]) -> None:
        values = "a text" if role == "text" else "both a text and a label"
        suggestion = Suggestion.CHOOSE_TEXT_COLUMN if role == "text" else Suggestion.CHOOSE_LABEL_COLUMN
        cause = f"No row of {path} has {values} ({role} column: {_format_names(names)})."
        super().__init__(cause if role == "text" else f"{cause} {UNLABELLED_FILE_HINT}", suggestion)
        self.path = path
        self.role = role
        self.names = names


class AmbiguousSheetError(SetupError):
    """Several sheets match the expected columns equally well."""

    def __init__(self, path: Path, candidates: Sequence[str]) -> None:
        options = "".join(f"\n  --sheet {quote_cell(name, 80)}" for name in candidates[:_MAX_LISTED_NAMES])
        super().__init__(f"{path} has several sheets that could contain the cases.", f"Name the sheet:{options}")
        self.path = path
        self.candidates = candidates


class SheetNotFoundError(SetupError):
    """The file has no sheet `name`. `sheet_names` is empty if it is not a workbook."""

    def __init__(self, path: Path, name: str, sheet_names: Sequence[str]) -> None:
        fix = f"Its sheets are {_format_names(sheet_names)}." if sheet_names else "Only a workbook has sheets."
        super().__init__(f"{path} has no sheet {quote_cell(name)}.", fix)
        self.path = path
        self.name = name
        self.sheet_names = sheet_names


class LabelCountError(SetupError):
    """The label column has too few or too many distinct values for a router."""

    def __init__(self, path: Path, labels: Sequence[str], row_count: int, max_label_count: int) -> None:
        sample = format_items([quote_cell(label) for label in labels], 3)
        if len(labels) == 1:
            cause = f"{path} has only one label, {sample}. A router needs at least two."
        else:
            cause = (
                f"{path} has {len(labels):,} different labels in {row_count:,} rows: {sample}. "
                f"A router needs labels that repeat, and at most {max_label_count:,}."
            )
        super().__init__(cause, Suggestion.CHOOSE_LABEL_COLUMN)
        self.path = path
        self.labels = labels
        self.row_count = row_count
