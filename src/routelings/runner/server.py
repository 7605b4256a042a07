"""The worker's event loop, which runs one job at a time."""

import asyncio
import logging
import os
import pickle
import pkgutil
import tempfile
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO

from routelings.core.logging import forward_log_records
from routelings.models.current import override_models
from routelings.models.local import store
from routelings.models.settings import apply_env
from routelings.runner.capture import capture_output, install_warning_handler, remove_router_log_handlers
from routelings.runner.error_reports import describe_job_error
from routelings.runner.events import DownloadProgress
from routelings.runner.imports import LocalImports
from routelings.runner.jobs import JobFailedError
from routelings.runner.patches import propagate_context_to_thread_pools
from routelings.runner.protocol import JobFinished, StartJob, WorkerReady
from routelings.runner.watchdog import Watchdog

logger = logging.getLogger(__name__)


class WorkerServer:
    def __init__(self, inbox: SimpleQueue[bytes], pipe: BinaryIO, crash_log_descriptor: int) -> None:
        self._inbox = inbox
        self._pipe = pipe
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._loop = asyncio.new_event_loop()
        self._job_task: asyncio.Task[None] | None = None
        self._watchdog = Watchdog(self._loop, crash_log_descriptor)

    def serve_forever(self) -> None:
        capture_output()
        forward_log_records(self._send_message)
        propagate_context_to_thread_pools()
        store.set_progress_reporter(
            lambda label, downloaded_bytes, total_bytes: self._send_message(
                DownloadProgress(label, downloaded_bytes, total_bytes)
            )
        )
        threading.Thread(target=self._read_messages, daemon=True).start()
        threading.Thread(target=self._write_messages, daemon=True).start()
        self._send_message(WorkerReady())
        while True:
            # sys.exit() in one of the router's tasks unwinds the loop; the task's owner still gets the error.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()

    def _send_message(self, message: object) -> None:
        self._outbox.put(pickle.dumps(message))

    def _write_messages(self) -> None:
        """Runs in a thread, so that a suspended front end cannot block the event loop and trigger the watchdog."""
        while True:
            self._pipe.write(self._outbox.get())
            self._pipe.flush()

    def _read_messages(self) -> None:
        while True:
            self._loop.call_soon_threadsafe(self._dispatch_message, self._inbox.get())

    def _dispatch_message(self, pickled: bytes) -> None:
        try:
            message = pickle.loads(pickled)
        except Exception as error:
            self._send_message(JobFinished(problem=describe_job_error(error)))
            return
        if isinstance(message, StartJob):
            self._job_task = self._loop.create_task(self._run_job(message))
        elif self._job_task:
            self._loop.call_soon(self._job_task.cancel)  # after the task starts, so that it sends JobFinished

    async def _run_job(self, start: StartJob) -> None:
        job_name = type(start.job).__name__
        logger.debug("Job %s started", job_name)
        start_time = time.monotonic()
        result = problem = None
        try:
            result = await self._call_handler(start)
        except JobFailedError as failure:
            problem = failure.problem
        except asyncio.CancelledError:
            pass
        except Exception as error:
            problem = describe_job_error(error)
        needs_restart = await self._clean_up_job()
        duration = time.monotonic() - start_time
        logger.info("Job %s finished in %.3f s, problem=%s", job_name, duration, problem and problem.kind)
        try:
            self._send_message(JobFinished(result=result, problem=problem, needs_restart=needs_restart))
        except Exception as error:
            self._send_message(JobFinished(problem=describe_job_error(error), needs_restart=needs_restart))

    async def _call_handler(self, start: StartJob) -> Any:
        job = start.job
        handler = pkgutil.resolve_name(job.handler)
        os.chdir(start.working_directory)
        apply_env(job.root)
        install_warning_handler()
        self._watchdog.start_timer(job.timeout_seconds)
        with override_models(job.settings):
            try:
                return await handler(job, self._send_message)
            finally:
                forward_log_records(self._send_message)  # the router may have reconfigured logging

    async def _clean_up_job(self) -> bool:
        """Cancel the job's remaining tasks and reset global state. Return whether a task survived cancellation."""
        pending_tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in pending_tasks:
            task.cancel()
        if pending_tasks:
            _, pending_tasks = await asyncio.wait(pending_tasks, timeout=0.5)
        self._watchdog.stop_timer()
        LocalImports.deactivate()
        remove_router_log_handlers()
        with suppress(OSError):
            os.chdir(tempfile.gettempdir())  # Windows cannot delete a process's working directory
        return bool(pending_tasks)
