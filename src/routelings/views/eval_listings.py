"""The browsable listings of an eval's cases and routes."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

from rich.console import RenderableType
from rich.text import Text
from routelings.core.text import format_count
from routelings.lab.experiments.evaluation.run import EvalReport
from routelings.lab.experiments.evaluation.scores import EvalScores, RouteScore, ScoredCase
from routelings.views.charts import format_percent, get_score_style, render_score_bar, render_truncated
from routelings.views.eval_cases import format_decision, format_predicted_labels, interleave_by_error_kind
from routelings.views.eval_routes import compute_f1_score
from routelings.views.listings import ItemListing, render_clipped, render_fields, render_fixed_width

_MAX_CONFUSION_PAIRS = 8


def render_accuracy_line(report: EvalReport) -> Text:
    scores = report.scores
    change = report.comparison
    line = Text.assemble((f"{format_percent(scores.accuracy, 1)} accuracy", f"bold {get_score_style(scores.accuracy)}"))
    line.append(f" · {len(scores.incorrect):,} of {len(scores.results):,} incorrect", "dim")
    if scores.fallbacks:
        line.append(f" · {format_count(len(scores.fallbacks), 'fallback')}", "yellow")
    return (
        line + Text(f" · was {format_percent(change.previous_accuracy, 1)}", "dim")
        if change and change.accuracy_delta
        else line
    )


def build_eval_listings(report: EvalReport) -> list[ItemListing[Any]]:
    """List routes and cases. Held-out cases are omitted, to prevent tuning on them."""
    scores = report.scores
    change = report.comparison
    label_width = max((len(route.label) for route in scores.routes), default=0)
    routes = ItemListing(
        title="Routes",
        items=sorted(scores.routes, key=compute_f1_score),
        render_row=partial(_render_route_row, label_width=label_width),
        render_detail=partial(_render_route_detail, scores=scores),
        get_search_text=lambda route: route.label,
    )
    if report.plan.options.final:
        return [routes]

    labels_per_cell = 2 if scores.multi_label else 1
    case_label_width = max(label_width * labels_per_cell, len("not routed"))

    def build_case_listing(title: str, results: Sequence[ScoredCase]) -> ItemListing[ScoredCase]:
        return ItemListing(
            title=title,
            items=results,
            render_row=partial(_render_case_row, label_width=case_label_width),
            render_detail=partial(_render_case_detail, report=report),
            get_search_text=lambda result: " ".join(
                (result.case.text, *result.case.labels, format_predicted_labels(result.decision), result.outcome.error)
            ),
            empty_message="Every case was routed correctly.",
        )

    changed = (
        [build_case_listing("Changed", [*change.regressed, *change.fixed])]
        if change and (change.regressed or change.fixed)
        else []
    )
    fallbacks = [build_case_listing("Fallbacks", scores.fallbacks)] if scores.fallbacks else []
    return [
        build_case_listing("Incorrect", interleave_by_error_kind(scores.incorrect)),
        *fallbacks,
        *changed,
        routes,
        build_case_listing("All", scores.results),
    ]


def _format_prediction(result: ScoredCase) -> str:
    return "error" if result.outcome.error else format_predicted_labels(result.decision)


def _render_case_row(result: ScoredCase, width: int, label_width: int) -> Text:
    cell_width = min(label_width, width * 3 // 8)
    style = "green" if result.is_correct else "red"
    return Text.assemble(
        ("✓ " if result.is_correct else "✗ ", style),
        render_fixed_width(", ".join(result.case.labels), cell_width),
        (" → ", "dim"),
        render_fixed_width(_format_prediction(result), cell_width, style),
        "  ",
        render_truncated(result.case.text, width),
    )


def _render_case_detail(result: ScoredCase, report: EvalReport) -> RenderableType:
    outcome = result.outcome
    before = report.comparison.previous_run.predictions.get(result.key) if report.comparison else None
    confidence = "" if outcome.confidence is None else f" · {format_percent(outcome.confidence)} confidence"
    previous = (
        f" · was {format_predicted_labels(before)}" if before is not None and tuple(before) != result.decision else ""
    )
    route = Text.assemble(
        render_truncated((" and " if report.scores.multi_label else " or ").join(result.case.labels), 200, "green"),
        (", predicted ", "dim"),
        render_truncated(format_decision(result), 200, "green" if result.is_correct else "red"),
        render_clipped(f"{confidence}{previous} · line {result.case.line}", "dim"),
    )
    return render_fields(
        ("expected", route),
        ("error", render_clipped(outcome.error, "red")),
        ("reasoning", render_clipped(outcome.reasoning)),
        ("text", render_clipped(result.case.text, "italic")),
    )


def _render_route_row(route: RouteScore, width: int, label_width: int) -> Text:
    recall = render_score_bar(route.recall, 6)
    precision = render_score_bar(route.precision, 6)
    label = render_fixed_width(route.label, max(8, min(label_width, width - 42)))
    return Text.assemble(label, ("  recall ", "dim"), recall, ("  precision ", "dim"), precision)


def _render_route_detail(route: RouteScore, scores: EvalScores) -> RenderableType:
    confusions = {pair: cases for pair, cases in scores.confusion.items() if route.label in pair and pair[0] != pair[1]}
    false_negatives = Counter(
        {routed: cases for (expected, routed), cases in confusions.items() if expected == route.label}
    )
    false_positives = Counter(
        {expected: cases for (expected, routed), cases in confusions.items() if routed == route.label}
    )

    def render_counts(counts: Counter[str]) -> Text:
        text = ", ".join(
            f"{format_predicted_labels([label])} ({cases:,})"
            for label, cases in counts.most_common(_MAX_CONFUSION_PAIRS)
        )
        return render_clipped(f"{text}, …" if len(counts) > _MAX_CONFUSION_PAIRS else text)

    return render_fields(
        ("route", render_truncated(route.label, 200, "bold")),
        ("correct", Text(f"{route.correct_count:,} of its {format_count(route.case_count, 'case')}")),
        ("predicted", Text(format_count(route.predicted_count, "case"))),
        ("false negatives", render_counts(false_negatives)),
        ("false positives", render_counts(false_positives)),
    )
