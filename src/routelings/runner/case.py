"""The state of one running query: its output, its model requests and its limits."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from pydantic_ai import ModelMessage, ModelSettings, exceptions
from pydantic_ai.models import Model, ModelRequestParameters
from routelings.core.errors import SetupError
from routelings.core.memory import OutOfMemoryError, is_memory_error
from routelings.core.redaction import redact
from routelings.runner.error_reports import RouterViolationError, explain_provider_error
from routelings.runner.events import (
    LOADING_CASE_INDEX,
    CaseEvent,
    CaseId,
    ClassificationDetails,
    ErrorReport,
    EventHandler,
    LinePrinted,
    RouteSelected,
    ignore_event,
)
from routelings.runner.jobs import NetworkAccess, PipelineJob, StopAt
from routelings.runner.record import CaseRecord
from routelings.runner.route_line import parse_route

MAX_OUTPUT_LINES = 1_000
MAX_OUTPUT_CHARACTERS = 4_000_000
MAX_REQUESTS = 40

_QUERY_ERRORS = (exceptions.ModelContextWindowExceededError, exceptions.ContentFilterError)

current_case: ContextVar[RunningCase | None] = ContextVar("current_case", default=None)


def get_current_case() -> RunningCase | None:
    """Return the case of the current context, if any.

    A thread that a router started at import time is shared by all cases, so it has none once the router has loaded.
    """
    case = current_case.get()
    return None if case and case.id.number == LOADING_CASE_INDEX and case.record.done else case


@dataclass(frozen=True, kw_only=True)
class InterceptedRequest:
    model: Model
    spec: str | None  # None for a model that the router built itself
    agent_name: str | None  # None outside an agent run, and in a job that is not traced
    is_after_route: bool
    messages: list[ModelMessage]
    settings: ModelSettings | None
    parameters: ModelRequestParameters

    @property
    def is_free_text(self) -> bool:
        return self.parameters.output_mode == "text"

    @property
    def is_remote(self) -> bool:
        return self.model.provider is not None


type RequestHook = Callable[[InterceptedRequest], InterceptedRequest]


@dataclass(frozen=True, kw_only=True)
class CaseOptions:
    """Per-case options, which a job handler sets in addition to the job's own."""

    emit: EventHandler = ignore_event
    stream_tokens: bool = False
    known_labels: Sequence[str] = ()  # labels that a `[route]` line may name, even if no classifier offers them
    requests_reset_timeout: bool = True  # False for stub models, which have no timeout of their own
    on_request: RequestHook | None = None  # returns the request to send


class RunningCase:
    def __init__(self, id: CaseId, directory: Path, job: PipelineJob[object], options: CaseOptions) -> None:
        self.id = id
        self.directory = directory
        self.job = job
        self.options = options
        self.record = CaseRecord()
        self.start_time = time.perf_counter()
        self.last_activity_time = time.monotonic()
        self.open_request_count = 0
        self.stopped = False
        self.problem: ErrorReport | None = None
        self.provider_error: Exception | None = None  # the first one, whether or not the router caught it
        self.denied_access: NetworkAccess | None = None
        self.classification: ClassificationDetails | None = None  # from the latest classifier response
        self.has_structured_output = False
        self.cancel: Callable[[], object] = lambda: None
        self._line_buffer: list[str] = []
        self._line_count = 0
        self._character_count = 0
        self._request_count = 0

    @property
    def elapsed_seconds(self) -> float:
        return time.perf_counter() - self.start_time

    def emit_event(self, event: CaseEvent) -> None:
        if not self.record.done:  # a task or thread may outlive its case
            self.record.apply_event(event)
            self.options.emit(event)

    def write_output(self, text: str) -> None:
        self._line_count += text.count("\n")
        self._character_count += len(text)
        if self._line_count > MAX_OUTPUT_LINES or self._character_count > MAX_OUTPUT_CHARACTERS:
            self._line_buffer.clear()
            raise _build_limit_error(
                f"One query exceeded the output limit of {MAX_OUTPUT_LINES:,} lines "
                f"or {MAX_OUTPUT_CHARACTERS:,} characters."
            )
        *line_ends, remainder = text.split("\n")
        for line_end in line_ends:
            self._line_buffer.append(line_end)
            self.flush_line()
            if self.job.stop_at is StopAt.FIRST_ROUTE and self.record.routes and self.id.number != LOADING_CASE_INDEX:
                self.stop_early()
        if remainder:
            self._line_buffer.append(remainder)

    def flush_line(self) -> None:
        if not self._line_buffer:
            return
        line = redact("".join(self._line_buffer))
        self._line_buffer.clear()
        # After a denial, a route is the router's reaction to that denial and not its decision.
        route = None if self.denied_access else parse_route(line, self.classification, self.options.known_labels)
        if route and self.provider_error:
            route = replace(route, provider_error=redact(explain_provider_error(self.provider_error).cause))
        self.emit_event(LinePrinted(self.id, line) if route is None else RouteSelected(self.id, route))

    def stop_early(self) -> NoReturn:
        """End the case early and without an error. An ordinary exception would be caught by the router."""
        self.stopped = True
        self.cancel()  # in case a bare `except` catches the CancelledError
        raise asyncio.CancelledError

    def reset_timeout(self) -> None:
        self.last_activity_time = time.monotonic()

    def count_request(self) -> None:
        if self.stopped or self.record.done:
            self.stop_early()
        self._request_count += 1
        if self._request_count > MAX_REQUESTS:
            raise _build_limit_error(f"One query exceeded the limit of {MAX_REQUESTS} model requests.")

    def record_provider_error(self, error: BaseException) -> None:
        """Record `error` if a provider or the configuration caused it, and neither the router nor the query."""
        if isinstance(error, BaseExceptionGroup):
            self.record_provider_error(error.exceptions[0])
        elif is_memory_error(error):
            self.provider_error = self.provider_error or OutOfMemoryError()
        elif isinstance(error, SetupError | exceptions.ModelAPIError) and not isinstance(error, _QUERY_ERRORS):
            self.provider_error = self.provider_error or error


def _build_limit_error(message: str) -> RouterViolationError:
    return RouterViolationError(ErrorReport(message=message, fix="Look for an infinite loop.", kind="runaway"))
