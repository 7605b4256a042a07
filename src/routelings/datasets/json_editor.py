"""Change the label values of a JSON or JSON Lines text, and preserve every other character."""

import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from routelings.datasets.labels import label_cells
from routelings.datasets.table import Table

_SEPARATORS = re.compile(r"[\s,:]*")
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_DECODER = json.JSONDecoder()


class ColumnarJsonError(Exception):
    """The document has one list for each column, and so no record to edit."""


class _Member(NamedTuple):
    """A member of an object or an element of an array, with its offsets in the text."""

    key: str  # empty in an array
    value: Any
    start: int
    key_end: int
    value_start: int
    end: int


class JsonEditor:
    """`segments` concatenate to the file's text. `get_segment_index` locates the record of a row."""

    def __init__(self, text: str, table: Table, key: str, labelled_line: int | None) -> None:
        """New values take the type that `key` has in the record at `labelled_line`: a string, a list or a number."""
        self._key = key
        self._is_json_lines = table.grid.unit == "line"
        self._ensure_ascii = text.isascii() or not table.grid.encoding.startswith("utf")
        if self._is_json_lines:
            self.segments = io.StringIO(text, newline="").readlines()
        else:
            offsets = [0, *(offset for span in _find_record_spans(text) for offset in span), len(text)]
            self.segments = [text[start:end] for start, end in pairwise(offsets)]
        sample = _find_member(self.segments[self.get_segment_index(labelled_line)], key) if labelled_line else None
        self._value_type = type(sample.value) if sample else str

    def get_segment_index(self, line: int) -> int:
        return line - 1 if self._is_json_lines else 2 * line - 1

    def format_record(self, segment_index: int, labels: Sequence[str], other_cells: Collection[str]) -> str:
        """Return the segment with `labels` as its label value, in a column that also contains `other_cells`."""
        record = self.segments[segment_index]
        member = _find_member(record, self._key)
        is_list = self._value_type is list or (member is not None and isinstance(member.value, list))
        new_value = list(labels) if is_list else self._convert_labels(tuple(labels), other_cells)
        value = json.dumps(new_value, ensure_ascii=self._ensure_ascii)
        if member:
            return record[: member.value_start] + value + record[member.end :]
        *previous_members, last = _iterate_members(record, 0)
        indentation = record[record.index("{") + 1 : last.start] or " "
        separator = record[previous_members[-1].end : last.start] if previous_members else f",{indentation}"
        key = json.dumps(self._key, ensure_ascii=self._ensure_ascii)
        colon = record[last.key_end : last.value_start]
        return f"{record[: last.end]}{separator}{key}{colon}{value}{record[last.end :]}"

    def _convert_labels(self, labels: tuple[str, ...], other_cells: Collection[str]) -> object:
        if len(labels) > 1:
            return list(labels)
        if not labels:
            return None
        if self._value_type is int and _INTEGER.fullmatch(labels[0]):
            return int(labels[0])
        return labels[0] if label_cells([labels], other_cells)[labels] == labels[0] else list(labels)


def _skip_separators(text: str, offset: int) -> int:
    match = _SEPARATORS.match(text, offset)
    assert match  # the pattern matches the empty string
    return match.end()


def _iterate_members(text: str, offset: int) -> Iterator[_Member]:
    """Yield the members of the valid object or array that starts at or after `offset`."""
    offset = _skip_separators(text, offset)
    is_object = text[offset] == "{"
    start = _skip_separators(text, offset + 1)
    while text[start] not in "]}":
        key, key_end = _DECODER.raw_decode(text, start) if is_object else ("", start)
        value_start = _skip_separators(text, key_end)
        value, end = _DECODER.raw_decode(text, value_start)
        yield _Member(key, value, start, key_end, value_start, end)
        start = _skip_separators(text, end)


def _find_member(record: str, name: str, offset: int = 0, prefix: str = "") -> _Member | None:
    """Find the member that `read_json` reads as the column `name`, which is dotted if the member is nested."""
    members = list({member.key: member for member in _iterate_members(record, offset)}.values())
    for member in sorted(members, key=lambda member: prefix + member.key != name):
        if isinstance(member.value, dict):
            if nested_member := _find_member(record, name, member.value_start, f"{prefix}{member.key}."):
                return nested_member
        elif (prefix + member.key).strip().casefold() == name.casefold():
            return member
    return None


def _find_record_spans(text: str) -> list[tuple[int, int]]:
    members = list(_iterate_members(text, 0))
    if text.lstrip().startswith("{"):
        lists = [member for member in members if member.value and isinstance(member.value, list)]
        record_lists = [member for member in lists if isinstance(member.value[0], dict)]
        if record_lists:
            members = list(_iterate_members(text, record_lists[-1].value_start))
        elif len(lists) == len(members):
            raise ColumnarJsonError
        else:
            return [(0, len(text))]
    return [(member.start, member.end) for member in members]
