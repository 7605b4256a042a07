"""The procedure that eval and bench share: plan, resume, obtain consent, execute, report."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from routelings.core.text import format_count
from routelings.lab.experiments.batch_client import run_batch
from routelings.lab.experiments.cases import ExperimentCase
from routelings.lab.experiments.consent import obtain_consent, select_network_policy
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.correctness import has_multiple_labels
from routelings.lab.experiments.journal import ResultJournal
from routelings.lab.experiments.plan import ExperimentOptions, ExperimentPlan
from routelings.lab.experiments.redactor import ExperimentRedactor
from routelings.lab.experiments.run_lock import lock_run
from routelings.runner.events import ErrorReport, JobEvent, sum_costs
from routelings.runner.jobs import JobFailedError, StopAt
from routelings.runner.outcome import CaseOutcome


@dataclass(frozen=True)
class PlanBuilt(JobEvent):
    """Emitted once, before the consent request."""

    plan: ExperimentPlan[Any]


@dataclass(frozen=True, kw_only=True)
class SpendingSummary:
    call_count: int
    token_count: int
    cost: float | None


@dataclass(frozen=True, kw_only=True)
class ExperimentResults[Options: ExperimentOptions]:
    plan: ExperimentPlan[Options]
    outcomes: Mapping[str, CaseOutcome]  # by task key, redacted
    may_pay: bool
    started_at: float  # `time.time()` before planning
    seconds: float = 0.0
    failed_attempts: Sequence[CaseOutcome] = ()  # their requests were sent, but they have no result
    problem: ErrorReport | None = None  # why some tasks have no outcome; those can be resumed

    @property
    def is_multi_label(self) -> bool:
        job = self.plan.job
        return (
            job.metadata.lists_routes or job.stop_at is StopAt.ALL_ROUTES or has_multiple_labels(self.outcomes.values())
        )

    def list_answered(self, variant_name: str) -> list[tuple[ExperimentCase, str, CaseOutcome]]:
        """Each case that has an outcome for this variant, with its task key."""
        keyed_cases = zip(self.plan.cases, self.plan.task_keys[variant_name], strict=True)
        return [(case, key, self.outcomes[key]) for case, key in keyed_cases if key in self.outcomes]

    def compute_spending(self) -> SpendingSummary | None:
        """None if nothing was paid for, or if the router makes requests that cannot be counted."""
        if not self.plan.estimates or self.plan.job.metadata.uses_network:
            return None
        attempts = [*self.outcomes.values(), *self.failed_attempts]
        return SpendingSummary(
            call_count=sum(attempt.calls for attempt in attempts),
            token_count=sum(attempt.input_tokens + attempt.output_tokens for attempt in attempts),
            cost=sum_costs(attempt.cost for attempt in attempts),
        )


class ExperimentReport(Protocol):
    @property
    def problem(self) -> ErrorReport | None:
        """Why the run is incomplete. If set, the journal is kept for resuming."""


def run_experiment[Options: ExperimentOptions, Report: ExperimentReport](
    context: ExperimentContext,
    options: Options,
    *,
    build_plan: Callable[[ExperimentContext, Options], ExperimentPlan[Options]],
    build_report: Callable[[ExperimentContext, ExperimentResults[Options]], Report],
    progress_title: str,
    min_completion: float = 1.0,
    on_results: Callable[[ExperimentResults[Options]], None] = lambda results: None,
) -> Report:
    """After a provider failure, report only if at least the fraction `min_completion` of the tasks has an outcome.

    `on_results` receives the results so far, at the start and after each task.
    """
    started_at = time.time()
    plan = build_plan(context, options)
    journal = ResultJournal(context, plan.journal_name, CaseOutcome.from_json)
    with lock_run(context, journal.path, started_at=started_at, is_paid=bool(plan.estimates)) as lock:
        starts_fresh = options.fresh and not lock.had_concurrent_run
        if not starts_fresh:
            plan = plan.with_resumed(journal.read_results(), from_concurrent_run=lock.had_concurrent_run)
        context.on_event(PlanBuilt(plan))
        may_pay = obtain_consent(context, plan.description, plan.estimates)
        if starts_fresh:
            journal.delete_file()
        results = ExperimentResults(plan=plan, outcomes=plan.resumed, may_pay=may_pay, started_at=started_at)
        results = _execute_tasks(context, results, journal, progress_title, on_results)
        if results.problem and len(results.outcomes) < min_completion * len(plan.job.tasks):
            raise JobFailedError(results.problem)
        report = build_report(context, results)
        if report.problem is None:
            lock.complete_journal()
    return report


def _execute_tasks[Options: ExperimentOptions](
    context: ExperimentContext,
    initial: ExperimentResults[Options],
    journal: ResultJournal[CaseOutcome],
    progress_title: str,
    on_results: Callable[[ExperimentResults[Options]], None],
) -> ExperimentResults[Options]:
    start_time = time.perf_counter()
    outcomes = dict(initial.outcomes)
    failed_attempts: list[CaseOutcome] = []
    results = replace(initial, outcomes=outcomes, failed_attempts=failed_attempts)
    on_results(results)
    try:
        run_batch(
            context,
            replace(results.plan.job, network_policy=select_network_policy(results.may_pay)),
            journal,
            outcomes,
            title=progress_title,
            create_error_result=lambda error: CaseOutcome(error=error),
            redact_result=ExperimentRedactor().redact_outcome,
            on_result=lambda: on_results(results),
            on_failed_attempt=failed_attempts.append,
        )
    except JobFailedError as failure:
        if failure.problem.kind != "setup":
            raise
        results = replace(results, problem=_add_call_count(failure.problem, results))
    return replace(results, seconds=time.perf_counter() - start_time)


def _add_call_count(problem: ErrorReport, results: ExperimentResults[Any]) -> ErrorReport:
    spending = results.compute_spending()
    if spending is None:
        return problem
    call_count = spending.call_count - sum(outcome.calls for outcome in results.plan.resumed.values())
    return replace(problem, message=f"{problem.message} This run made {format_count(call_count, 'model call')}.")
