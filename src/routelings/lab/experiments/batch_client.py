"""Submit a batch to the worker, journal each result, and restart the worker after a crash."""

import time
from collections.abc import Callable
from dataclasses import replace

from routelings.lab.experiments.context import BatchProgress, ExperimentContext
from routelings.lab.experiments.jobs import AttemptFailed, BatchJob, BatchPaused, TaskCompleted
from routelings.lab.experiments.journal import JsonEncodable, ResultJournal
from routelings.runner.events import EventHandler, JobEvent
from routelings.runner.jobs import JobFailedError

MAX_CONSECUTIVE_CRASHES = 3
_PROGRESS_INTERVAL_SECONDS = 0.05
_MAX_UNTHROTTLED_TASKS = 200


class _ProgressReporter:
    def __init__(self, emit: EventHandler, title: str, resumed_count: int, total: int) -> None:
        self._emit = emit
        self._progress = BatchProgress(title=title, done_count=resumed_count, total_count=total)
        self._resumed_count = resumed_count
        self._first_result_time: float | None = None  # the time before it includes loading
        self._last_report_time = 0.0
        emit(self._progress)

    def report_count(self, done_count: int, *, is_last: bool = False) -> None:
        now = time.monotonic()
        total = self._progress.total_count
        self._first_result_time = self._first_result_time or now
        if now - self._last_report_time >= _PROGRESS_INTERVAL_SECONDS or total <= _MAX_UNTHROTTLED_TASKS or is_last:
            timed_count = done_count - self._resumed_count - 1
            elapsed = now - self._first_result_time
            seconds_left = elapsed / timed_count * (total - done_count) if timed_count >= 2 else None
            self._last_report_time = now
            self._progress = replace(self._progress, done_count=done_count, remaining_seconds=seconds_left)
            self._emit(self._progress)

    def report_pause(self, paused: BatchPaused) -> None:
        self._emit(replace(self._progress, pause_reason=f"{paused.cause} Waiting {paused.seconds:.1f} s."))


def run_batch[Result: JsonEncodable](
    context: ExperimentContext,
    job: BatchJob,
    journal: ResultJournal[Result],
    results: dict[str, Result],
    *,
    title: str,
    create_error_result: Callable[[str], Result],
    redact_result: Callable[[Result], Result],
    on_result: Callable[[], None] = lambda: None,
    on_failed_attempt: Callable[[Result], None] = lambda result: None,
) -> None:
    """Run the tasks whose keys are not in `results`, and add theirs. `results` must hold only this job's keys."""
    reporter = _ProgressReporter(context.on_event, title, len(results), len(job.tasks))
    crash_count = 0

    def record_result(key: str, result: Result) -> None:
        results[key] = redact_result(result)
        journal.append_result(key, results[key])
        on_result()
        reporter.report_count(len(results))

    def on_event(event: JobEvent) -> None:
        nonlocal crash_count
        if isinstance(event, TaskCompleted):
            crash_count = 0
            record_result(event.key, event.result)
        elif isinstance(event, AttemptFailed):
            on_failed_attempt(event.result)
        elif isinstance(event, BatchPaused):
            reporter.report_pause(event)
        else:
            context.on_event(event)

    isolated_count = 0  # how many of the next tasks run one at a time
    while pending := [task for task in job.tasks if task.key not in results]:
        # A crashing worker may lose its last results, so a crash is attributed only to a task that ran alone.
        tasks = pending[:1] if isolated_count else pending
        isolated_count = max(0, isolated_count - 1)
        try:
            context.worker.run_job(replace(job, tasks=tasks), on_event, context.is_cancelled)
        except JobFailedError as failure:
            if failure.problem.kind != "runaway" or crash_count == MAX_CONSECUTIVE_CRASHES:
                raise
            isolated_count = 0 if len(tasks) == 1 else 4 * job.concurrency
            if len(tasks) == 1 and tasks[0].key not in results:
                crash_count += 1
                record_result(tasks[0].key, create_error_result(failure.problem.summary))
        finally:
            reporter.report_count(len(results), is_last=True)
