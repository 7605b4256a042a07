"""Convert exceptions to short `ErrorReport`s with the router's source location."""

import asyncio
import bdb
import difflib
import inspect
import logging
import sys
import traceback
from pathlib import Path

from pydantic_ai import AgentRunResult
from routelings.core.errors import SetupError
from routelings.core.logging import format_bug_report_hint
from routelings.core.memory import OutOfMemoryError, is_memory_exhausted
from routelings.core.redaction import redact
from routelings.core.text import truncate_text
from routelings.models.providers.errors import convert_to_setup_error
from routelings.runner import error_text
from routelings.runner.events import ErrorReport
from routelings.runner.source_location import attach_source_location

logger = logging.getLogger(__name__)

MISSING_AWAIT_MESSAGE = "An `await` is missing: the call was made but never ran."
AWAIT_FIX = "Write `result = await agent.run(...)`, then read `result.output`."


class RouterViolationError(BaseException):
    """Raised in a router that violates a limit or a contract. `except Exception` does not catch it."""

    def __init__(self, problem: ErrorReport) -> None:
        self.problem = problem


def explain_provider_error(error: BaseException) -> SetupError:
    return convert_to_setup_error(error) or SetupError(str(error))


def describe_job_error(error: Exception) -> ErrorReport:
    """Build the report for an `error` that was raised outside router code."""
    if isinstance(setup_error := convert_to_setup_error(error) or error, SetupError | OSError):
        logger.info("Setup error in the worker", exc_info=error)
        return ErrorReport.from_setup_error(setup_error)
    if is_memory_exhausted():
        return ErrorReport.from_setup_error(OutOfMemoryError())
    logger.error("Internal error in the worker", exc_info=error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = redact(f"routelings itself failed with {type(error).__name__}: {error}")
    fix = format_bug_report_hint()
    source = frame.line or ""
    return ErrorReport(message=message, fix=fix, file=frame.filename, line=frame.lineno, source=source, kind="setup")


def _get_message_and_fix(error: BaseException, directory: Path) -> tuple[str, str]:
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    code_objects = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    match error:
        case AttributeError(obj=subject) if inspect.iscoroutine(subject):
            subject.close()
            is_agent_run = subject.__name__ == "run"
            return (
                MISSING_AWAIT_MESSAGE,
                AWAIT_FIX if is_agent_run else f"Put `await` before the call to `{subject.__name__}`.",
            )
        case AttributeError(obj=AgentRunResult(), name=str(name)):
            return message, f"The model's output is in `.output`: try `.output.{name}`, or `.output` alone."
        case AttributeError(obj=subject, name=str(name)):
            close_matches = difflib.get_close_matches(
                name, [attribute for attribute in dir(subject) if not attribute.startswith("__")], n=1
            )
            return message, f"Did you mean `{close_matches[0]}`?" if close_matches else ""
        case TypeError() if code_objects[-1:] == [asyncio.gather.__code__]:
            return message, "`gather` takes separate arguments, not a list: `asyncio.gather(*calls)`."
        case TypeError() if error_text.is_extra_run_argument(error):
            return message, "`run` takes one prompt. Join the parts into one string, and pass options by name."
        case RuntimeError() if error_text.is_unawaited_future(error):
            return "An `await` is missing: a future was used instead of its result.", "Await `gather` and tasks."
        case TypeError() if error_text.is_coroutine_misuse(error):
            return message, f"An `await` may be missing. {AWAIT_FIX}"
        case SystemExit():
            return "The file calls sys.exit(), which would end the whole program.", "Return an answer instead."
        case EOFError() if error_text.is_input_at_end_of_file(error):
            return "The file calls input(), but has no standard input.", "Add your text to QUERIES, or pass it with -q."
        case bdb.BdbQuit():
            return "The file starts the debugger, but has no standard input.", "Run it with `python` to debug it."
        case RuntimeError() if error_text.is_nested_event_loop(error):
            is_loading = any(code.co_name == "<module>" for code in code_objects)
            return (
                "run_sync() and asyncio.run() cannot be used here, where an event loop is already running.",
                'Move this line under `if __name__ == "__main__":`.'
                if is_loading
                else "Use `await agent.run(...)` inside `async def handle`.",
            )
        case FileNotFoundError(filename=str(name)) if (directory / name).exists():
            return message, f"The working directory varies, so write `Path(__file__).parent / {name!r}`."
        case ModuleNotFoundError():
            return message, f"Modules are imported from the router's directory, then from the environment {sys.prefix}."
    return message, ""


def describe_router_error(error: BaseException, directory: Path) -> ErrorReport:
    """Build the report for an `error` that propagated from the code of the router in `directory`."""
    logger.debug("Error in a router", exc_info=error)
    if setup_error := convert_to_setup_error(error):
        return ErrorReport.from_setup_error(setup_error)
    if isinstance(error, BaseExceptionGroup):
        return describe_router_error(error.exceptions[0], directory)
    frames: list[tuple[str, int | None]] = [
        (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    if isinstance(error, RouterViolationError):
        problem = error.problem
    elif isinstance(error, SyntaxError):
        fix = "Save the file as UTF-8." if error_text.is_source_encoding_error(error) else ""
        problem = ErrorReport(message=redact(f"{type(error).__name__}: {error.msg}"), fix=fix)
        frames.append((error.filename or "", error.lineno))
    else:
        message, fix = _get_message_and_fix(error, directory)
        if is_memory_exhausted():
            fix = str(OutOfMemoryError("The process is almost out of memory, which may be the cause."))
        problem = ErrorReport(message=truncate_text(redact(message), 600, 6), fix=fix)
    return problem if problem.line else attach_source_location(problem, reversed(frames), [directory])
