"""The progress and the result of training a classifier."""

import shlex
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text
from routelings.core.text import format_count
from routelings.course.workspace import Workspace
from routelings.datasets.notes import format_items
from routelings.lab.scaffold.layout import get_data_directory
from routelings.lab.scaffold.merge import MergeResult
from routelings.lab.scaffold.retrain import RetrainResult
from routelings.lab.training.options import TrainingProgress
from routelings.lab.training.report import TrainingReport
from routelings.lab.training.suspects import SuspectLabel
from routelings.views.charts import build_table, format_percent, render_bar, render_section, render_truncated
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_plain
from routelings.views.listings import render_fields

MAX_DISPLAYED_SUSPECTS = 5
_MIN_LEARNING_GAIN = 0.01  # in accuracy, between the last two points of a learning curve


def render_training_progress(progress: TrainingProgress) -> RenderableType:
    return Text.assemble(
        render_plain(f"{progress.stage} "),
        render_bar(progress.done_count / (progress.total_count or 1), 24),
        f" {progress.done_count:,} of {progress.total_count:,}",
    )


def render_created_file(name: str, description: str) -> RenderableType:
    return render_hanging_indent(
        render_plain("✓", "green"), Text.assemble(render_plain(name, "bold"), render_plain(f"  {description}"))
    )


def render_training_summary(report: TrainingReport) -> RenderableType:
    accuracy = f"{format_percent(report.accuracy, 1)} on {format_count(report.row_count, 'row')}, scored out of fold"
    threshold = (
        f"{report.threshold:.3f} for {format_percent(report.target_precision)} precision: "
        f"{format_percent(report.coverage)} of rows reach it"
    )
    if report.coverage:
        threshold += f", {format_percent(report.precision, 1)} of them correct"
    return render_fields(
        ("accuracy", render_plain(accuracy)),
        ("threshold", render_plain(threshold)),
        ("encoder", render_plain(report.encoder_name)),
    )


def render_learning_curve(points: Sequence[tuple[int, float]]) -> list[RenderableType]:
    """`points`: (training row count, accuracy). Empty with fewer than two."""
    if len(points) < 2:
        return []
    grid = build_table("training rows", *(f">{row_count:,}" for row_count, _ in points))
    grid.add_row("accuracy", *(format_percent(accuracy, 1) for _, accuracy in points))
    is_rising = points[-1][1] - points[-2][1] >= _MIN_LEARNING_GAIN
    verdict = "still rising: more labels would help" if is_rising else "flat: more labels would add little"
    return [render_section("Learning curve", grid, subtitle=verdict)]


def render_suspects(suspects: Sequence[SuspectLabel], *, show_all: bool = False) -> list[RenderableType]:
    if not suspects:
        return []
    displayed = suspects if show_all else suspects[:MAX_DISPLAYED_SUSPECTS]
    grid = build_table("text", "label", "predicted", ">confidence")
    for suspect in displayed:
        grid.add_row(
            render_truncated(suspect.text, 60),
            render_truncated("|".join(suspect.labels), 24),
            render_truncated("|".join(suspect.predicted_labels), 24),
            f"{suspect.confidence:.2f}",
        )
    subtitle = f"{len(displayed):,} of {len(suspects):,}, from out-of-fold predictions"
    return [render_section("Suspected label errors", grid, subtitle=subtitle)]


def _format_merge(merge: MergeResult) -> str:
    description = (
        f"{format_count(merge.added_count, 'row')} added, {merge.relabelled_count:,} relabelled, "
        f"{merge.removed_count:,} removed"
    )
    if merge.kept_correction_count:
        return f"{description}; your labels were kept in {format_count(merge.kept_correction_count, 'row')}"
    return description


def render_retrain_result(result: RetrainResult, workspace: Workspace) -> RenderableType:
    router_name = workspace.format_path(result.router)
    scope = "the final rows included" if result.includes_final else "without the final rows"
    description = f"{format_count(len(result.routes), 'route')}, {format_count(len(result.cases), 'row')}, {scope}"
    files = [render_created_file(workspace.format_path(result.classifier_path), description)]
    if result.added_routes:
        files.append(render_created_file(router_name, f"added to ROUTES: {format_items(result.added_routes)}"))
    if result.merge:
        directory = workspace.format_path(get_data_directory(result.router))
        files.append(render_created_file(f"{directory}/", _format_merge(result.merge)))
    return Group(
        *files,
        *render_learning_curve(result.report.learning_curve),
        *render_suspects(result.report.suspects),
        "",
        render_training_summary(result.report),
        "",
        render_inline_code(f"Next: `routelings eval {shlex.quote(router_name)}`."),
    )
