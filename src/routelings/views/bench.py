"""The bench report: each variant's metrics, compared with the baseline."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text
from routelings.core.suggestions import Suggestion, SuggestionNote
from routelings.core.text import format_count, truncate_to_line
from routelings.lab.experiments.bench.catalog import BenchmarkEntry
from routelings.lab.experiments.bench.caveats import build_caveats
from routelings.lab.experiments.bench.results import BenchRun
from routelings.models.local.prices import STAND_IN_PRICES
from routelings.models.settings import Settings
from routelings.views.charts import build_table, format_percent, render_bar, render_bullet, render_section, render_title
from routelings.views.formatting import (
    format_cost,
    format_duration,
    render_hanging_indent,
    render_models_line,
    render_plain,
)

_NAME_WIDTH = 14
_CELL_WIDTH = 20
_MAX_SAVED_RUNS = 10
_PENDING_CELL = Text(f"{'…':>7}", "dim")


@dataclass(frozen=True)
class _MetricRow:
    name: str
    values: Sequence[float | None]  # one for each variant
    format_value: Callable[[float], str] = format_percent
    missing_text: str = "n/a"

    @property
    def is_fraction(self) -> bool:
        return self.format_value is format_percent

    def render_difference(self, value: float) -> Text:
        """Compare `value` with the baseline. Green is an improvement: higher for fractions, otherwise lower."""
        baseline = self.values[0]
        if baseline is None or (not baseline and not self.is_fraction):
            return Text()
        if self.is_fraction:
            points = round(100 * value) - round(100 * baseline)
            return Text(f"{points:+d}", "green" if points > 0 else "red") if points else Text("same", "dim")
        ratio = value / baseline
        if 0.95 < ratio < 1.05:
            return Text("same", "dim")
        return Text(f"×{ratio:.2g}" if 0.01 <= ratio < 10 else f"×{ratio:.0f}", "green" if ratio < 1 else "red")

    def render_cell(self, index: int, bar_width: int) -> Text:
        value = self.values[index]
        if value is None:
            return Text(f"{self.missing_text:>7}", "red" if self.missing_text == "failed" else "dim")
        max_value = 1 if self.is_fraction else max(known for known in self.values if known is not None)
        if not max_value or (len(self.values) == 1 and not self.is_fraction):
            return Text(f"{self.format_value(value):>7}")
        value_bar = render_bar(value / max_value, bar_width, "cyan" if index else "blue")
        return Text.assemble(
            f"{self.format_value(value):>7} ", value_bar, " ", self.render_difference(value) if index else ""
        )


def _build_metric_rows(run: BenchRun) -> Iterator[_MetricRow]:
    variant_metrics = run.compute_metrics()
    yield _MetricRow("accuracy", [metrics.routing_accuracy for metrics in variant_metrics])
    if any(metrics.fallback_count for metrics in variant_metrics):
        yield _MetricRow("fallbacks", [metrics.fallback_count for metrics in variant_metrics], "{:,.0f}".format)
    llm_shares = [metrics.llm_share for metrics in variant_metrics]
    if len(set(llm_shares) - {None}) > 1:
        yield _MetricRow("LLM share", llm_shares, "{:.0%}".format)
    yield _MetricRow("quality", [metrics.quality for metrics in variant_metrics])
    if rubrics := {rubric: None for metrics in variant_metrics for rubric in metrics.rubric_scores}:
        for rubric in rubrics:
            yield _MetricRow(
                f"judge: {rubric}",
                [metrics.rubric_scores.get(rubric) for metrics in variant_metrics],
                missing_text="failed",
            )
        yield _MetricRow(
            "judge: passed", [metrics.judge_pass_rate for metrics in variant_metrics], missing_text="failed"
        )
    yield _MetricRow("calls", [metrics.mean_calls for metrics in variant_metrics], "{:.1f}".format)
    yield _MetricRow("tokens", [metrics.mean_tokens for metrics in variant_metrics], "{:,.0f}".format)
    yield _MetricRow("time, p50", [metrics.p50_seconds for metrics in variant_metrics], format_duration)
    yield _MetricRow("time, p95", [metrics.p95_seconds for metrics in variant_metrics], format_duration)
    is_stand_in = run.uses_stand_in_prices
    costs = [metrics.mean_stand_in_cost if is_stand_in else metrics.mean_cost for metrics in variant_metrics]
    yield _MetricRow(
        "stand-in cost" if is_stand_in else "cost per 1,000",
        [cost and 1000 * cost for cost in costs],
        format_cost,
        "unknown" if all(metrics.mean_calls is not None for metrics in variant_metrics) else "n/a",
    )


class MetricsTable:
    """One column per variant, wrapped to the available width. Accepts an unfinished run."""

    def __init__(self, run: BenchRun) -> None:
        self._run = run

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        variants = self._run.variants
        rows = list(_build_metric_rows(self._run))
        has_results = [bool(self._run.list_answers(variant)) for variant in variants]
        available_width = options.max_width - _NAME_WIDTH
        column_count = min(len(variants), max(1, available_width // _CELL_WIDTH))
        width = min(available_width // column_count, 36) - 1
        for first in range(0, len(variants), column_count):
            columns = range(first, min(first + column_count, len(variants)))
            grid = Table(box=None, padding=(0, 0, 0, 1), pad_edge=False, header_style="")
            grid.add_column(width=_NAME_WIDTH, no_wrap=True)
            for index in columns:
                heading = render_plain(truncate_to_line(variants[index], 60), "bold")
                if index == 0 and len(variants) > 1:
                    heading.append(" (baseline)", "not bold dim")
                grid.add_column(heading, width=width)
            for row in rows:
                cells = (
                    row.render_cell(index, max(1, width - 15)) if has_results[index] else _PENDING_CELL
                    for index in columns
                )
                grid.add_row(row.name, *cells)
            yield Text()
            yield grid


def render_bench_heading(
    file: str,
    ticket_count: int,
    available_count: int,
    settings: Settings,
    notes: Sequence[str],
    format_note: Callable[[str], str] = str,
) -> RenderableType:
    size = format_count(ticket_count, "ticket")
    if ticket_count < available_count:
        size = SuggestionNote(
            f"a stratified sample of {ticket_count:,} out of {available_count:,} tickets.", Suggestion.INCREASE_SAMPLE
        )
    return Group(
        render_title(f"bench · {file}"),
        render_plain(format_note(size), "dim"),
        render_models_line(settings),
        *(render_plain(format_note(note), "yellow") for note in notes),
    )


def _render_failure_section(heading: str, causes: Counter[str], subtitle: str) -> list[RenderableType]:
    lines = [
        render_hanging_indent(Text(f"✗ {failure_count:,}×", "red"), render_plain(cause))
        for cause, failure_count in causes.most_common(5)
    ]
    return [render_section(heading, *lines, subtitle=subtitle)] if lines else []


def render_bench_report(run: BenchRun, format_note: Callable[[str], str] = str) -> RenderableType:
    """`format_note` lets a front end replace command-line options with its own controls."""
    answers = run.all_answers
    router_errors = Counter(f"{answer.variant}: {answer.outcome.error}" for answer in answers if answer.outcome.error)
    judge_errors = Counter(
        judgement.error for answer in answers for judgement in answer.judgements.values() if judgement.error
    )
    legend = "Quality is the fraction of a ticket's expected facts that the answer states. Calls, tokens and time are "
    legend += "per ticket, uncached."
    if run.uses_stand_in_prices:
        prices = " and ".join(f"${price:.2f} for {spec}" for spec, price in STAND_IN_PRICES.items())
        legend += f" The built-in models are free: the cost is per 1,000 tickets at stand-in prices, {prices} per "
        legend += "million tokens."
    if run.judge:
        legend += f" The judge is {run.judge}."
    notes = [*map(format_note, build_caveats(run))]
    return Group(
        MetricsTable(run),
        "",
        render_plain(legend, "dim"),
        *_render_failure_section("Router errors", router_errors, "quality 0; excluded from time and cost"),
        *_render_failure_section("Failed judgements", judge_errors, "excluded from the scores"),
        *([render_section("Caveats", *map(render_bullet, notes))] if notes else []),
    )


def render_benchmark_list(benchmarks: Sequence[BenchmarkEntry], saved_run_names: Sequence[str]) -> RenderableType:
    grid = build_table("routelings bench", "compares")
    for benchmark in benchmarks:
        grid.add_row(render_plain(benchmark.name, "bold"), render_plain(benchmark.description))
    runs = [
        render_section(
            "Saved runs",
            *map(render_plain, saved_run_names[:_MAX_SAVED_RUNS]),
            subtitle="for --saved, the newest first",
        )
    ]
    return Group(grid, *(runs if saved_run_names else []))
