"""Run a program in a pseudo-terminal, for the benchmarks and the end-to-end tests. POSIX only."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time
from pathlib import Path
from typing import Self

import psutil

_OUTPUT_TIMEOUT_SECONDS = 300


class PseudoTerminal:
    """The wait methods return the seconds since the program's start, the last `send_keys` or `reset_timer`."""

    def __init__(self, command: list[str], cwd: Path, columns: int = 200, rows: int = 50) -> None:
        self._master_fd, slave_fd = pty.openpty()
        fcntl.ioctl(slave_fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": str(columns), "LINES": str(rows)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # every start after the first uses cached bytecode
        self._start_time = time.perf_counter()
        self._output = b""
        self._child = subprocess.Popen(
            command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd, cwd=cwd, env=environment, start_new_session=True
        )
        os.close(slave_fd)
        self.process = psutil.Process(self._child.pid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._master_fd)

    def get_exit_code(self) -> int | None:
        return self._child.poll()

    def is_canonical_mode(self) -> bool:
        """Whether the terminal echoes and buffers lines, as a shell expects."""
        flags = termios.ECHO | termios.ICANON
        return bool(termios.tcgetattr(self._master_fd)[3] & flags == flags)

    def reset_timer(self) -> None:
        self.drain_output(0)
        self._output = b""
        self._start_time = time.perf_counter()

    def send_keys(self, keys: str) -> None:
        self.reset_timer()
        os.write(self._master_fd, keys.encode())

    def wait_for_output(self, text: str) -> float:
        """Wait until the raw output contains `text`."""
        while text.encode() not in self._output:
            if not self.read_output(_OUTPUT_TIMEOUT_SECONDS) or self._get_elapsed_seconds() > _OUTPUT_TIMEOUT_SECONDS:
                raise TimeoutError(f"{text!r} is not in the output, which ends with {self._output[-2000:]!r}")
        return self._get_elapsed_seconds()

    def wait_for_exit(self) -> float:
        while self.get_exit_code() is None:
            self.read_output(0.002)
        return self._get_elapsed_seconds()

    def drain_output(self, seconds: float) -> None:
        """Read the output for `seconds`, so that the program never blocks on a write."""
        deadline = time.perf_counter() + seconds
        while self.read_output(max(deadline - time.perf_counter(), 0)):
            pass

    def read_output(self, timeout: float) -> bytes:
        """Return the next chunk of output. It is empty after `timeout` seconds, or if the program has exited."""
        if not select.select([self._master_fd], [], [], timeout)[0]:
            return b""
        try:
            chunk = os.read(self._master_fd, 1 << 16)
        except OSError:  # Linux reports a closed slave as EIO
            return b""
        self._output += chunk
        return chunk

    def _get_elapsed_seconds(self) -> float:
        return time.perf_counter() - self._start_time
