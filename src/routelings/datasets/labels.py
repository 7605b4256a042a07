"""Parse and format label cells: missing values, and one canonical spelling for each label."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from routelings.core.redaction import create_redactor
from routelings.core.text import format_count
from routelings.datasets.cells import normalize_line, quote_cell
from routelings.datasets.label_splitting import KeyFunction, split_label_cells
from routelings.datasets.notes import format_items

_WORD_SEPARATOR = re.compile(r"(?<=[^\W\d_])[\s_\-]+(?=[^\W_])|(?<=\d)[\s_\-]+(?=[^\W\d_])|\s+(?=\W)|(?<=\W)\s+")
_TRAILING_PERIOD = re.compile(r"(?<=[^\W\d_])\.$")
_INTEGRAL_FLOAT = re.compile(r"^(-?\d+)\.0$")
_NUMERIC_CODE = re.compile(r"0\d+|\d+\.(?!0$)\d+")
# As written by spreadsheets, databases, pandas and R. "None" is absent: it is a common name for a catch-all route.
_MISSING_VALUES = {
    *("n/a", "n.a.", "na", "<na>", "null", "(null)", "nan", "\\n", "-", "--", "–", "—", "(blank)"),
    *("#n/a", "#ref!", "#value!", "#name?", "#null!", "#num!", "#div/0!"),
}
_REGION_CODES = {"eu", "emea", "apac", "latam"}  # beside these, NA is North America


def label_key(label: str) -> str:
    """Return a key that ignores case and word separators: Tech Support, tech_support, TECH-SUPPORT."""
    text = unicodedata.normalize("NFKC", normalize_line(label)).casefold()
    return _TRAILING_PERIOD.sub("", _WORD_SEPARATOR.sub("", text))


def parse_label_cells(cells: Iterable[str], routes: Sequence[str] = ()) -> tuple[dict[str, tuple[str, ...]], list[str]]:
    """Return the labels of each distinct cell, and notes. A label takes its spelling in `routes`, if it has one."""
    cell_counts = Counter(cells)
    missing_cells = _find_missing_values(cell_counts, routes)
    label_texts = [cell for cell in cell_counts if cell not in missing_cells]
    get_key = _select_key_function(label_texts, routes)
    labels_by_cell, notes = split_label_cells(label_texts, routes, get_key)
    spellings = _select_spellings(labels_by_cell, cell_counts, routes, get_key)
    notes = _build_spelling_notes(spellings) + notes
    if missing_cells:
        row_count = format_count(sum(cell_counts[cell] for cell in missing_cells), "cell")
        values = format_items(list(map(quote_cell, missing_cells)))
        notes.append(f'Read {row_count} as unlabelled: {values}. To use such a value as a label, write it as ["N/A"].')

    redact = create_redactor()  # labels become route names in generated source code
    result = {
        cell: tuple(dict.fromkeys(redact(spellings[label]) for label in labels))
        for cell, labels in labels_by_cell.items()
    }
    return result | dict.fromkeys(missing_cells, ()), notes


def label_cells(rows: Iterable[tuple[str, ...]], other_cells: Collection[str] = ()) -> dict[tuple[str, ...], str]:
    """Format each row's labels as a cell that parses back to them, in a column that also contains `other_cells`."""
    plain_cells = {labels: "|".join(labels) for labels in rows}
    parsed, _ = parse_label_cells([*other_cells, *plain_cells.values()])
    if all(list(map(label_key, parsed[cell])) == list(map(label_key, labels)) for labels, cell in plain_cells.items()):
        return plain_cells
    return {labels: _format_unambiguous_cell(labels) for labels in plain_cells}


def _format_unambiguous_cell(labels: Sequence[str]) -> str:
    cell = "|".join(labels)
    if re.search(r"[|,;]|^\[", cell) or cell.casefold() in _MISSING_VALUES:
        return json.dumps(list(labels), ensure_ascii=False)
    return cell


def _find_missing_values(cells: Iterable[str], routes: Sequence[str]) -> list[str]:
    values = {cell: normalize_line(cell).casefold() for cell in cells}
    missing_values = _MISSING_VALUES - {route.casefold() for route in routes}
    if not _REGION_CODES.isdisjoint(values.values()):
        missing_values.discard("na")
    return [cell for cell, value in values.items() if value in missing_values]


def _select_key_function(cells: Iterable[str], routes: Sequence[str]) -> KeyFunction:
    """1.0 is the label 1 written as a float, unless labels such as 01 or 1.1 show that the numbers are codes."""
    has_codes = any(_NUMERIC_CODE.fullmatch(label.strip()) for label in (*cells, *routes))
    if has_codes or any(f"{route}.0" in routes for route in routes):
        return label_key
    return lambda label: _INTEGRAL_FLOAT.sub(r"\1", label_key(label))


def _select_spellings(
    labels_by_cell: Mapping[str, list[str]], cell_counts: Counter[str], routes: Sequence[str], get_key: KeyFunction
) -> dict[str, str]:
    """Map each spelling in the file to the canonical one."""
    routes_by_key = {get_key(route): route for route in routes}
    counts_by_key: dict[str, Counter[str]] = {}
    for cell, labels in labels_by_cell.items():
        for label in labels:
            counts_by_key.setdefault(get_key(label), Counter())[label] += cell_counts[cell]
    spellings: dict[str, str] = {}
    for key, spelling_counts in counts_by_key.items():
        canonical = routes_by_key.get(key) or _find_most_common_spelling(spelling_counts)
        spellings |= {label: label if label in routes else canonical for label in spelling_counts}
    return spellings


def _find_most_common_spelling(counts: Counter[str]) -> str:
    def get_sort_key(label: str) -> tuple[int, bool, bool, int]:
        return -counts[label], label.endswith((".", ".0")), not label.isascii(), sum(map(str.isupper, label))

    return min(counts, key=get_sort_key)


def _build_spelling_notes(spellings: Mapping[str, str]) -> list[str]:
    changes_by_reason: dict[str, list[str]] = {}
    for label, canonical in spellings.items():
        if label != canonical:
            is_respelled = label_key(label) == label_key(canonical)
            reason = "differ only in case or spacing" if is_respelled else "are the same number"
            changes_by_reason.setdefault(reason, []).append(f"{quote_cell(label)} as {quote_cell(canonical)}")
    return [
        f"Labels that {reason} count as one: read {format_items(changes)}."
        for reason, changes in changes_by_reason.items()
    ]
