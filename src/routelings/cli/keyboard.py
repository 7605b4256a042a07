"""Read single key presses from standard input, without waiting for Enter."""

import codecs
import os
import re
import signal
import sys
import time
from collections import deque
from contextlib import ExitStack
from typing import NoReturn, Self

if sys.platform == "win32":
    import msvcrt
else:
    import select
    import termios
    import tty

ENTER = "\n"
ESCAPE = "\x1b"
BACKSPACE = "\x7f"
END_OF_TRANSMISSION = "\x04"  # Ctrl+D

# An escape sequence is one key, so that an arrow key is not read as Escape and two characters.
_KEY = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1bO.|\r\n|.", re.DOTALL)
_KEY_ALIASES = {"\r": ENTER, "\r\n": ENTER, "\b": BACKSPACE}
_CONSOLE_POLL_INTERVAL_SECONDS = 0.01


def _exit_on_signal(signal_number: int, _: object) -> NoReturn:
    raise SystemExit(128 + signal_number)


class KeyReader:
    """A context manager that disables a terminal's echo and line buffering. It also reads from a pipe or a file."""

    def __init__(self) -> None:
        self._descriptor = sys.stdin.fileno()
        self._decoder = codecs.getincrementaldecoder(sys.stdin.encoding)(errors="replace")
        self._pending_keys: deque[str] = deque()
        self._exit_stack = ExitStack()

    def __enter__(self) -> Self:
        if sys.platform != "win32" and os.isatty(self._descriptor):
            attributes = tty.setcbreak(self._descriptor, termios.TCSANOW)
            self._exit_stack.callback(termios.tcsetattr, self._descriptor, termios.TCSANOW, attributes)
            handlers = {
                # The default actions of these two would skip `__exit__`.
                signal.SIGTERM: _exit_on_signal,
                signal.SIGQUIT: _exit_on_signal,
                # A shell resets the terminal mode when it suspends a job.
                signal.SIGCONT: lambda *_: tty.setcbreak(self._descriptor, termios.TCSANOW),
            }
            for signal_number, handler in handlers.items():
                self._exit_stack.callback(signal.signal, signal_number, signal.signal(signal_number, handler))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def read_key(self, timeout_seconds: float | None = None) -> str | None:
        """Return the next character or escape sequence, or None after `timeout_seconds`.

        Raises `EOFError` at the end of the input and on Ctrl+D. Ctrl+C raises `KeyboardInterrupt` as usual.
        """
        while not self._pending_keys:
            text = self._read_text(timeout_seconds)
            if text is None:
                return None
            self._pending_keys.extend(_KEY.findall(text))
        key = self._pending_keys.popleft()
        if key == END_OF_TRANSMISSION:
            raise EOFError
        return _KEY_ALIASES.get(key, key)

    def _read_text(self, timeout_seconds: float | None) -> str | None:
        if sys.platform == "win32":
            if os.isatty(self._descriptor):
                start_time = time.monotonic()
                while not msvcrt.kbhit():
                    if timeout_seconds is not None and time.monotonic() - start_time >= timeout_seconds:
                        return None
                    time.sleep(_CONSOLE_POLL_INTERVAL_SECONDS)
                character = msvcrt.getwch()
                if character in "\x00\xe0" and msvcrt.kbhit():  # the prefix of a function key or an arrow key
                    msvcrt.getwch()
                    return ""
                return character
        elif not select.select([self._descriptor], [], [], timeout_seconds)[0]:
            return None
        content = os.read(self._descriptor, 1024)
        if not content:
            raise EOFError
        return self._decoder.decode(content)
