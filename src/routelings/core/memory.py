"""Recognize memory exhaustion, which native libraries report as arbitrary exceptions or by exiting."""

import errno
import mmap
import signal
import sys

from routelings.core.errors import SetupError

_PROBE_BYTES = 128 * 2**20
_FIX = "Close other programs or raise the memory limit, or use a smaller data file or model."


class OutOfMemoryError(SetupError):
    def __init__(self, cause: str = "routelings ran out of memory.", fix: str = _FIX) -> None:
        super().__init__(cause, fix)


def is_memory_error(error: BaseException) -> bool:
    """Whether `error` is a failed allocation, or is a group that contains one."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_memory_error, error.exceptions))
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM)


def is_memory_exhausted() -> bool:
    """Whether an allocation fails now. If so, it explains an unexpected ImportError, RuntimeError or native error."""
    try:
        mmap.mmap(-1, _PROBE_BYTES).close()  # the pages are never touched
    except OSError, MemoryError:
        return True
    return False


def explain_process_exit(exit_status: int | None) -> str:
    """Return a hint if memory exhaustion is the likely cause of a child process's exit, else an empty string."""
    if sys.platform == "win32" or exit_status is None:
        return ""
    import resource

    if exit_status == -signal.SIGKILL:
        return f"The system killed it, which usually means that it ran out of memory. {_FIX}"
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit != resource.RLIM_INFINITY:
        return f"It may have run out of memory: the limit (`ulimit -v`) is {limit / 1e6:,.0f} MB. {_FIX}"
    return ""
