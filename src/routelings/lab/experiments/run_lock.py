"""A lock that prevents duplicate spending: an identical concurrent run waits, then reuses the journal."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from routelings.lab.experiments.context import ExperimentContext
from routelings.runner.jobs import JobCancelledError

_POLL_SECONDS = 0.1
_RETENTION_SECONDS = 3600  # for a completed journal; only a run that overlapped it reads it


@dataclass(frozen=True, kw_only=True)
class RunLock:
    journal_path: Path
    completed_path: Path | None = None  # None if no lock is held
    had_concurrent_run: bool = False  # if so, the journal holds that run's results

    def complete_journal(self) -> None:
        """Remove the journal from those that can be resumed. With a lock, keep it for the runs that overlap."""
        with suppress(OSError):
            if self.completed_path:
                now = time.time()
                os.utime(self.journal_path, (now, now))
                self.journal_path.replace(self.completed_path)
        with suppress(OSError):
            self.journal_path.unlink()


@contextmanager
def lock_run(context: ExperimentContext, journal_path: Path, *, started_at: float, is_paid: bool) -> Iterator[RunLock]:
    """Lock the journal if `is_paid`. `started_at` is the `time.time()` before the run was planned."""
    with ExitStack() as stack:
        lock = RunLock(journal_path=journal_path)
        if is_paid:
            with suppress(OSError):  # an unwritable workspace: the journal reports that
                lock = _acquire_lock(context, stack, journal_path, started_at)
        yield lock


def _acquire_lock(context: ExperimentContext, stack: ExitStack, journal_path: Path, started_at: float) -> RunLock:
    from filelock import FileLock, Timeout  # slow to import

    directory = context.workspace.prepare_state_path("runs")
    directory.mkdir(exist_ok=True)
    file_lock = FileLock(directory / f"{journal_path.stem}.lock")
    has_waited = False
    while not file_lock.is_locked:
        try:
            stack.enter_context(file_lock.acquire(timeout=_POLL_SECONDS))
        except Timeout:
            if context.is_cancelled():
                raise JobCancelledError from None
            if not has_waited:
                context.on_notice("An identical run is in progress. Waiting to reuse its results.")
            has_waited = True
    completed_path = directory / journal_path.name
    is_restored = completed_path.exists() and completed_path.stat().st_mtime >= started_at
    if is_restored:
        completed_path.replace(journal_path)
    for path in directory.glob(f"*{journal_path.suffix}"):
        with suppress(OSError):  # another run may remove it first
            if path.stat().st_mtime < time.time() - _RETENTION_SECONDS:
                path.unlink()
    return RunLock(
        journal_path=journal_path, completed_path=completed_path, had_concurrent_run=has_waited or is_restored
    )
