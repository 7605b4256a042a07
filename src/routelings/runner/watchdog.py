"""Terminate the worker with a stack dump when a router blocks the event loop past the job's timeout."""

import asyncio
import faulthandler
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from routelings.models.local import engine
from routelings.runner.case import get_current_case

_HEARTBEAT_INTERVAL_SECONDS = 0.25


class Watchdog:
    """Uses faulthandler's timer, which fires even while native code holds the GIL."""

    def __init__(self, loop: asyncio.AbstractEventLoop, crash_log_descriptor: int) -> None:
        self._loop = loop
        self._crash_log_descriptor = crash_log_descriptor
        self._timeout_seconds = 0.0
        self._last_reset_time = 0.0
        self._is_paused = False
        self._heartbeat: asyncio.TimerHandle | None = None
        faulthandler.enable(crash_log_descriptor)
        sys.meta_path.insert(0, self)
        engine.model_load_context = self._pause_timer

    def start_timer(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._run_heartbeat()

    def stop_timer(self) -> None:
        if self._heartbeat:
            self._heartbeat.cancel()
            self._heartbeat = None
        faulthandler.cancel_dump_traceback_later()

    def find_spec(self, *_: object, **__: object) -> None:
        """Import hook that resets the timeout: the first import of a large library can exceed a challenge's."""
        is_event_loop_thread = threading.current_thread() is threading.main_thread()
        if (
            self._heartbeat
            and is_event_loop_thread
            and time.monotonic() - self._last_reset_time > _HEARTBEAT_INTERVAL_SECONDS
        ):
            self._reset_timer()
            if case := get_current_case():
                case.last_activity_time = self._last_reset_time

    @contextmanager
    def _pause_timer(self) -> Iterator[None]:
        self._is_paused = True
        faulthandler.cancel_dump_traceback_later()
        try:
            yield
        finally:
            self._is_paused = False

    def _run_heartbeat(self) -> None:
        self._reset_timer()
        self._heartbeat = self._loop.call_later(_HEARTBEAT_INTERVAL_SECONDS, self._run_heartbeat)

    def _reset_timer(self) -> None:
        self._last_reset_time = time.monotonic()
        if not self._is_paused:
            faulthandler.dump_traceback_later(
                self._timeout_seconds + _HEARTBEAT_INTERVAL_SECONDS, exit=True, file=self._crash_log_descriptor
            )
