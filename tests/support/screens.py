"""Read the app's screen from tests, and wait for it to change."""

import asyncio
import time
from contextlib import suppress

import psutil

IDLE_TIMEOUT = 5  # seconds without background CPU activity
TOTAL_TIMEOUT = 180  # seconds, even if background work continues
_POLL_INTERVAL = 0.02
_POLLS_PER_SAMPLE = 25
_MIN_BUSY_CPU_SECONDS = 0.025  # per sample; file polling alone uses less


def get_screen_text(pilot):
    """Return the text that a terminal would show, including dialogs and notifications."""
    return "\n".join(strip.text.rstrip() for strip in pilot.app.screen._compositor.render_strips())


def _measure_background_cpu_seconds():
    """Return the CPU time of this process's other threads and of its live child processes."""
    seconds = time.process_time() - time.thread_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            times = child.cpu_times()
            seconds += times.user + times.system
    return seconds


async def wait_until(pilot, condition, *, idle_timeout=IDLE_TIMEOUT, total_timeout=TOTAL_TIMEOUT):
    """Return the first truthy value of `condition()`. On a timeout, fail with the screen's text.

    Idle time is counted in polls and restarts when background work uses CPU, so machine load does not shorten it.
    """
    deadline = time.monotonic() + total_timeout
    poll_count = 0
    idle_seconds = 0
    previous_cpu_seconds = None
    while not (value := condition()):
        assert pilot.app.is_running, "The app has stopped."
        assert idle_seconds < idle_timeout, f"Exceeded {idle_timeout=} s. Screen:\n{get_screen_text(pilot)}"
        assert time.monotonic() < deadline, f"Exceeded {total_timeout=} s. Screen:\n{get_screen_text(pilot)}"
        await asyncio.sleep(_POLL_INTERVAL)
        poll_count += 1
        idle_seconds += _POLL_INTERVAL
        if poll_count % _POLLS_PER_SAMPLE == 0:
            cpu_seconds = _measure_background_cpu_seconds()
            # The total decreases when a child process exits.
            if previous_cpu_seconds is not None and abs(cpu_seconds - previous_cpu_seconds) >= _MIN_BUSY_CPU_SECONDS:
                idle_seconds = 0
            previous_cpu_seconds = cpu_seconds
    return value


async def wait_for_text(pilot, text, **timeouts):
    """Wait until `text` appears within one line of the screen."""
    await wait_until(pilot, lambda: text in get_screen_text(pilot), **timeouts)
