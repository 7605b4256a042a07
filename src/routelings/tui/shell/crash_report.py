"""The report that is printed after an uncaught exception ends the app."""

import traceback

from rich.text import Text
from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.core.text import escape_control_characters


class AppCrashError(Exception):
    """Textual prints an exception's `__rich__` instead of its own report, whose local variables can hold API keys."""

    def __init__(self, cause: BaseException) -> None:
        super().__init__(cause)
        self.__cause__ = cause

    def __rich__(self) -> Text:
        if isinstance(self.__cause__, SetupError | MemoryError):
            return Text(end="")  # the CLI prints it after the app exits
        report = escape_control_characters(redact("".join(traceback.format_exception(self.__cause__))))
        return Text(f"{report}\nroutelings crashed. Unsaved changes are stored as a draft.")
