"""Detect saves by polling, which handles atomic renames and works on mounts without file system events."""

import stat
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_POLL_INTERVAL_SECONDS = 0.015
_DEBOUNCE_SECONDS = 0.004
_EMPTY_FILE_DEBOUNCE_SECONDS = 0.06
_LISTING_INTERVAL_SECONDS = 0.25


class _FileState(NamedTuple):
    mtime_ns: int
    content: bytes  # a coarse modification time can miss a second save


class FileWatcher:
    """Watches `path`, and the files in its directory that match the glob `pattern` and are not in `excluded_paths`."""

    def __init__(self, path: Path, *, pattern: str | None = None, excluded_paths: Collection[Path] = ()) -> None:
        self._path = path
        self._pattern = pattern
        self._excluded_paths = {path, *excluded_paths}
        self._matching_paths: list[Path] = []
        self._listing_time = float("-inf")
        self._baseline = self._take_snapshot()

    def has_changed(self) -> bool:
        """Whether a file was saved, created or deleted since the baseline. Does not update the baseline."""
        return self._take_snapshot() != self._baseline

    def consume_change(self) -> bool:
        """Like `has_changed`, but the current state becomes the baseline."""
        previous = self._baseline
        self._baseline = self._take_snapshot()
        return self._baseline != previous

    def wait_for_save(self, is_cancelled: Callable[[], bool] = lambda: False) -> bool:
        """Block until a save is complete, and make it the baseline. Return False if cancelled first."""
        while not is_cancelled():
            snapshot = self._take_snapshot()
            # Editors truncate or move the file before they write it.
            if snapshot != self._baseline and self._path in snapshot:
                time.sleep(_DEBOUNCE_SECONDS if snapshot[self._path].content else _EMPTY_FILE_DEBOUNCE_SECONDS)
                if self._take_snapshot() == snapshot:
                    self._baseline = snapshot
                    return True
            else:
                time.sleep(_POLL_INTERVAL_SECONDS)
        return False

    def _take_snapshot(self) -> dict[Path, _FileState]:
        if self._pattern and time.monotonic() - self._listing_time > _LISTING_INTERVAL_SECONDS:
            self._listing_time = time.monotonic()
            with suppress(OSError):
                paths = self._path.parent.glob(self._pattern)
                self._matching_paths = [path for path in paths if path not in self._excluded_paths]
        snapshot = {}
        for path in (self._path, *self._matching_paths):
            with suppress(OSError):
                status = path.stat()
                if stat.S_ISREG(status.st_mode):  # reading a named pipe would block
                    snapshot[path] = _FileState(status.st_mtime_ns, path.read_bytes())
        return snapshot
