"""Diagnostic logging: a size-limited log file for bug reports, and `--verbose`.

Modules log through `logging.getLogger(__name__)`. Users attach the file to bug reports, so a record must never
contain a query, an answer, a prompt or an argument's value. Exception messages may quote those, so pass exceptions as
`exc_info`: only their types and stack frames are written.
"""

import logging
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_log_path
from routelings.core.redaction import redact

MAX_LOG_FILE_BYTES = 500_000

_package_logger = logging.getLogger("routelings")
_package_logger.addHandler(logging.NullHandler())


def get_log_path() -> Path:
    return user_log_path("routelings", appauthor=False) / "routelings.log"


def format_bug_report_hint() -> str:
    return f"For a bug report, attach the log file {get_log_path()}"


def format_traceback(error: BaseException, visited_ids: frozenset[int] = frozenset()) -> str:
    """Format `error`, its causes and its sub-exceptions without messages, source lines or local variables."""
    if id(error) in visited_ids:
        return "(circular reference)"
    visited_ids |= {id(error)}
    lines = ["Traceback (most recent call last):"]
    for frame, line_number in traceback.walk_tb(error.__traceback__):
        lines.append(f'  File "{frame.f_code.co_filename}", line {line_number}, in {frame.f_code.co_qualname}')
    lines.append(f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins."))
    if isinstance(error, OSError) and isinstance(error.errno, int):
        lines[-1] += f": errno {error.errno}"
    if cause := error.__cause__ or error.__context__:
        lines += ["Caused by:", format_traceback(cause, visited_ids)]
    if isinstance(error, BaseExceptionGroup):
        for sub_exception in error.exceptions:
            lines += ["Sub-exception:", format_traceback(sub_exception, visited_ids)]
    return "\n".join(lines)


class _RedactingFormatter(logging.Formatter):
    """Formats the message and the traceback. It ignores `exc_text`, which another formatter may have cached."""

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            message += f"\n{format_traceback(error)}"
        return redact(message)


class _LineFormatter(_RedactingFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return (
            f"{self.formatTime(record)} {record.levelname} [{record.process}] {record.name}: {super().format(record)}"
        )


class _SharedFileHandler(logging.Handler):
    """Appends to a file that concurrent commands share, and rotates it to one backup.

    `RotatingFileHandler` keeps the file open, so it supports only one process.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a full disk or a read-only home directory must not fail the command
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))
                size = file.tell()
            if size > MAX_LOG_FILE_BYTES:
                self._path.replace(f"{self._path}.1")


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, because Rich replaces it during a live display."""

    def __init__(self) -> None:
        super().__init__()
        self.deferred_records: list[logging.LogRecord] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if self.deferred_records is not None:
            self.deferred_records.append(record)
            return
        with suppress(OSError):
            print(self.format(record), file=sys.stderr)


class _ForwardingHandler(logging.Handler):
    """Sends a picklable copy of each record, redacted with the keys that this process knows."""

    def __init__(self, send: Callable[[logging.LogRecord], None]) -> None:
        super().__init__()
        self._send = send
        self.setFormatter(_RedactingFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record)
        self._send(logging.LogRecord(record.name, record.levelno, record.pathname, record.lineno, message, (), None))


_stderr_handler = _StderrHandler()


def _set_handlers(handlers: list[logging.Handler], level: int) -> None:
    _package_logger.handlers = handlers
    _package_logger.setLevel(level)
    _package_logger.propagate = False  # the root logger belongs to the user's router


def configure_logging(*, verbose: bool) -> None:
    """Configure a front end: INFO records go to the log file; with `verbose`, DEBUG records too, and also to stderr."""
    handlers: list[logging.Handler] = [_SharedFileHandler(get_log_path())]
    if verbose:
        handlers.append(_stderr_handler)
    for handler in handlers:
        handler.setFormatter(_LineFormatter())
    _set_handlers(handlers, logging.DEBUG if verbose else logging.INFO)


@contextmanager
def defer_stderr_logging() -> Iterator[None]:
    """Buffer the `--verbose` output while a full-screen app draws on stderr, and print it afterwards."""
    records: list[logging.LogRecord] = []
    _stderr_handler.deferred_records = records
    try:
        yield
    finally:
        _stderr_handler.deferred_records = None
        for record in records:
            _stderr_handler.handle(record)


def forward_log_records(send: Callable[[logging.LogRecord], None]) -> None:
    """Configure the worker: pass every record to `send`. Call it again after a router may have configured logging."""
    _set_handlers([_ForwardingHandler(send)], logging.DEBUG)
    logging.disable(logging.NOTSET)
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] == _package_logger.name:
            logging.getLogger(name).disabled = False  # `dictConfig` disables existing loggers by default


def handle_forwarded_record(record: logging.LogRecord) -> None:
    """Pass a worker's record to this process's handlers."""
    if _package_logger.isEnabledFor(record.levelno):
        _package_logger.handle(record)
