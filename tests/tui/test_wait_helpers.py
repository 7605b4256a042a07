import threading
import time

import pytest

from tests.support.screens import wait_for_text, wait_until


def use_cpu_until(deadline):
    while time.monotonic() < deadline:
        sum(range(1000))


async def test_a_wait_for_missing_text_fails_on_the_idle_timeout_and_prints_the_screen(open_app):
    async with open_app("lab") as pilot:
        with pytest.raises(AssertionError, match=r"(?s)idle_timeout=0\.2 .*How often is it right"):
            await wait_for_text(pilot, "missing text", idle_timeout=0.2)


async def test_background_work_suspends_the_idle_timeout_but_not_the_total_timeout(open_app):
    async with open_app("lab") as pilot:
        thread = threading.Thread(target=use_cpu_until, args=[time.monotonic() + 3])
        thread.start()
        with pytest.raises(AssertionError, match=r"total_timeout=2\.5 "):
            await wait_until(pilot, lambda: False, idle_timeout=1.2, total_timeout=2.5)
        thread.join()
