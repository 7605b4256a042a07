"""Run a bench: answer the tickets with each variant, save the run, and optionally judge and export it."""

from dataclasses import dataclass
from datetime import UTC, datetime

from routelings.lab.experiments.bench.document import export_answers
from routelings.lab.experiments.bench.judging import judge_run
from routelings.lab.experiments.bench.plan import BenchOptions, build_bench_plan
from routelings.lab.experiments.bench.results import BenchReport, BenchRun
from routelings.lab.experiments.bench.store import save_run
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.jobs import BenchTicket
from routelings.lab.experiments.run import ExperimentResults, run_experiment
from routelings.runner.events import JobEvent


@dataclass(frozen=True)
class PartialResults(JobEvent):
    """A snapshot of the run, with the answers received so far."""

    run: BenchRun


def run_bench(context: ExperimentContext, options: BenchOptions) -> BenchReport:
    return run_experiment(
        context,
        options,
        build_plan=build_bench_plan,
        build_report=_build_report,
        progress_title="Answering",
        on_results=lambda results: context.on_event(PartialResults(_build_run(context, results))),
    )


def _build_run(context: ExperimentContext, results: ExperimentResults[BenchOptions]) -> BenchRun:
    plan = results.plan
    return BenchRun(
        time=datetime.fromtimestamp(results.started_at, UTC),
        file=context.workspace.format_path(plan.options.target.path),
        settings=plan.settings,
        variants=tuple(plan.task_keys),
        tickets=[BenchTicket(text=case.text, routes=case.labels, facts=case.facts) for case in plan.cases],
        available_count=plan.available_count,
        outcomes=dict(results.outcomes),
        lists_routes=plan.job.metadata.lists_routes,
    )


def _build_report(context: ExperimentContext, results: ExperimentResults[BenchOptions]) -> BenchReport:
    options = results.plan.options
    report = BenchReport(run=save_run(context, _build_run(context, results)))
    if options.judge:
        report = judge_run(context, report.run, options.judge, may_pay=results.may_pay, started_at=results.started_at)
    if options.export:
        context.before_export(options.export)
        export_answers(options.export, report.run)
    return report
