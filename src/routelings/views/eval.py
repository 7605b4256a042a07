"""The eval report. By default the summary is last, so that it stays visible in a terminal."""

from collections.abc import Callable

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from routelings.core.text import format_count
from routelings.course.workspace import Workspace
from routelings.lab.experiments.evaluation.plan import EvalPlan
from routelings.lab.experiments.evaluation.run import EvalReport, PredictionReport
from routelings.lab.experiments.run import SpendingSummary
from routelings.runner.jobs import StopAt
from routelings.runner.outcome import CaseOutcome
from routelings.views.charts import (
    SideBySide,
    build_table,
    format_percent,
    get_score_style,
    render_bar,
    render_bullet,
    render_section,
    render_title,
    render_truncated,
)
from routelings.views.eval_cases import (
    MAX_DISPLAYED_CASES,
    render_change_summary,
    render_changed_cases,
    render_failures,
    render_misroute_sections,
)
from routelings.views.eval_routes import MAX_MATRIX_ROUTES, render_confusion, render_coverage, render_route_scores
from routelings.views.eval_training import (
    build_classifier_rows,
    render_tfidf_baseline,
    render_training_sections,
    render_variant_scores,
)
from routelings.views.formatting import format_cost, format_model_name, render_models_line, render_plain

_NO_ROUTE = "No [route] line was printed."


def render_eval_plan(plan: EvalPlan, workspace: Workspace, format_note: Callable[[str], str] = str) -> RenderableType:
    assert plan.dataset
    options = plan.options
    noun = "unlabelled row" if options.predict else "case"
    challenge = None if options.data else options.target.challenge
    source = f"{challenge.id}, model-labelled" if challenge else workspace.format_path(plan.dataset.path)
    size = format_count(plan.available_count, noun)
    if len(plan.cases) < plan.available_count:
        size = f"a {'' if options.predict else 'stratified '}sample of {len(plan.cases):,} out of {size}"
    return Group(
        render_title(f"eval · {workspace.format_path(options.target.path)}"),
        render_plain(f"data: {size} ({source})", "dim"),
        render_models_line(plan.settings),
        *(render_plain(format_note(note), "yellow") for note in plan.notes),
    )


def _format_spending(spending: SpendingSummary) -> str:
    calls = format_count(spending.call_count, "call")
    tokens = format_count(spending.token_count, "token")
    return f"{calls}, {tokens}, {format_cost(spending.cost)}"


def render_eval_summary(report: EvalReport) -> RenderableType:
    scores = report.scores
    low, high = scores.interval
    label, baseline = scores.majority_baseline
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    interval = f"95% interval {format_percent(low)} to {format_percent(high)}"
    detail = f" {scores.correct_count:,} of {len(scores.results):,} · {interval}"
    accuracy = (f"{format_percent(scores.accuracy, 1):>6} ", "bold")
    grid.add_row(
        "Accuracy", Text.assemble(accuracy, render_bar(scores.accuracy, 20, get_score_style(scores.accuracy)), detail)
    )
    baseline_name = render_truncated(f"always {label}", 40, "dim")
    grid.add_row(
        "Baseline",
        Text.assemble(f"{format_percent(baseline, 1):>6} ", render_bar(baseline, 20, "blue"), " ", baseline_name),
    )
    if report.tfidf_baseline:
        grid.add_row("TF-IDF", render_tfidf_baseline(report.tfidf_baseline, len(scores.results)))
    for row in build_classifier_rows(report):
        grid.add_row(*row)
    kinds = {
        "misrouted": scores.misroutes,
        "not routed": scores.abstentions,
        "fell back": scores.fallbacks,
        "raised an error": scores.errors,
        "printed no route": scores.missing_routes,
    }
    if len(scores.misroutes) < len(scores.incorrect):
        breakdown = ", ".join(f"{len(results):,} {kind}" for kind, results in kinds.items() if results)
        routed = (
            f" · {format_percent(scores.accuracy_when_routed, 1)} accuracy on routed cases" if scores.routed else ""
        )
        grid.add_row("Incorrect", Text(breakdown + routed))
    if report.unanswered_count:
        excluded = (
            f"{format_count(report.unanswered_count, 'case')} that the provider did not answer; run again to retry"
        )
        grid.add_row("Excluded", Text(excluded, "yellow"))
    if scores.multi_label:
        has_placeholders = report.plan.job.stop_at is StopAt.ALL_ROUTES
        placeholders = "; specialists' answers were placeholders" if has_placeholders else ""
        grid.add_row("Scoring", Text(f"exact match of all labels{placeholders}", "dim"))
    if report.comparison:
        grid.add_row("Previous", render_change_summary(report.comparison, report.plan.settings.model))
    if report.plan.job.metadata.has_own_provider:
        models = sorted({model for result in scores.results for model in result.outcome.models})
        grid.add_row(
            "Models", render_plain(f"{', '.join(models) or 'unknown'}: the router configures its own provider")
        )
    elif classifier := report.plan.job.metadata.classifier:
        llm_name = f", then {format_model_name(report.plan.settings.model)}" if scores.llm_share else ""
        grid.add_row("Model", render_plain(f"{classifier.path.name}{llm_name}"))
    else:
        grid.add_row("Model", render_plain(format_model_name(report.plan.settings.model)))
    if report.spending:
        grid.add_row("Usage", Text(_format_spending(report.spending)))
    return grid


