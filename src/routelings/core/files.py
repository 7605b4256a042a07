"""Atomic writes, quarantine of damaged files, text decoding and path expansion."""

import glob
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

QUARANTINE_PATTERN = "*.damaged*"

_STALE_TEMPORARY_FILE_SECONDS = 600  # since the last write
_RETRY_DELAYS_SECONDS = (0.005, 0.02, 0.05, 0.1, 0.3)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` if the block succeeds."""
    target = path.resolve()  # write through a symlink instead of replacing it
    target.parent.mkdir(parents=True, exist_ok=True)
    _delete_stale_temporary_files(target)
    temporary_path = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, temporary_path)
        _replace_with_retries(temporary_path, target)
    except OSError as error:
        if error.filename in (None, str(temporary_path)):
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def _delete_stale_temporary_files(target: Path) -> None:
    """Delete the temporary files of `target` that killed processes left behind."""
    with suppress(OSError):
        for temporary_path in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.tmp"):
            if time.time() - temporary_path.stat().st_mtime > _STALE_TEMPORARY_FILE_SECONDS:
                temporary_path.unlink()


def _replace_with_retries(temporary_path: Path, target: Path) -> None:
    """Rename with retries: Windows denies it while a process, such as a virus scanner, has `target` open."""
    for delay_seconds in _RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            temporary_path.replace(target)
            return
        time.sleep(delay_seconds)
    temporary_path.replace(target)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def create_quarantine_path(path: Path) -> Path:
    """Return a new path beside `path` for its damaged content. The name matches `QUARANTINE_PATTERN`."""
    return path.with_name(f"{path.name}.damaged-{time.time_ns()}")


def quarantine_file(path: Path) -> Path:
    """Rename a damaged file, and return its new path."""
    return path.replace(create_quarantine_path(path))


def decode_text(content: bytes) -> str:
    """Decode UTF-8 with or without a BOM, or UTF-16 as Notepad and PowerShell write it."""
    return content.decode(json.detect_encoding(content), errors="replace")


def create_gitignored_directory(path: Path) -> Path:
    """Create the directory `path` with a .gitignore that excludes its contents, and return `path`."""
    if not (path / ".gitignore").exists():
        write_atomically(path / ".gitignore", "*\n")
    return path


def expand_user_path(path: Path | str) -> Path:
    """Expand `~`. Unlike `Path.expanduser`, leave an unknown `~name` unchanged instead of raising."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
