"""The routes, answer and trace of one case."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from routelings.core.text import format_count, truncate_text
from routelings.models.local.catalog import CHAT_MODELS
from routelings.models.specs import BUILTIN, BUILTIN_SMALL
from routelings.runner.events import Route
from routelings.runner.record import CaseRecord, TraceStep, compute_total_cost
from routelings.runner.route_line import format_labels
from routelings.views.formatting import format_cost, format_duration, get_label_style, render_plain, render_problem

_MAX_ANSWER_CHARACTERS = 8_000
_MAX_ANSWER_LINES = 120
_MAX_ROWS = 30
_MAX_REPEATED_STEPS = 5
_BAR_WIDTH = 8


def render_provider_warning(route: Route) -> Text:
    """Render the warning for a route whose `provider_error` is set."""
    cause = truncate_text(route.provider_error, 300, 3)
    return render_plain(f"! The router caught a provider error before this route: {cause}", "bold red")


def render_route(route: Route) -> Text:
    line = Text.assemble(("[route] ", "dim"))
    for index, label in enumerate(route.labels):
        if index:
            line.append(",")
        style = get_label_style(label, route.classification.options)
        line.append(render_plain(truncate_text(format_labels([label]), 200), style))
    if not route.labels:
        line.append("?", "bold yellow")
    if route.fallback:
        line.append(" (fallback)", "yellow")
    return line.append(render_plain(f"  {truncate_text(route.reasoning, 600)}".rstrip(), "italic"))


def render_routes(record: CaseRecord, start_index: int = 0) -> RenderableType:
    """Render the routes from `start_index`, each after the output that preceded it."""
    if not record.routes:
        return Text("no route line" if record.done else "…", "dim")
    rows = []
    line_ranges = list(pairwise([0, *record.route_line_offsets]))
    for route, (start, end) in zip(
        record.routes[start_index:_MAX_ROWS], line_ranges[start_index:_MAX_ROWS], strict=True
    ):
        if end > start:
            output = "\n".join(record.printed_lines[start:end])
            rows.append(render_plain(truncate_text(output, _MAX_ANSWER_CHARACTERS, _MAX_ROWS), "dim"))
        rows.append(render_route(route))
        if route.provider_error:
            rows.append(render_provider_warning(route))
    return Group(*rows)


def render_answer(record: CaseRecord) -> RenderableType:
    """Render the output after the last route, then the answer, or the streamed tokens of a running case."""
    parts: list[RenderableType] = []
    if trailing_lines := record.printed_lines[max(record.route_line_offsets, default=0) :]:
        runaway = record.problem and record.problem.kind == "runaway"
        printed = truncate_text("\n".join(trailing_lines), _MAX_ANSWER_CHARACTERS, 3 if runaway else _MAX_ANSWER_LINES)
        parts.append(render_plain(printed, "dim" if record.answer else ""))
    text = record.answer if record.done else "\n\n".join(record.streams.values())
    if text:
        cursor = "" if record.done else " ▍"
        parts.append(render_plain(truncate_text(text.strip(), _MAX_ANSWER_CHARACTERS, _MAX_ANSWER_LINES) + cursor))
    if record.problem:
        parts.append(render_problem(record.problem))
    elif record.done and not record.stopped and not record.text:
        parts.append(Text("no answer", "yellow"))
    return Group(*parts)


def used_builtin_chat_model(records: Iterable[CaseRecord]) -> bool:
    """Whether a default chat model wrote any of the text. `builtin:large` is not one."""
    model_names = {span.name for record in records for span in record.request_spans}
    return any(CHAT_MODELS[spec].name in model_names for spec in (BUILTIN, BUILTIN_SMALL))


def render_waterfall_bar(step: TraceStep, total_seconds: float, width: int = _BAR_WIDTH) -> Text:
    """Render the time span of `step` on an axis of `total_seconds`."""
    total_seconds = total_seconds or 1
    first = min(int(step.span.start / total_seconds * width), width - 1)
    last = min(max(round((step.span.end or total_seconds) / total_seconds * width), first + 1), width)
    style = "red" if step.span.error else "cyan"
    return Text.assemble(("·" * first, "dim"), ("━" * (last - first), style), ("·" * (width - last), "dim"))


def format_step_summary(step: TraceStep) -> str:
    """Format the model names, duration, token counts and cost of `step`."""
    if step.span.end is None:
        return _format_step_duration(step)
    return " · ".join([*_list_step_sources(step), _format_step_duration(step), *_list_step_usage(step)])


def _format_step_duration(step: TraceStep) -> str:
    return "running…" if step.span.end is None else format_duration(step.span.end - step.span.start)


def _list_step_sources(step: TraceStep) -> list[str]:
    model_names = [*dict.fromkeys(span.name for span in step.request_spans)]
    return ["tool", *model_names] if step.span.kind == "tool" else model_names


def _list_step_usage(step: TraceStep) -> list[str]:
    parts = []
    input_tokens = sum(span.input_tokens for span in step.request_spans)
    output_tokens = sum(span.output_tokens for span in step.request_spans)
    if output_tokens:
        parts.append(f"{input_tokens:,}→{output_tokens:,} tokens")
    elif input_tokens:
        parts.append(format_count(input_tokens, "token"))
    if len(step.request_spans) > 1:
        parts.append(format_count(len(step.request_spans), "call"))
    if step.span.error:
        parts.append("failed")
    elif (cost := compute_total_cost(step.request_spans)) != 0:
        parts.append(format_cost(cost))
    if any(span.cached for span in step.request_spans):
        parts.append("cached")
    return parts


def merge_repeated_steps(steps: Iterable[TraceStep]) -> list[TraceStep]:
    """Merge over `_MAX_REPEATED_STEPS` consecutive successful steps with the same name and models into one."""

    def build_key(step: TraceStep) -> object:
        if step.span.error or step.span.end is None or not step.request_spans:
            return step.span.id
        return step.depth, step.span.name, {span.name for span in step.request_spans}

    merged_steps = []
    for _, group in groupby(steps, build_key):
        repeats = list(group)
        if len(repeats) > _MAX_REPEATED_STEPS:
            span = replace(repeats[0].span, end=max(step.span.end or 0 for step in repeats))
            request_spans = tuple(request for step in repeats for request in step.request_spans)
            repeats = [replace(repeats[0], span=span, request_spans=request_spans)]
        merged_steps += repeats
    return merged_steps


def _render_step_headings(record: CaseRecord) -> Iterator[tuple[TraceStep, Text, Text]]:
    """Yield each step with its waterfall bar and its name."""
    total_seconds = max((span.end or span.start for span in record.spans.values()), default=0)
    for step in merge_repeated_steps(record.build_trace())[:_MAX_ROWS]:
        name = render_plain("  " * step.depth + step.span.name, "red" if step.span.error else "bold")
        yield step, render_waterfall_bar(step, total_seconds), name


def render_trace(record: CaseRecord) -> RenderableType:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for step, bar, name in _render_step_headings(record):
        grid.add_row(bar, Text.assemble(name, "  ", render_plain(format_step_summary(step), "dim")))
    return grid


def render_compact_trace(record: CaseRecord) -> RenderableType:
    """Render the trace for a narrow column: each step's models and usage are on a second line."""
    rows = []
    for step, bar, name in _render_step_headings(record):
        rows.append(Text.assemble(bar, " ", name, "  ", (_format_step_duration(step), "dim")))
        sources = [source.removesuffix("-Instruct") for source in _list_step_sources(step)]
        if step.span.end is not None and (details := [*sources, *_list_step_usage(step)]):
            rows.append(render_plain(" · ".join(details), "dim"))
    return Group(*rows)
