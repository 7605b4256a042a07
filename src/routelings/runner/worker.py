"""The front end's client for the worker process."""

import logging
import pickle
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self, cast

from routelings.core.logging import format_bug_report_hint, handle_forwarded_record
from routelings.core.memory import explain_process_exit
from routelings.core.redaction import redact
from routelings.runner.error_text import is_watchdog_timeout
from routelings.runner.events import ErrorReport, EventHandler, JobEvent, ignore_event
from routelings.runner.jobs import Job, JobCancelledError, JobFailedError
from routelings.runner.process import kill_process_tree, spawn_worker_process
from routelings.runner.protocol import CancelJob, JobFinished, StartJob, WorkerReady
from routelings.runner.source_location import attach_source_location, parse_stack_dump

logger = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 0.02
_LOCK_POLL_INTERVAL_SECONDS = 0.2
_CANCELLATION_TIMEOUT_SECONDS = 1.5


class _ChildProcess:
    """One worker process and the threads that read its pipes."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.is_ready = False
        self.messages: SimpleQueue[object] = SimpleQueue()  # None: the process has ended
        self._crash_log = b""
        self._readers = [
            threading.Thread(target=read, daemon=True) for read in (self._read_messages, self._read_crash_log)
        ]
        for reader in self._readers:
            reader.start()

    def _read_messages(self) -> None:
        assert self.process.stdout
        try:
            with self.process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    message = pickle.load(pipe)
                    if isinstance(message, logging.LogRecord):
                        handle_forwarded_record(message)
                    else:
                        self.messages.put(message)
        finally:
            self.messages.put(None)

    def _read_crash_log(self) -> None:
        assert self.process.stderr
        with self.process.stderr as pipe:
            self._crash_log = pipe.read()

    def send_message(self, message: object) -> None:
        assert self.process.stdin
        with suppress(OSError, ValueError):  # the process has exited, which `messages` reports
            pickle.dump(pickle.dumps(message), self.process.stdin)
            self.process.stdin.flush()

    def kill_process(self) -> None:
        assert self.process.stdin
        kill_process_tree(self.process.pid)
        self.process.wait()
        with suppress(OSError):
            self.process.stdin.close()

    def diagnose_exit(self, job: Job[Any]) -> ErrorReport:
        """Build the report for an unexpected exit during `job`, from the exit status and the crash log."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        memory_hint = explain_process_exit(self.process.returncode)  # before `kill` sets the exit status
        self.kill_process()
        self._readers[1].join(1)
        log = self._crash_log.decode(errors="replace")
        logger.warning("Worker %d exited with status %s\n%s", self.process.pid, self.process.returncode, log)
        if not self.is_ready:
            cause = redact(log.strip().rpartition("\n")[2]) or f"exit status {self.process.returncode}"
            fix = memory_hint or f"Reinstall routelings. {format_bug_report_hint()}"
            return ErrorReport(message=f"The worker could not start: {cause}", fix=fix, kind="setup")
        if is_watchdog_timeout(log):
            message = f"The router timed out after {job.timeout_seconds:g} seconds while running here."
            fix = "Look for an infinite loop or a blocking call."
        else:
            message = f"The router's process ended abruptly (exit status {self.process.returncode})."
            fix = memory_hint
        problem = ErrorReport(message=message, fix=fix, file=str(job.path) if job.path else None, kind="runaway")
        return attach_source_location(problem, parse_stack_dump(log), [job.path.parent] if job.path else [])


class WorkerClient:
    """Runs jobs one at a time, from any thread, in a child process that is restarted after a crash."""

    def __init__(self, process: subprocess.Popen[bytes] | None = None) -> None:
        self._child = _ChildProcess(process or spawn_worker_process())
        self._job_lock = threading.Lock()
        self._running_thread_id: int | None = None
        self._waiting_thread_ids: set[int] = set()
        self._restart_lock = threading.Lock()
        self._is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill the process immediately. A `run_job` call in another thread raises `JobCancelledError`."""
        with self._restart_lock:
            self._is_closed = True
            self._child.kill_process()

    def run_job[Result](
        self, job: Job[Result], on_event: EventHandler = ignore_event, is_cancelled: Callable[[], bool] = bool
    ) -> Result:
        """Block until `job` ends. Raises `JobFailedError`, or `JobCancelledError` once `is_cancelled()` is true."""
        with self._acquire_job_lock(is_cancelled), ExitStack() as stack:
            working_directory = str(Path.cwd())
            if job.uses_temporary_directory:
                working_directory = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            if self._child.is_ready and self._child.process.poll() is not None:
                self._restart_process()  # it was killed while idle
            while not self._child.is_ready:
                self._child.is_ready = isinstance(self._receive_message(job), WorkerReady)
                if is_cancelled():
                    raise JobCancelledError
            if is_cancelled():
                raise JobCancelledError
            self._child.send_message(StartJob(job, working_directory))
            return cast(Result, self._wait_for_result(job, on_event, is_cancelled))

    def get_blocking_thread_id(self) -> int | None:
        """Return the ID of the thread whose job is running, if another thread's job is queued behind it."""
        return self._running_thread_id if self._waiting_thread_ids else None

    @contextmanager
    def _acquire_job_lock(self, is_cancelled: Callable[[], bool]) -> Iterator[None]:
        self._waiting_thread_ids.add(threading.get_ident())
        try:
            while not self._job_lock.acquire(timeout=_LOCK_POLL_INTERVAL_SECONDS):
                if is_cancelled():
                    raise JobCancelledError
        finally:
            self._waiting_thread_ids.discard(threading.get_ident())
        self._running_thread_id = threading.get_ident()
        try:
            yield
        finally:
            self._running_thread_id = None
            self._job_lock.release()

    def _wait_for_result(self, job: Job[Any], on_event: EventHandler, is_cancelled: Callable[[], bool]) -> object:
        next_poll_time = time.monotonic() + _POLL_INTERVAL_SECONDS
        while True:
            message = self._receive_message(job)
            if isinstance(message, JobFinished):
                if message.needs_restart:
                    self._restart_process()
                if message.problem:
                    raise JobFailedError(message.problem)
                return message.result
            try:
                if isinstance(message, JobEvent):
                    on_event(message)
                if time.monotonic() >= next_poll_time:
                    next_poll_time = time.monotonic() + _POLL_INTERVAL_SECONDS
                    if is_cancelled():
                        raise JobCancelledError
            except Exception:
                self._cancel_job()
                raise

    def _cancel_job(self) -> None:
        """Request cancellation, and restart the process if the job does not end cleanly within the timeout."""
        self._child.send_message(CancelJob())
        deadline = time.monotonic() + _CANCELLATION_TIMEOUT_SECONDS
        with suppress(Empty):
            while message := self._child.messages.get(timeout=max(0, deadline - time.monotonic())):
                if isinstance(message, JobFinished):
                    if not message.needs_restart:
                        return
                    break
        self._restart_process()

    def _receive_message(self, job: Job[Any]) -> object:
        if self._is_closed:
            raise JobCancelledError
        try:
            message = self._child.messages.get(timeout=_POLL_INTERVAL_SECONDS)
        except Empty:
            return None
        if message is None:
            if self._is_closed:
                raise JobCancelledError
            problem = self._child.diagnose_exit(job)
            self._restart_process()
            raise JobFailedError(problem)
        return message

    def _restart_process(self) -> None:
        with self._restart_lock:
            self._child.kill_process()
            if not self._is_closed:
                self._child = _ChildProcess(spawn_worker_process())
