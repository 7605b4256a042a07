"""`SetupError`, the base class of errors that are displayed to users without a traceback."""

import errno

from routelings.core.suggestions import Suggestion


class SetupError(Exception):
    """A failure outside the router's code: in a setting, an argument, a data file, the network or the disk."""

    def __init__(self, cause: str, fix: str | Suggestion = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix.value if isinstance(fix, Suggestion) else fix
        self.suggestion = fix if isinstance(fix, Suggestion) else None

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}".strip()


def explain_os_error(error: OSError) -> SetupError:
    path_suffix = f": {error.filename}" if error.filename else ""
    fix = "Free some disk space and try again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
    return SetupError(f"{error.strerror or error}{path_suffix}.", fix)


def to_setup_error(error: SetupError | OSError) -> SetupError:
    return explain_os_error(error) if isinstance(error, OSError) else error
