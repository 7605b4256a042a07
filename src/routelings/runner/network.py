"""Enforces `NetworkPolicy.DENY` with an audit hook, whichever client or program a router uses to reach a provider."""

import inspect
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any, NoReturn
from weakref import WeakSet

from routelings.models.local import store
from routelings.runner.jobs import NetworkAccess
from routelings.runner.patches import audit_proactor_connections
from routelings.runner.source_location import is_library_file

type DenialHandler = Callable[[NetworkAccess], NoReturn]

_PROCESS_EVENTS = frozenset(
    {
        "subprocess.Popen",
        "os.system",
        "os.exec",
        "os.spawn",
        "os.posix_spawn",
        "os.fork",
        "os.forkpty",
        "os.startfile",
        "_posixsubprocess.fork_exec",  # multiprocessing
        "_winapi.CreateProcess",
    }
)
_AUDITED_EVENTS = _PROCESS_EVENTS | {"socket.__new__", "socket.connect"}
# These run uname, ldconfig, ifconfig, lscpu, taskkill and similar system tools.
_SYSTEM_MODULES = frozenset(
    {"platform", "ctypes.util", "uuid", "joblib.externals.loky.backend.context", "routelings.runner.process"}
)

_process_handlers: list[DenialHandler] = []  # the last one applies to every thread
_inherited_handler: ContextVar[DenialHandler | None] = ContextVar("inherited_denial_handler", default=None)
_is_exempt = ContextVar("is_exempt_from_network_policy", default=False)
_tracked_sockets: WeakSet[socket.socket] = WeakSet()


@cache
def install_audit_hook() -> None:
    sys.addaudithook(_handle_audit_event)
    audit_proactor_connections()


@contextmanager
def deny_network(on_denial: DenialHandler) -> Iterator[None]:
    """Within the block, call `on_denial` instead of any thread's network access."""
    install_audit_hook()
    _process_handlers.append(on_denial)
    try:
        yield
    finally:
        _process_handlers.pop()


@contextmanager
def isolate_from_network(on_denial: DenialHandler) -> Iterator[None]:
    """`deny_network`, extended to connections opened before the block and to threads that outlive it."""
    _shut_down_connections()
    with deny_network(on_denial), _inherited_handler.set(on_denial):
        yield


@contextmanager
def allow_network() -> Iterator[None]:
    """Exempt the current context, for requests that the user has approved. No router code may run in the block."""
    with _is_exempt.set(True):
        yield


def check_network_access(access: NetworkAccess) -> None:
    """Call the denial handler, which raises, if the network is denied to the caller."""
    on_denial = _process_handlers[-1] if _process_handlers else _inherited_handler.get()
    if on_denial and not _is_exempt.get() and not store.is_downloading():
        on_denial(access)


def _shut_down_connections() -> None:
    """A library's connection pool outlives a job, and reusing a connection raises no audit event."""
    while _tracked_sockets:
        with suppress(OSError, KeyError):  # closed, not connected, or garbage-collected
            connection = _tracked_sockets.pop()
            connection.getpeername()
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # SSLSocket.shutdown would discard the TLS state


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _AUDITED_EVENTS:
        return
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()) if frame.f_globals is not globals())
    if event in _PROCESS_EVENTS:
        if not _is_system_query(frames):
            check_network_access("process")
    elif _is_socketpair(frames):
        return
    elif event == "socket.connect":
        try:
            check_network_access("connection")
        except BaseException:
            arguments[0].close()  # callers close it only after an OSError
            raise
    elif isinstance(arguments[0], socket.socket) and not store.is_downloading():
        _tracked_sockets.add(arguments[0])


def _is_socketpair(frames: Iterator[FrameType]) -> bool:
    """On Windows, `socket.socketpair` connects two loopback sockets. Every event loop calls it."""
    for frame in frames:
        if frame.f_globals is not vars(socket):
            break
        if frame.f_code.co_name.endswith("socketpair"):
            return True
    return False


def _is_system_query(frames: Iterator[FrameType]) -> bool:
    """Whether a process is started by one of `_SYSTEM_MODULES`, or by an installed library while it is imported."""
    for frame in frames:
        module_name = frame.f_globals.get("__name__")
        if module_name in _SYSTEM_MODULES:
            return True
        if not is_library_file(frame.f_code.co_filename):
            break
        if frame.f_code.co_name == "<module>":
            return module_name != "__main__"
    return False
