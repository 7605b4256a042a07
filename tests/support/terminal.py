"""A pseudo-terminal whose output a terminal emulator renders, so that tests read the screen that a user sees."""

import time

import pyte
import pytest

from benchmarks.app_terminal import PseudoTerminal

WAIT_TIMEOUT_SECONDS = 15
WORKER_TIMEOUT_SECONDS = 60  # for waits that include a worker's start-up or a batch of cases

# The xterm encodings of keys.
ENTER = "\r"
BACKSPACE = "\x7f"
DOWN = "\x1b[B"
END = "\x1b[F"
F2 = "\x1bOQ"
F3 = "\x1bOR"
F4 = "\x1bOS"
F7 = "\x1b[18~"
F8 = "\x1b[19~"


def encode_ctrl(letter):
    return chr(ord(letter.upper()) - ord("@"))


def encode_paste(text):
    return f"\x1b[200~{text}\x1b[201~"


class EmulatedTerminal(PseudoTerminal):
    def __init__(self, command, cwd, columns, rows):
        self._screen = pyte.Screen(columns, rows)
        self._stream = pyte.ByteStream(self._screen)
        super().__init__(command, cwd, columns, rows)

    def read_output(self, timeout):
        chunk = super().read_output(timeout)
        self._stream.feed(chunk)
        return chunk

    def get_text(self):
        return "".join(f"{line.rstrip()}\n" for line in self._screen.display)

    def get_style(self, text, row):
        """Return the colours and attributes of `text` in `row`, or None if that row does not contain it."""
        column = self._screen.display[row].find(text)
        return None if column < 0 else self._screen.buffer[row][column]._replace(data="")

    def poll_until(self, condition, timeout=WAIT_TIMEOUT_SECONDS):
        """Return whether `condition()` became true before the timeout and before the program exited."""
        deadline = time.monotonic() + timeout
        while True:
            has_exited = self.get_exit_code() is not None
            self.drain_output(0.05)
            if condition():
                return True
            if has_exited or time.monotonic() > deadline:
                return False

    def wait_until(self, condition, description, timeout=WAIT_TIMEOUT_SECONDS):
        __tracebackhide__ = True
        if not self.poll_until(condition, timeout):
            exit_code = self.get_exit_code()
            cause = f"Timed out after {timeout} s" if exit_code is None else f"The program exited with {exit_code}"
            pytest.fail(f"{cause} while waiting for {description}. The screen:\n{self.get_text()}")

    def wait_for_text(self, *texts, timeout=WAIT_TIMEOUT_SECONDS):
        """Wait until all `texts` are on the screen at once."""
        __tracebackhide__ = True
        self.wait_until(lambda: all(text in self.get_text() for text in texts), repr(texts), timeout)

    def wait_for_stable_screen(self):
        """Wait until the text has not changed for a second."""
        __tracebackhide__ = True

        def is_stable():
            previous_text = self.get_text()
            return not self.poll_until(lambda: self.get_text() != previous_text, timeout=1)

        self.wait_until(is_stable, "the screen to stop changing")
