"""Merge a data file into a router's stored rows: a three-way merge against what earlier files contained."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from routelings.core.store import Document, StoredFormat
from routelings.datasets.cases import Case, normalize_case_text
from routelings.datasets.labels import label_key
from routelings.datasets.splits import assign_new_cases


class ImportedRow(NamedTuple):
    labels: tuple[str, ...]  # normalized and sorted
    import_number: int  # of the last file that contained the row


type ImportRecord = Mapping[str, ImportedRow]
"""The merge base, by digest of each row's text."""


def _encode_record(record: ImportRecord) -> Document:
    return {"rows": {key: {"labels": row.labels, "import": row.import_number} for key, row in record.items()}}


def _decode_record(document: Document) -> ImportRecord:
    return {key: ImportedRow(tuple(row["labels"]), int(row["import"])) for key, row in document["rows"].items()}


IMPORT_RECORD_FORMAT = StoredFormat(version=1, encode=_encode_record, decode=_decode_record)


@dataclass(frozen=True, kw_only=True)
class StoredRows:
    tuning: Sequence[Case] = ()
    final: Sequence[Case] = ()
    record: ImportRecord


@dataclass(frozen=True, kw_only=True)
class MergeResult:
    rows: StoredRows
    added_count: int
    relabelled_count: int
    removed_count: int
    kept_correction_count: int  # stored labels that were preserved although the file has others


def _compute_row_key(case: Case) -> str:
    return hashlib.sha256(normalize_case_text(case.text).encode(errors="replace")).hexdigest()[:16]


def _group_by_text(cases: Iterable[Case]) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(_compute_row_key(case), []).append(case)
    return groups


def _normalize_labels(group: Iterable[Case]) -> tuple[str, ...]:
    return tuple(sorted({label_key(label) for case in group for label in case.labels}))


def build_import_record(cases: Iterable[Case], import_number: int = 1) -> ImportRecord:
    return {key: ImportedRow(_normalize_labels(group), import_number) for key, group in _group_by_text(cases).items()}


def merge_cases(stored: StoredRows, cases: Sequence[Case]) -> MergeResult:
    """Edits to the stored rows take precedence over `cases`, and no stored row moves between the sets.

    If `cases` contain most rows of an earlier file, they are its new version: its other rows are removed.
    """
    incoming = _group_by_text(cases)
    import_sizes = Counter(row.import_number for row in stored.record.values())
    overlaps = Counter(row.import_number for key, row in stored.record.items() if key in incoming)
    obsolete_keys = {
        key
        for key, row in stored.record.items()
        if key not in incoming and 2 * overlaps[row.import_number] > import_sizes[row.import_number]
    }
    counts: Counter[str] = Counter()

    def merge_group(key: str, group: list[Case]) -> list[Case]:
        labels = _normalize_labels(group)
        is_unedited = key in stored.record and stored.record[key].labels == labels
        if key in obsolete_keys and is_unedited:
            counts["removed"] += len(group)
            return []
        if key not in incoming or _normalize_labels(incoming[key]) == labels:
            return group
        counts["relabelled" if is_unedited else "kept"] += len(group)
        return incoming[key] if is_unedited else group

    tuning_groups = _group_by_text(stored.tuning)
    final_groups = _group_by_text(stored.final)
    tuning = [case for key, group in tuning_groups.items() for case in merge_group(key, group)]
    final = [case for key, group in final_groups.items() for case in merge_group(key, group)]
    known_keys = {*tuning_groups, *final_groups, *stored.record}  # a recorded row that is not stored was deleted
    new_cases = [case for key, group in incoming.items() if key not in known_keys for case in group]
    new_tuning, new_final = assign_new_cases(new_cases, tuning=tuning, final=final)
    record = {key: row for key, row in stored.record.items() if key not in obsolete_keys}
    record.update(build_import_record(cases, max(import_sizes, default=0) + 1))
    return MergeResult(
        rows=StoredRows(tuning=tuning + new_tuning, final=final + new_final, record=record),
        added_count=len(new_cases),
        relabelled_count=counts["relabelled"],
        removed_count=counts["removed"],
        kept_correction_count=counts["kept"],
    )
