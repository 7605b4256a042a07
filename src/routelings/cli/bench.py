"""`routelings bench`"""

from argparse import ArgumentParser, Namespace

from rich.console import RenderableType
from routelings.cli import experiments
from routelings.cli.dispatch import EXIT_FAILURE, EXIT_OK, EXIT_USAGE
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.files import expand_user_path
from routelings.datasets.export import check_export_path
from routelings.lab.experiments.bench.catalog import list_benchmarks, resolve_bench_target
from routelings.lab.experiments.bench.document import build_bench_document, export_answers
from routelings.lab.experiments.bench.judging import judge_saved_run
from routelings.lab.experiments.bench.plan import DEFAULT_SAMPLE_SIZE, LOCAL_SAMPLE_SIZE, BenchOptions, BenchPlan
from routelings.lab.experiments.bench.results import BenchReport
from routelings.lab.experiments.bench.run import PartialResults, run_bench
from routelings.lab.experiments.bench.store import list_saved_run_names, load_run
from routelings.runner.events import JobEvent
from routelings.views.bench import MetricsTable, render_bench_heading, render_bench_report, render_benchmark_list
from routelings.views.formatting import render_inline_code, render_plain, render_problem


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", metavar="TARGET", help="a challenge or a router file (default: desk)")
    parser.add_argument("data", nargs="?", metavar="DATA", type=expand_user_path, help="tickets (default: TARGET's)")
    parser.add_argument("--list", action="store_true", help="list the benchmarks and the saved runs")
    parser.add_argument("--judge", metavar="MODEL", help="score each answer with this model")
    parser.add_argument("--saved", metavar="RUN", nargs="?", const="", help="load a saved run (default: the newest)")
    experiments.add_arguments(
        parser,
        sample_help=f"how many tickets (default: {DEFAULT_SAMPLE_SIZE}, or {LOCAL_SAMPLE_SIZE} on a local model)",
    )


def main(args: Namespace, session: CommandSession) -> int:
    if args.list:
        available_benchmarks = list_benchmarks(session.workspace)
        saved_run_names = list_saved_run_names(session.workspace)
        if session.json:
            encoded = [
                {"name": benchmark.name, "description": benchmark.description} for benchmark in available_benchmarks
            ]
            session.print_json({"benchmarks": encoded, "saved": saved_run_names})
        else:
            session.console.print(render_benchmark_list(available_benchmarks, saved_run_names))
        return EXIT_OK
    report = _run_bench(args, session) if args.saved is None else _open_saved_run(args, session)
    run = report.run
    if session.json:
        session.print_json(build_bench_document(report))
    else:
        session.console.print(render_bench_report(run))
        if args.export:
            session.console.print(render_plain(f"\nWrote {args.export}."))
        elif run.name and not run.judge:
            hint = "\nSaved. With `--saved`, `--export FILE` writes the answers and `--judge MODEL` scores them."
            session.console.print(render_inline_code(hint, "dim"))
    if report.problem:
        session.error_console.print(render_problem(report.problem))
        return EXIT_USAGE
    return EXIT_FAILURE if any(outcome.error for outcome in run.outcomes.values()) else EXIT_OK


def _render_partial_results(event: JobEvent) -> RenderableType | None:
    return MetricsTable(event.run) if isinstance(event, PartialResults) and event.run.outcomes else None


def _run_bench(args: Namespace, session: CommandSession) -> BenchReport:
    target = resolve_bench_target(session.workspace, args.target, finish=args.finish)
    options = BenchOptions(target=target, judge=args.judge, **experiments.get_shared_options(session))

    def render_plan(plan: BenchPlan) -> RenderableType:
        file = session.workspace.format_path(target.path)
        return render_bench_heading(file, len(plan.cases), plan.available_count, plan.settings, plan.notes)

    with experiments.open_experiment_context(
        session, render_plan=render_plan, render_event=_render_partial_results
    ) as context:
        return run_bench(context, options)


def _open_saved_run(args: Namespace, session: CommandSession) -> BenchReport:
    if args.target:
        raise SetupError(f"--saved cannot be combined with a TARGET ({args.target}).", "Omit one of them.")
    if args.export:
        check_export_path(args.export)
    run = load_run(session.workspace, args.saved, session.print_notice)
    note = f"Saved as {run.name}; run on {run.time.astimezone():%Y-%m-%d at %H:%M}."
    session.console.print(render_bench_heading(run.file, len(run.tickets), run.available_count, run.settings, [note]))
    report = BenchReport(run=run)
    if args.judge:
        with experiments.open_experiment_context(session) as context:
            report = judge_saved_run(context, run, args.judge)
    if args.export:
        session.back_up_export(args.export)
        export_answers(args.export, report.run)
    return report
