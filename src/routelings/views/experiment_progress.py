"""An experiment's cost estimate and progress line."""

from rich.console import Group, RenderableType
from rich.text import Text
from routelings.core.text import format_count
from routelings.lab.experiments.context import BatchProgress
from routelings.lab.experiments.estimate import CostEstimate
from routelings.views.charts import render_bar
from routelings.views.formatting import format_cost, format_model_name, render_plain


def render_estimate(estimate: CostEstimate) -> Text:
    if estimate.unknown_reason:
        return render_plain(f"{estimate.unknown_reason} Loading it may cost money.", "bold")
    model_names = " and ".join(map(format_model_name, estimate.models)) or "the router's own provider"
    calls = f"About {format_count(estimate.call_count, 'call')} to {model_names}"
    if estimate.token_count is None:
        return render_plain(f"{calls}, if each query makes one; cost unknown.", "bold")
    size = f"{calls}, {float(f'{estimate.token_count:.2g}'):,.0f} tokens"
    if not estimate.cost:
        return render_plain(f"{size}; {'cost unknown' if estimate.cost is None else 'your own server'}.", "bold")
    return render_plain(f"{size}, {format_cost(estimate.cost)}.", "bold") + Text(
        " A reasoning model costs more.", "not bold"
    )


def _format_remaining_time(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds > 100 else f"{max(seconds, 1):.0f} s"


def render_progress_line(progress: BatchProgress) -> RenderableType:
    remaining = (
        "" if not progress.remaining_seconds else f" · about {_format_remaining_time(progress.remaining_seconds)} left"
    )
    line = Text.assemble(
        f"{progress.title} ",
        render_bar(progress.done_count / (progress.total_count or 1), 24),
        f" {progress.done_count:,} of {progress.total_count:,}",
        (remaining, "dim"),
    )
    return Group(line, render_plain(progress.pause_reason, "yellow")) if progress.pause_reason else line
