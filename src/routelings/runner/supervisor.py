"""Run one case as a task with a timeout, and convert any exception to the case's `ErrorReport`."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic_ai import AgentRunResult
from routelings.core.redaction import redact
from routelings.runner.case import RunningCase, current_case
from routelings.runner.error_reports import (
    AWAIT_FIX,
    MISSING_AWAIT_MESSAGE,
    RouterViolationError,
    describe_router_error,
)
from routelings.runner.events import CaseEnded, CaseStarted, ErrorReport
from routelings.runner.interceptor import RequestCancelledError
from routelings.runner.source_location import attach_source_location

_CANCELLATION_TIMEOUT_SECONDS = 1.0


async def supervise_case(case: RunningCase, query: str, compute_answer: Callable[[], Awaitable[str | None]]) -> None:
    async def run_in_case() -> str | None:
        current_case.set(case)
        try:
            return await compute_answer()
        except BaseException as error:
            if not case.stopped:
                _record_exception(case, error)
            return None

    case.emit_event(CaseStarted(case.id, redact(query)))
    loop = asyncio.get_running_loop()
    task = loop.create_task(run_in_case())
    case.cancel = lambda: loop.call_soon_threadsafe(task.cancel)
    try:
        await _wait_while_active(task, case)
    finally:
        if not task.done():
            case.stopped = True
            task.cancel()
            await asyncio.wait([task], timeout=_CANCELLATION_TIMEOUT_SECONDS)
    case.flush_line()
    answer = task.result() if task.done() and not task.cancelled() else None
    stopped = case.stopped and not case.problem
    seconds = case.elapsed_seconds
    case.emit_event(CaseEnded(case.id, answer=answer, seconds=seconds, problem=case.problem, stopped=stopped))


def _record_exception(case: RunningCase, error: BaseException) -> None:
    is_task_group_failure = isinstance(error, BaseExceptionGroup) and not error.subgroup(TimeoutError)
    if is_task_group_failure and isinstance(case.provider_error, RequestCancelledError):
        case.provider_error = None  # a sibling task's exception cancelled the request
    case.record_provider_error(error)
    case.problem = case.problem or describe_router_error(error, case.directory)


async def _wait_while_active(task: asyncio.Task[Any], case: RunningCase) -> None:
    timeout_seconds = case.job.timeout_seconds
    while not (await asyncio.wait([task], timeout=timeout_seconds / 4))[0]:
        if case.open_request_count and case.options.requests_reset_timeout:
            case.reset_timeout()
        elif time.monotonic() - case.last_activity_time > timeout_seconds:
            problem = ErrorReport(
                message=f"The router timed out after {timeout_seconds:g} seconds while waiting here.",
                fix="Look for an infinite loop or an `await` that never completes.",
                kind="runaway",
            )
            case.problem = attach_source_location(problem, _walk_awaiting_frames(task.get_coro()), [case.directory])
            return


def _walk_awaiting_frames(coroutine: Any) -> Iterator[tuple[str, int]]:
    """Yield the (file, line) pairs of a suspended coroutine's await chain, innermost first."""
    if frame := getattr(coroutine, "cr_frame", None):
        yield from _walk_awaiting_frames(coroutine.cr_await)
        yield frame.f_code.co_filename, frame.f_lineno


def convert_answer(answer: object, handle: Callable[..., Any], directory: Path) -> str | None:
    """Convert the result of `handle` to redacted text. Raises `RouterViolationError` for a known mistake."""
    if answer is None or isinstance(answer, str):
        return answer and redact(answer)
    if inspect.iscoroutine(answer):
        answer.close()
        problem = ErrorReport(message=MISSING_AWAIT_MESSAGE, fix=AWAIT_FIX)
    elif inspect.isgenerator(answer) or inspect.isasyncgen(answer):
        problem = ErrorReport(
            message="`handle` is a generator, so it never ran.", fix="Return the answer, or print it."
        )
    elif isinstance(answer, AgentRunResult):
        problem = ErrorReport(message="`handle` returned an `AgentRunResult`, not text.", fix="Return its `.output`.")
    else:
        return redact(str(answer))
    code = getattr(handle, "__code__", None)
    last_line = [(code.co_filename, max(line or 0 for *_, line in code.co_lines()))] if code else []
    raise RouterViolationError(attach_source_location(problem, last_line, [directory]))
