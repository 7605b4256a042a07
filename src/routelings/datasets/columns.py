"""Detect the text columns and the label columns."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.suggestions import Suggestion
from routelings.datasets.cells import quote_cell
from routelings.datasets.errors import UNLABELLED_FILE_HINT, AmbiguousColumnError, ColumnNotFoundError, ColumnRole
from routelings.datasets.grid import Row

_SUBJECT_NAMES = {"subject", "title", "summary", "short description"}
# In order of priority: a tier applies only if no column name is in an earlier one.
_TEXT_TIERS = (
    {"text", "ticket", "message", "query", "utterance", "body"},
    {"description", "question", "request", "content", "input", "inputs", "sentence", "prompt"},
    {"details", "detail"},
    _SUBJECT_NAMES,
)
_LABEL_TIERS = (
    {"label", "labels", "category", "categories", "intent", "intents"},
    {"route", "routes", "class", "topic", "expected", "expected output"},
)
_TEXT_NAMES = set[str]().union(*_TEXT_TIERS)
_LABEL_NAMES = set[str]().union(*_LABEL_TIERS)
_ENTITY_PREFIX = re.compile(r"^(?:ticket|issue|customer|user|message|email|fields) ")
_IDENTIFIER = re.compile(r"\S*\d\S*")
_SAMPLE_ROW_COUNT = 1000
_MAX_NAME_LENGTH = 200


def _normalize_name(name: str) -> str:
    return " ".join(re.split(r"[\s_.\-]+", unicodedata.normalize("NFKC", name).casefold())).strip(" :*\ufeff")


def _get_base_name(name: str) -> str:
    """Return "description" for "Ticket Description"."""
    return _ENTITY_PREFIX.sub("", _normalize_name(name))


def _sample_values(rows: Sequence[Row], index: int) -> list[str]:
    return [value for row in rows[:_SAMPLE_ROW_COUNT] if (value := row.cells[index].strip())]


def describe_values(rows: Sequence[Row], index: int) -> str:
    """Format up to three distinct values of the column at `index`."""
    values = list(dict.fromkeys(_sample_values(rows, index)))
    return f"such as {', '.join(quote_cell(value, 30) for value in values[:3])}" if values else "empty"


@dataclass(frozen=True, kw_only=True)
class ColumnSelection:
    """The column names that the user specified. Unspecified columns are detected from the header."""

    text: Sequence[str] = ()
    label: str | None = None

    def count_matched_roles(self, cells: Sequence[str]) -> int:
        """Count how many of the two roles, text and label, have a column name in `cells`."""
        short_cells = [cell for cell in cells if len(cell) < _MAX_NAME_LENGTH]
        names = set(map(_normalize_name, short_cells))
        base_names = set(map(_get_base_name, short_cells))
        has_text = names & set(map(_normalize_name, self.text)) if self.text else base_names & _TEXT_NAMES
        has_label = _normalize_name(self.label) in names if self.label else base_names & _LABEL_NAMES
        return bool(has_text) + bool(has_label)


class ColumnDetector:
    def __init__(self, path: Path, names: Sequence[str], rows: Sequence[Row]) -> None:
        self._path = path
        self._names = names
        self._rows = rows

    def detect_columns(self, selection: ColumnSelection, *, require_label: bool) -> tuple[list[int], list[int]]:
        """Return the indices of the text columns and of the label columns."""
        label_indices = self._find_by_name(selection.label, "label") if selection.label else []
        text_indices = [index for name in selection.text for index in self._find_by_name(name, "text")]
        text_indices = text_indices or self._detect_text_columns(label_indices)
        if shared_indices := set(label_indices) & set(text_indices):
            name = quote_cell(self._names[min(shared_indices)])
            raise SetupError(f"The text and the label are the same column, {name}.", Suggestion.CHOOSE_COLUMNS)
        if not label_indices:
            label_indices = self._resolve_candidates(self._find_by_tier(_LABEL_TIERS, text_indices), "label")
        if not label_indices and require_label:
            candidates = [index for index, name in enumerate(self._names) if name and index not in text_indices]
            raise self._build_error("label", candidates, has_matches=False)
        return text_indices, label_indices

    def _detect_text_columns(self, label_indices: Sequence[int]) -> list[int]:
        all_indices = range(len(self._names))
        excluded = [index for index in all_indices if index in label_indices or self._is_identifier_column(index)]
        body_indices = self._resolve_candidates(self._find_by_tier(_TEXT_TIERS, excluded), "text")
        if not body_indices:
            raise self._build_error("text", all_indices, has_matches=False)
        if _normalize_name(self._names[body_indices[0]]) == "text":
            return body_indices
        return self._find_by_tier([_SUBJECT_NAMES], excluded + body_indices)[:1] + body_indices

    def _find_by_name(self, name: str, role: ColumnRole) -> list[int]:
        exact = [index for index, column in enumerate(self._names) if column == name]
        similar = [
            index for index, column in enumerate(self._names) if _normalize_name(column) == _normalize_name(name)
        ]
        if not (exact or similar):
            raise ColumnNotFoundError(self._path, role, name, self._names)
        return self._resolve_candidates(exact or similar, role)

    def _find_by_tier(self, tiers: Sequence[set[str]], excluded: Sequence[int]) -> list[int]:
        base_names = {index: _get_base_name(name) for index, name in enumerate(self._names) if index not in excluded}
        for tier in tiers:
            if indices := [index for index, base_name in base_names.items() if base_name in tier]:
                return indices
        return []

    def _resolve_candidates(self, candidates: list[int], role: ColumnRole) -> list[int]:
        """Reduce `candidates` to one column, or to label columns of one name: a tracker writes one for each label."""
        if len(candidates) < 2 or (role == "label" and self._have_same_name(candidates)):
            return candidates
        # Empty columns and exact copies cause no ambiguity.
        by_content = {tuple(row.cells[index].strip() for row in self._rows): index for index in reversed(candidates)}
        distinct = sorted(index for cells, index in by_content.items() if any(cells)) or candidates[:1]
        if len(distinct) > 1 and not (role == "label" and self._have_same_name(distinct)):
            raise self._build_error(role, distinct, has_matches=True)
        return distinct

    def _have_same_name(self, indices: Sequence[int]) -> bool:
        return len({self._names[index] for index in indices}) == 1

    def _is_identifier_column(self, index: int) -> bool:
        """A column named Ticket often contains the ticket number."""
        if _get_base_name(self._names[index]) not in ("ticket", "request"):
            return False
        values = _sample_values(self._rows, index)
        return bool(values) and all(_IDENTIFIER.fullmatch(value) and value.isascii() for value in values)

    def _build_error(self, role: ColumnRole, candidates: Sequence[int], *, has_matches: bool) -> SetupError:
        if not candidates:
            names = ", ".join(quote_cell(name) for name in self._names if name)
            fix = f"It has only {names}: add a column named {role}."
            if role == "label":
                fix += f" {UNLABELLED_FILE_HINT}"
            return SetupError(f"{self._path} has no {role} column.", fix)
        if has_matches and self._have_same_name(candidates):
            name = quote_cell(self._names[candidates[0]])
            return SetupError(f"{self._path} has several {role} columns.", f"All are named {name}: rename all but one.")
        samples = {self._names[index]: describe_values(self._rows, index) for index in candidates}
        return AmbiguousColumnError(self._path, role, samples, has_matches=has_matches)
