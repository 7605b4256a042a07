"""Runs a batch's tasks with bounded concurrency, retrying with a shared backoff after rate limits and outages."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import cast

from pydantic_ai import ModelSettings, exceptions
from routelings.lab.experiments.jobs import AttemptFailed, BatchJob, BatchPaused, TaskCompleted, build_consent_error
from routelings.lab.experiments.task import BatchTask
from routelings.runner.case import InterceptedRequest
from routelings.runner.error_reports import explain_provider_error
from routelings.runner.events import EventHandler
from routelings.runner.interceptor import RequestCancelledError
from routelings.runner.pipeline import CaseResult

RATE_LIMIT_RETRIES = 5
OUTAGE_RETRIES = 2
INITIAL_BACKOFF_SECONDS = 1.0
MAX_BACKOFF_SECONDS = 120.0
MAX_CONSECUTIVE_FAILURES = 5

_OUTAGES = (exceptions.ModelUnavailableError, exceptions.ModelServerError, exceptions.ModelConnectionError)
_REJECTIONS = (exceptions.ModelRequestRejectedError, exceptions.UnexpectedModelBehavior)
_CONFIGURATION_ERRORS = (exceptions.ModelAuthenticationError, exceptions.ModelNotFoundError)
_POSSIBLY_TASK_SPECIFIC = (exceptions.ModelServerError, exceptions.ModelTimeoutError, RequestCancelledError)

type RunAttempt = Callable[[BatchTask], Awaitable[tuple[object, Exception | None]]]
"""Returns a task's result, and the error, if any, that invalidates it."""


def get_invalidating_error(result: CaseResult) -> Exception | None:
    return build_consent_error(result.denied_access) if result.denied_access else result.provider_error


def disable_retries(request: InterceptedRequest) -> InterceptedRequest:
    """The scheduler retries instead: all tasks back off together, and outside the router's own timeouts."""
    if request.spec is None or not request.is_remote:
        return request
    return replace(request, settings=cast(ModelSettings, {**(request.settings or {}), "max_retries": 0}))


class _TaskScheduler:
    def __init__(self, job: BatchJob, run_attempt: RunAttempt, emit: EventHandler) -> None:
        self.queue = deque(job.tasks)
        self.concurrency = job.concurrency
        self.is_aborted = False
        self._run_attempt = run_attempt
        self._emit = emit
        self._errors: list[Exception] = []
        self._retry_counts: Counter[str] = Counter()
        self._consecutive_failures = 0
        self._resume_time = 0.0
        self._rejected: list[tuple[TaskCompleted, Exception]] = []
        self._has_success = False

    async def run_consumer(self, index: int) -> None:
        while self.queue and index < self.concurrency and not self.is_aborted:
            if (delay := self._resume_time - time.monotonic()) > 0:
                await asyncio.sleep(delay)
                continue
            await self.run_next_task()

    async def run_next_task(self) -> None:
        task = self.queue.popleft()
        result, error = await self._run_attempt(task)
        if error is None:
            self._consecutive_failures = 0
            self._has_success = True
            self._emit(TaskCompleted(task.key, result))
            self._emit_rejected_results()
        elif self._schedule_retry(task, error):
            self._emit(AttemptFailed(result))
        else:
            self._record_failure(TaskCompleted(task.key, result), error)

    def raise_first_error(self) -> None:
        if self._has_success and not self.is_aborted:
            self._emit_rejected_results()
        for completion, error in self._rejected:
            self._emit(AttemptFailed(completion.result))
            self._errors.append(error)
        if self._errors:
            raise explain_provider_error(self._errors[0])

    def _record_failure(self, completion: TaskCompleted, error: Exception) -> None:
        is_rejection = isinstance(error, _REJECTIONS) and not isinstance(error, _CONFIGURATION_ERRORS)
        if is_rejection:
            self._rejected.append((completion, error))
        else:
            self._errors.append(error)
            self._emit(AttemptFailed(completion.result))
        self._consecutive_failures += 1
        may_be_task_specific = is_rejection or isinstance(error, _POSSIBLY_TASK_SPECIFIC)
        self.is_aborted |= not may_be_task_specific or self._consecutive_failures >= MAX_CONSECUTIVE_FAILURES

    def _emit_rejected_results(self) -> None:
        """The provider answers other tasks, so a rejected request or a malformed response is final for its task."""
        while self._rejected:
            self._emit(self._rejected.pop()[0])

    def _schedule_retry(self, task: BatchTask, error: Exception) -> bool:
        is_rate_limit = isinstance(error, exceptions.ModelRateLimitError)
        max_retries = RATE_LIMIT_RETRIES if is_rate_limit else OUTAGE_RETRIES if isinstance(error, _OUTAGES) else 0
        retry_count = self._retry_counts[task.key]
        retry_after = getattr(error, "retry_after", None)
        delay = INITIAL_BACKOFF_SECONDS * 2**retry_count if retry_after is None else retry_after
        if retry_count >= max_retries or delay > MAX_BACKOFF_SECONDS or isinstance(error, exceptions.ModelTimeoutError):
            return False
        self._retry_counts[task.key] += 1
        self.queue.appendleft(task)
        self._resume_time = max(self._resume_time, time.monotonic() + delay)
        if is_rate_limit:
            self.concurrency = max(1, self.concurrency // 2)
        self._emit(BatchPaused(explain_provider_error(error).cause, delay))
        return True


async def schedule_tasks(job: BatchJob, run_attempt: RunAttempt, emit: EventHandler) -> None:
    """Raises `SetupError` if a task is left without a result. Requests in flight are always awaited: they are paid."""
    scheduler = _TaskScheduler(job, run_attempt, emit)
    await scheduler.run_next_task()  # alone: it detects an invalid key, and fills the prompt caches
    while scheduler.queue and not scheduler.is_aborted:  # a retry may be queued after the other consumers have ended
        consumer_count = min(scheduler.concurrency, len(scheduler.queue))
        await asyncio.gather(*map(scheduler.run_consumer, range(consumer_count)))
    scheduler.raise_first_error()