def render_eval_report(
    report: EvalReport,
    *,
    show_all: bool = False,
    summary_first: bool = False,
    format_note: Callable[[str], str] = str,
) -> RenderableType:
    """`show_all` includes every route, confusion pair and case instead of only the worst."""
    scores = report.scores
    change = report.comparison
    is_final = report.plan.options.final
    parts: list[RenderableType] = []
    if scores.routed:
        routes = render_route_scores(scores, show_all=show_all)
        parts.append(SideBySide(routes, render_confusion(scores, show_all=show_all)) if scores.incorrect else routes)
    if scores.coverage:
        parts.append(render_coverage(scores))
    if not is_final or show_all:
        parts += render_misroute_sections(scores, show_all=show_all)
        if change and (change.fixed or change.regressed):
            parts.append(render_changed_cases(change, show_all=show_all))
    parts += render_training_sections(report, show_all=show_all)
    if report.variants:
        parts.append(render_variant_scores(report.variants))
    if failed := [*scores.errors, *scores.missing_routes]:
        rows = [(result.case.line, result.case.text, result.outcome.error or _NO_ROUTE) for result in failed]
        parts.append(
            render_section("Failed", *render_failures(rows, show_all=show_all), subtitle="counted as incorrect")
        )
    recommendations = (
        [render_section("Recommendations", *map(render_bullet, map(format_note, report.recommendations)))]
        if report.recommendations
        else []
    )
    if is_final:
        recommendations = ["", Text("These rows are held out: tuning on them inflates the measured accuracy.", "dim")]
    summary = render_eval_summary(report)
    return Group(summary, *recommendations, *parts) if summary_first else Group(*parts, *recommendations, "", summary)


def is_abridged(report: EvalReport) -> bool:
    return len(report.scores.incorrect) > MAX_DISPLAYED_CASES or len(report.scores.routes) > MAX_MATRIX_ROUTES


def _describe_missing_label(outcome: CaseOutcome) -> str:
    if outcome.error:
        return outcome.error
    if outcome.fallback:
        return "The router fell back to its default route."
    return "Not routed." if outcome.labels else _NO_ROUTE


def render_predictions(predictions: PredictionReport) -> RenderableType:
    plan = predictions.plan
    labels = predictions.label_counts.most_common()
    parts: list[RenderableType] = []
    if labels:
        grid = build_table("", ">rows", "")
        for label, row_count in labels[:MAX_MATRIX_ROUTES]:
            grid.add_row(render_truncated(label), f"{row_count:,}", render_bar(row_count / labels[0][1], 20))
        subtitle = f"most frequent: {MAX_MATRIX_ROUTES} of {len(labels):,}" if len(labels) > MAX_MATRIX_ROUTES else ""
        parts.append(render_section("Labels", grid, subtitle=subtitle))
    if predictions.unlabelled:
        failed = [(case.line, case.text, _describe_missing_label(outcome)) for case, outcome in predictions.unlabelled]
        parts.append(render_section("Unlabelled rows", *render_failures(failed), subtitle=f"{len(failed):,}"))
    labelled = format_count(len(plan.cases) - len(predictions.unlabelled), "row")
    usage = f" Usage: {_format_spending(predictions.spending)}." if predictions.spending else ""
    return Group(
        *parts, "", render_plain(f"Wrote {plan.options.predict}, with {labelled} labelled by the router.{usage}")
    )
