"""Make `os.fork` safe while other threads run native code."""

import os
import sys
import threading


class ForkGuard:
    """A context manager that any number of threads may be inside. `os.fork` waits until none is.

    A child process inherits the native libraries' locks in their current state. If another thread held one, the
    child's first inference would block forever.
    """

    def __init__(self) -> None:
        self._entry_lock = threading.Lock()
        self._idle_condition = threading.Condition()
        self._active_count = 0
        if sys.platform != "win32":
            release = self._entry_lock.release
            os.register_at_fork(before=self._wait_until_idle, after_in_parent=release, after_in_child=release)

    def __enter__(self) -> None:
        with self._entry_lock, self._idle_condition:
            self._active_count += 1

    def __exit__(self, *_: object) -> None:
        with self._idle_condition:
            self._active_count -= 1
            self._idle_condition.notify()

    def _wait_until_idle(self) -> None:
        self._entry_lock.acquire()
        with self._idle_condition:
            self._idle_condition.wait_for(lambda: not self._active_count)
