"""Find the user's source line in a traceback or a stack dump."""

import linecache
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from routelings.core.redaction import redact
from routelings.runner.events import ErrorReport

_PACKAGE_PREFIX = str(Path(__file__).parents[1]) + os.sep
_STANDARD_LIBRARY_PREFIX = str(Path(os.__file__).parent) + os.sep  # uv and pyenv install it under $HOME
_DUMPED_FRAME = re.compile(r'^\s*File "(.*)", line (\d+) in ', re.MULTILINE)


def is_user_file(file: str, directory: Path) -> bool:
    """Whether `file` is under the router's `directory`, excluding libraries that are installed there."""
    relative_path = file.removeprefix(str(directory) + os.sep)
    is_routelings_file = file.startswith(_PACKAGE_PREFIX) and not str(directory).startswith(_PACKAGE_PREFIX)
    return (
        relative_path != file
        and "-packages" + os.sep not in relative_path
        and not is_routelings_file
        and not file.startswith(_STANDARD_LIBRARY_PREFIX)
    )


def is_library_file(file: str) -> bool:
    """Whether a code object's file name belongs to the standard library or to an installed package."""
    return file.startswith((_STANDARD_LIBRARY_PREFIX, "<frozen ")) or "-packages" + os.sep in file


def attach_source_location(
    problem: ErrorReport, frames: Iterable[tuple[str, int | None]], directories: Sequence[Path]
) -> ErrorReport:
    """Return `problem` with the location of the first of `frames` (innermost first) that is in a user file."""
    for file, line in frames:
        if line and any(is_user_file(file, directory) for directory in directories):
            return replace(problem, file=file, line=line, source=redact(linecache.getline(file, line).strip()))
    return problem


def parse_stack_dump(dump: str) -> list[tuple[str, int]]:
    """Return the (file, line) pairs in a faulthandler `dump`, and decode the backslash escapes in its paths."""
    linecache.clearcache()

    def unescape_path(file: str) -> str:
        return re.sub(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4}))", lambda match: chr(int(match[1] or match[2], 16)), file)

    return [(unescape_path(file), int(line)) for file, line in _DUMPED_FRAME.findall(dump)]
