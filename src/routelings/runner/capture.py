"""Attribute a router's output and its unawaited-coroutine warnings to the current case."""

import io
import logging
import sys
import warnings
from contextlib import suppress
from typing import TextIO

from routelings.runner.case import get_current_case
from routelings.runner.error_reports import AWAIT_FIX, MISSING_AWAIT_MESSAGE
from routelings.runner.error_text import UNAWAITED_COROUTINE_WARNING
from routelings.runner.events import ErrorReport
from routelings.runner.source_location import attach_source_location


class _CaseOutput(io.TextIOBase):
    encoding = "utf-8"

    def writable(self) -> bool:
        return True

    def reconfigure(self, **_: object) -> None:
        """Scripts written for Windows call this on `sys.stdout`."""

    def write(self, text: str) -> int:
        if case := get_current_case():
            case.write_output(text)
        return len(text)


def _handle_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: TextIO | None = None,
    line: str | None = None,
) -> None:
    case = get_current_case()
    if case and not case.stopped and category is RuntimeWarning and UNAWAITED_COROUTINE_WARNING.match(str(message)):
        problem = attach_source_location(
            ErrorReport(message=MISSING_AWAIT_MESSAGE, fix=AWAIT_FIX), [(filename, lineno)], [case.directory]
        )
        if problem.line:
            case.problem = case.problem or problem


def capture_output() -> None:
    sys.stdout = sys.stderr = _CaseOutput()


def install_warning_handler() -> None:
    """Call this before each job, because an earlier router may have redirected or filtered warnings."""
    logging.captureWarnings(False)
    warnings.filterwarnings("always", UNAWAITED_COROUTINE_WARNING.pattern, RuntimeWarning)
    warnings.showwarning = _handle_warning


def remove_router_log_handlers() -> None:
    """Remove the handlers that reloading a router would duplicate. Libraries' loggers keep theirs."""
    loggers_by_name = logging.root.manager.loggerDict.copy()
    for logger in (
        logging.root,
        *(named_logger for name, named_logger in loggers_by_name.items() if name.partition(".")[0] not in sys.modules),
    ):
        while isinstance(logger, logging.Logger) and logger.handlers:
            with suppress(Exception):  # it may be the router's own class
                logger.handlers.pop().close()
