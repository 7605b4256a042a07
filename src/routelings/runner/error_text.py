"""The conditions that Python reports only as message text. No other module of the runner matches a message."""

import re

UNAWAITED_COROUTINE_WARNING = re.compile("coroutine .* was never awaited")


def is_extra_run_argument(error: TypeError) -> bool:
    return "Agent.run() takes" in str(error)


def is_coroutine_misuse(error: TypeError) -> bool:
    return "coroutine" in str(error)


def is_unawaited_future(error: RuntimeError) -> bool:
    return "await wasn't used with future" in str(error)


def is_nested_event_loop(error: RuntimeError) -> bool:
    return "event loop" in str(error) and "running" in str(error)


def is_input_at_end_of_file(error: EOFError) -> bool:
    return "reading a line" in str(error)


def is_source_encoding_error(error: SyntaxError) -> bool:
    return any(text in str(error.msg) for text in ("Non-UTF-8", "decode", "null bytes"))


def is_watchdog_timeout(crash_log: str) -> bool:
    """Whether `faulthandler.dump_traceback_later` wrote `crash_log`."""
    return "Timeout (" in crash_log
