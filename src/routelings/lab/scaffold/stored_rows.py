"""Read and replace the rows in a router's data directory."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from routelings.core.files import create_gitignored_directory, quarantine_file, write_atomically
from routelings.core.redaction import create_redactor
from routelings.core.store import DamagedContentError
from routelings.datasets.cases import Case, read_cases
from routelings.datasets.export import export_cases
from routelings.lab.scaffold.layout import get_cases_path, get_data_directory, get_import_record_path
from routelings.lab.scaffold.merge import IMPORT_RECORD_FORMAT, ImportRecord, StoredRows


def redact_cases(cases: Iterable[Case]) -> list[Case]:
    """Return `cases` as the data directory stores them."""
    redact = create_redactor()
    return [replace(case, text=redact(case.text), cells=()) for case in cases]


def read_stored_cases(router: Path, routes: Sequence[str], *, final: bool = False) -> list[Case]:
    """Return the rows that have a text, labelled or not. Empty if the file is missing."""
    path = get_cases_path(router, final=final)
    if not path.is_file():
        return []
    return redact_cases(row for row in read_cases(path, routes=routes, need_labels=False).rows if row.text)


def read_stored_rows(router: Path, routes: Sequence[str], notes: list[str]) -> StoredRows:
    tuning = read_stored_cases(router, routes)
    return StoredRows(
        tuning=tuning,
        final=read_stored_cases(router, routes, final=True),
        record=_read_import_record(router, notes) if tuning else {},
    )


def _read_import_record(router: Path, notes: list[str]) -> ImportRecord:
    path = get_import_record_path(router)
    try:
        return IMPORT_RECORD_FORMAT.parse(path.read_bytes(), path)
    except FileNotFoundError:
        return {}
    except DamagedContentError:
        notes.append(f"{path} was damaged and has been moved to {quarantine_file(path).name}.")
        return {}


def replace_stored_rows(
    router: Path, previous: StoredRows, rows: StoredRows, before_replace: Callable[[Path], None]
) -> None:
    """Write the files whose rows changed. The record is last, so that an interrupted merge can be repeated."""
    create_gitignored_directory(get_data_directory(router))
    for previous_cases, cases, is_final in ((previous.final, rows.final, True), (previous.tuning, rows.tuning, False)):
        if Counter(_list_contents(previous_cases)) == Counter(_list_contents(cases)):
            continue
        path = get_cases_path(router, final=is_final)
        before_replace(path)
        if cases:
            export_cases(path, cases)
        else:
            path.unlink()
    write_atomically(get_import_record_path(router), IMPORT_RECORD_FORMAT.serialize(rows.record))


def _list_contents(cases: Iterable[Case]) -> list[tuple[str, tuple[str, ...]]]:
    return [(case.text, case.labels) for case in cases]
