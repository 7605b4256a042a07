"""Runs a blocking task in a thread, and delivers its events to the UI thread in batches."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from routelings.core.memory import OutOfMemoryError
from routelings.runner.events import EventHandler, JobEvent

type BackgroundTask[Result] = Callable[[EventHandler, Callable[[], bool]], Result]  # task(emit, is_cancelled)
EventBatchHandler = Callable[[list[JobEvent]], object]

_BATCH_INTERVAL_SECONDS = 0.06  # limits the redraw rate, so that keys stay responsive while tokens stream


async def run_in_background[Result](task: BackgroundTask[Result], on_events: EventBatchHandler = len) -> Result:
    """Return the result of `task`. Cancellation makes its `is_cancelled()` true and stops event delivery."""
    loop = asyncio.get_running_loop()
    pending_events: deque[JobEvent] = deque()
    future: Future[Result] = Future()
    cancel_requested = threading.Event()
    has_update = asyncio.Event()
    has_finished = asyncio.Event()

    def set_flags(*flags: asyncio.Event) -> None:
        with suppress(RuntimeError):  # the app has quit
            for flag in flags:
                loop.call_soon_threadsafe(flag.set)

    def emit_event(event: JobEvent) -> None:
        pending_events.append(event)
        if not has_update.is_set():
            set_flags(has_update)

    def run_task() -> None:
        try:
            future.set_result(task(emit_event, cancel_requested.is_set))
        except MemoryError:
            future.set_exception(OutOfMemoryError())
        except BaseException as error:
            future.set_exception(error)
        set_flags(has_finished, has_update)

    # A daemon thread, unlike an executor's threads, does not block interpreter exit.
    threading.Thread(target=run_task, daemon=True).start()
    try:
        while True:
            await has_update.wait()
            has_update.clear()
            is_done = future.done()
            if batch := [pending_events.popleft() for _ in range(len(pending_events))]:
                on_events(batch)
            if is_done:
                return future.result()
            with suppress(TimeoutError):
                async with asyncio.timeout(_BATCH_INTERVAL_SECONDS):
                    await has_finished.wait()
    finally:
        cancel_requested.set()
