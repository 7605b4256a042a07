"""The paths of a generated router and its data directory, and how they are written."""

import keyword
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from routelings.core.errors import SetupError
from routelings.core.files import create_gitignored_directory, write_atomically
from routelings.datasets.cases import Case
from routelings.datasets.export import export_cases

_IMPORTED_PACKAGES = {"routelings", "pydantic", "pydantic_ai", "openai", "anthropic", "google", "numpy", "tokenizers"}
_PENDING_ROUTER_NAME = "router.pending"


class TrainingFiles(NamedTuple):
    """The contents of the files that only a trained router has."""

    artifact: bytes
    import_record: bytes


def get_data_directory(router: Path) -> Path:
    return router.with_suffix(".data")


def get_cases_path(router: Path, *, final: bool = False) -> Path:
    """Return the path of the tuning set, or of the final test set."""
    return get_data_directory(router) / ("final.csv" if final else "cases.csv")


def get_import_record_path(router: Path) -> Path:
    return get_data_directory(router) / "imported.json"


def get_classifier_path(router: Path) -> Path:
    """Return the path that `new` gives the artifact. An existing router names its own in CLASSIFIER."""
    return router.with_suffix(".classifier")


def resolve_new_router_path(name: str) -> Path:
    """Return the path for a new router `name`. Raise a SetupError if the name is invalid or in use."""
    stem = Path(name).name.removesuffix(".py")
    if not re.fullmatch(r"\w[\w-]{0,99}", stem):
        raise SetupError(f'"{name}" is not a valid router name.', "Use letters, digits and _, as in support_desk.")
    if stem in sys.stdlib_module_names or stem in _IMPORTED_PACKAGES or keyword.iskeyword(stem):
        raise SetupError(f"{stem}.py would conflict with Python's `{stem}`.", f"Name it {stem}_router.")
    router = Path(name).parent / f"{stem}.py"
    _check_paths_available(router)
    return router


def write_router(
    router: Path,
    source: str,
    cases: Sequence[Case],
    final_cases: Sequence[Case],
    training_files: TrainingFiles | None = None,
) -> None:
    """Write the router and its data directory. If the process is killed, the next call removes its partial output."""
    try:
        with lock_router(router):
            _remove_partial_output(router)
            try:
                _stage_and_commit(router, source, cases, final_cases, training_files)
            finally:
                _remove_partial_output(router)
    except OSError as error:
        raise SetupError(f"Cannot write {router}: {error.strerror}.", "No file was created.") from None


@contextmanager
def lock_router(router: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # slow to import

    lock_path = router.with_name(f".{router.name}.lock")
    lock = FileLock(lock_path, timeout=30)
    try:
        lock.acquire()
    except Timeout:
        raise SetupError(f"Another routelings process is writing {router}.", "Try again.") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):  # the directory is the user's, and usually under version control
            lock_path.unlink()


def _stage_and_commit(
    router: Path, source: str, cases: Sequence[Case], final_cases: Sequence[Case], training_files: TrainingFiles | None
) -> None:
    """The source marks the data directory as incomplete, until the last rename moves it out."""
    staging_directory = create_gitignored_directory(_get_staging_directory(router))
    write_atomically(staging_directory / _PENDING_ROUTER_NAME, source)
    for rows, path in ((cases, get_cases_path(router)), (final_cases, get_cases_path(router, final=True))):
        if rows:
            export_cases(staging_directory / path.name, rows)
    if training_files:
        write_atomically(staging_directory / get_import_record_path(router).name, training_files.import_record)
    _check_paths_available(router)
    data_directory = staging_directory.rename(get_data_directory(router))
    if training_files:
        write_atomically(get_classifier_path(router), training_files.artifact)
    (data_directory / _PENDING_ROUTER_NAME).rename(router)


def _get_staging_directory(router: Path) -> Path:
    return router.with_name(f".{get_data_directory(router).name}.tmp")


def _is_incomplete(data_directory: Path) -> bool:
    return (data_directory / _PENDING_ROUTER_NAME).is_file()


def _remove_partial_output(router: Path) -> None:
    staging_directory = _get_staging_directory(router)
    shutil.rmtree(staging_directory, ignore_errors=True)
    if _is_incomplete(get_data_directory(router)):
        get_classifier_path(router).unlink(missing_ok=True)
        # Renamed first: a partly deleted directory could lose its marker.
        shutil.rmtree(get_data_directory(router).rename(staging_directory), ignore_errors=True)


def _check_paths_available(router: Path) -> None:
    output_paths = (
        [] if _is_incomplete(get_data_directory(router)) else [get_data_directory(router), get_classifier_path(router)]
    )
    for path in (router, *output_paths):
        if path.exists(follow_symlinks=False):
            raise SetupError(f"{path} exists, and nothing was overwritten.", "Choose another name, or move it.")
