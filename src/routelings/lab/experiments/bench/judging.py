"""Add a judge's scores to a bench run."""

import time
from dataclasses import replace

from routelings.core.redaction import redact
from routelings.core.text import format_count
from routelings.lab.experiments.batch_client import run_batch
from routelings.lab.experiments.bench.results import BenchReport, BenchRun, compute_answer_key
from routelings.lab.experiments.bench.rubrics import RUBRICS, EstimateJudgeJob, JudgeAnswersJob, Judgement, JudgeTask
from routelings.lab.experiments.bench.store import save_run
from routelings.lab.experiments.consent import obtain_consent, select_network_policy
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.estimate import CostEstimate, estimate_requests, select_default_concurrency
from routelings.lab.experiments.journal import ResultJournal
from routelings.lab.experiments.run_lock import lock_run
from routelings.lab.experiments.task import compute_digest
from routelings.models.specs import is_local, normalize_spec
from routelings.runner.jobs import JobFailedError


def estimate_judging(context: ExperimentContext, judge: str, answer_count: int) -> list[CostEstimate]:
    """Return an empty list if `judge` is free. Raises if it is not configured."""
    root = context.workspace.root
    job = EstimateJudgeJob(root=root, settings=context.settings, spec=normalize_spec(judge, root, "--judge"))
    request = context.worker.run_job(job, context.on_event, context.is_cancelled)
    return [] if is_local(request.spec) else [estimate_requests([(request, answer_count * len(RUBRICS))])]


def judge_saved_run(context: ExperimentContext, run: BenchRun, judge: str) -> BenchReport:
    started_at = time.time()
    answer_count = sum(not outcome.error for outcome in run.outcomes.values())
    estimates = estimate_judging(context, judge, answer_count)
    may_pay = obtain_consent(context, f"Judge {format_count(answer_count, 'answer')}.", estimates)
    return judge_run(context, run, judge, may_pay=may_pay, started_at=started_at)


def judge_run(
    context: ExperimentContext, run: BenchRun, judge: str, *, may_pay: bool, started_at: float
) -> BenchReport:
    """If the report has a problem, a second call retries only the failed judgements."""
    spec = normalize_spec(judge, context.workspace.root)
    tasks = {
        (compute_answer_key(answer.variant, answer.ticket.text), name): JudgeTask(
            key=compute_digest(answer.ticket.text, answer.outcome.answer, rubric),
            text=answer.ticket.text,
            answer=answer.outcome.answer,
            rubric=rubric,
        )
        for answer in run.all_answers
        if not answer.outcome.error
        for name, rubric in RUBRICS.items()
    }
    distinct_tasks = {task.key: task for task in tasks.values()}
    job = JudgeAnswersJob(
        root=context.workspace.root,
        settings=context.settings,
        spec=spec,
        tasks=list(distinct_tasks.values()),
        concurrency=select_default_concurrency([spec]),
        network_policy=select_network_policy(may_pay),
    )
    journal = ResultJournal(context, compute_digest("judge", spec, list(distinct_tasks)), Judgement.from_json)
    with lock_run(context, journal.path, started_at=started_at, is_paid=not is_local(spec)) as lock:
        results = journal.read_results()
        problem = None
        try:
            run_batch(
                context,
                job,
                journal,
                results,
                title="Judging",
                create_error_result=lambda error: Judgement(error=error),
                redact_result=lambda result: replace(result, reason=redact(result.reason), error=redact(result.error)),
            )
        except JobFailedError as failure:
            problem = failure.problem
        judgements: dict[str, dict[str, Judgement]] = {}
        failed_judgement = Judgement(error=problem.message if problem else "")
        for (key, rubric), task in tasks.items():
            judgements.setdefault(key, {})[rubric] = results.get(task.key, failed_judgement)
        # Save under a new name, so that another judge's paid scores are not overwritten.
        name = run.name if run.judge in ("", redact(spec)) else ""
        judged_run = save_run(context, replace(run, judge=redact(spec), judgements=judgements, name=name))
        if problem is None:
            lock.complete_journal()
    return BenchReport(run=judged_run, problem=problem)
