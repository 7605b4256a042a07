"""`routelings eval`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from routelings.cli import experiments
from routelings.cli.dispatch import EXIT_FAILURE, EXIT_OK, EXIT_USAGE
from routelings.cli.options import parse_fraction
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.files import expand_user_path
from routelings.course.catalog import find_default_challenge
from routelings.lab.experiments.estimate import PAID_SAMPLE_SIZE
from routelings.lab.experiments.evaluation.document import build_eval_document, build_prediction_document
from routelings.lab.experiments.evaluation.gates import GateResult, get_default_baseline_path
from routelings.lab.experiments.evaluation.plan import EvalOptions
from routelings.lab.experiments.evaluation.run import EvalReport, PredictionReport, run_eval, run_prediction
from routelings.views.charts import format_percent
from routelings.views.eval import is_abridged, render_eval_plan, render_eval_report, render_predictions
from routelings.views.eval_training import render_gate_result
from routelings.views.formatting import render_inline_code, render_plain, render_problem


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", metavar="TARGET", help="a challenge or a router file (default: the desk)")
    parser.add_argument(
        "data", nargs="?", metavar="DATA", type=expand_user_path, help="labelled cases (default: TARGET's)"
    )
    parser.add_argument("--all", action="store_true", help="show every route and misroute, not only the worst")
    parser.add_argument(
        "--min-accuracy", metavar="FRACTION", type=parse_fraction, help="exit with 1 below it (e.g. 0.9)"
    )
    parser.add_argument(
        "--min-recall", metavar="FRACTION", type=parse_fraction, help="exit with 1 if any route's recall is below it"
    )
    for flag, description in (
        ("--save-baseline", "write the predictions for --fail-on-regression"),
        ("--fail-on-regression", "exit with 1 if the router is worse than the saved baseline"),
    ):
        parser.add_argument(
            flag, metavar="FILE", nargs="?", const="", help=f"{description} (default: NAME.baseline.json)"
        )
    parser.add_argument("--compare", action="store_true", help="also route with each of the file's VARIANTS")
    parser.add_argument("--final", action="store_true", help="score the held-out rows that `new` wrote")
    parser.add_argument(
        "--predict", metavar="OUT", type=expand_user_path, help="copy DATA to OUT with its blank labels filled"
    )
    experiments.add_arguments(
        parser, sample_help=f"a stratified sample of N cases (default on a paid model: {PAID_SAMPLE_SIZE})"
    )


def _resolve_baseline_path(value: str | None, router: Path) -> Path | None:
    if value is None:
        return None
    return expand_user_path(value) if value else get_default_baseline_path(router)


def main(args: Namespace, session: CommandSession) -> int:
    name = args.target or find_default_challenge("eval").id
    target = session.workspace.resolve_target(name, finish=args.finish or not args.target)
    options = EvalOptions(
        target=target,
        final=args.final,
        min_accuracy=args.min_accuracy,
        min_recall=args.min_recall,
        regression_baseline=_resolve_baseline_path(args.fail_on_regression, target.path),
        save_baseline=_resolve_baseline_path(args.save_baseline, target.path),
        compare=args.compare,
        predict=args.predict,
        **experiments.get_shared_options(session),
    )
    if args.predict and (args.export or args.final or args.compare or options.save_baseline or options.is_gated):
        raise SetupError(
            "--predict does not compute scores.", "Omit --export, --final, --compare, --save-baseline and the gates."
        )
    with experiments.open_experiment_context(
        session, render_plan=lambda plan: render_eval_plan(plan, session.workspace)
    ) as context:
        report = run_prediction(context, options) if args.predict else run_eval(context, options)
    if isinstance(report, EvalReport):
        _print_eval_report(args, session, report)
        has_passed = report.has_passed
    else:
        _print_prediction_report(session, report)
        has_passed = not report.error_count and not report.fallback_count
    if report.problem:
        session.error_console.print(render_problem(report.problem))
        return EXIT_USAGE
    return EXIT_OK if has_passed else EXIT_FAILURE


def _print_eval_report(args: Namespace, session: CommandSession, report: EvalReport) -> None:
    if session.json:
        session.print_json(build_eval_document(report))
    else:
        session.console.print(render_eval_report(report, show_all=args.all))
        if args.export:
            session.console.print(render_plain(f"\nWrote {args.export}."))
        elif is_abridged(report) and not args.all and not args.final:
            hint = "\n`--all` shows everything; `--export results.csv` saves every case."
            session.console.print(render_inline_code(hint, "dim"))
        if report.scores.llm_share and report.plan.job.metadata.classifier and not args.compare:
            hint = "`--compare` also measures the classifier alone and the LLM alone."
            session.console.print(render_inline_code(hint, "dim"))
    if report.problem:
        return
    if args.min_accuracy is not None:
        is_accurate = report.scores.accuracy >= args.min_accuracy
        message = f"{'At least' if is_accurate else 'Below'} the minimum of {format_percent(args.min_accuracy, 1)}."
        session.console.print(
            render_gate_result(GateResult(name="min_accuracy", has_passed=is_accurate, message=message))
        )
    for gate in report.gates:
        session.console.print(render_gate_result(gate))
    if path := report.plan.options.save_baseline:
        name = session.workspace.format_path(path.absolute())
        session.console.print(
            render_plain(f"Wrote {name}: commit it." if report.has_passed else f"{name} was not written.")
        )


def _print_prediction_report(session: CommandSession, report: PredictionReport) -> None:
    if session.json:
        session.print_json(build_prediction_document(report))
    else:
        session.console.print(render_predictions(report))
