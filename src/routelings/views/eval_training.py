"""The eval report's parts on a trained classifier, the TF-IDF baseline, variants and gates."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text
from routelings.core.text import format_count
from routelings.lab.experiments.evaluation.diagnosis import TfidfBaseline
from routelings.lab.experiments.evaluation.gates import GateResult
from routelings.lab.experiments.evaluation.run import EvalReport
from routelings.lab.experiments.evaluation.variants import VariantScores
from routelings.views.charts import build_table, format_percent, render_bar, render_section, render_truncated
from routelings.views.formatting import format_cost, format_duration, render_plain
from routelings.views.training import render_learning_curve, render_suspects


def render_tfidf_baseline(baseline: TfidfBaseline, case_count: int) -> Text:
    description = "logistic regression"
    if baseline.case_count < case_count:
        description = f"on {baseline.case_count:,} cases (the router: {format_percent(baseline.router_accuracy, 1)})"
    return Text.assemble(
        f"{format_percent(baseline.accuracy, 1):>6} ",
        render_bar(baseline.accuracy, 20, "blue"),
        (f" {description}", "dim"),
    )


def build_classifier_rows(report: EvalReport) -> Iterator[tuple[str, Text]]:
    """Yield the summary's rows for a router with a trained classifier."""
    scores = report.scores
    if report.plan.job.metadata.classifier is None:
        return
    if row := report.threshold_score:
        description = f"{row.threshold:g}: {format_percent(row.coverage, 1)} coverage"
        if row.accuracy is not None:
            description += f" at {format_percent(row.accuracy, 1)} precision"
        if row.coverage < 1 and not scores.llm_share:
            description += "; unsure cases keep their best route"
        yield "Threshold", Text(description)
    if scores.llm_share:
        yield "LLM share", Text(f"{format_percent(scores.llm_share, 1)} of cases were routed by the LLM")
    description = "the classifier trained on none of these cases"
    if scores.out_of_fold_count:
        description = f"the classifier trained on {format_count(scores.out_of_fold_count, 'case')}: scored out of fold"
    yield "Training", Text(description, "dim")


def render_training_sections(report: EvalReport, *, show_all: bool) -> list[RenderableType]:
    classifier = report.plan.job.metadata.classifier
    if classifier is None:
        return []
    return [*render_suspects(report.suspects, show_all=show_all), *render_learning_curve(classifier.learning_curve)]


def render_variant_scores(variants: Sequence[VariantScores]) -> RenderableType:
    grid = build_table("", ">accuracy", ">LLM share", ">time, p50", ">time, p95", ">cost per 1,000")
    for scores in variants:
        grid.add_row(
            render_truncated(scores.variant, 20),
            format_percent(scores.accuracy, 1),
            format_percent(scores.llm_share),
            *(
                "–" if seconds is None else format_duration(seconds)
                for seconds in (scores.p50_seconds, scores.p95_seconds)
            ),
            "unknown" if scores.mean_cost is None else format_cost(1000 * scores.mean_cost),
        )
    return render_section("Variants", grid, subtitle="routing only; the other sections are for the first")


def render_gate_result(gate: GateResult) -> Text:
    return render_plain(f"{'✓' if gate.has_passed else '✗'} {gate.message}", "green" if gate.has_passed else "bold red")
