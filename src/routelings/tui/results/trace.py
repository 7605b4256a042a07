"""The trace waterfall, and the dialog content with a step's request and response."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.rule import Rule
from rich.text import Text
from routelings.core.text import truncate_text, truncate_to_line
from routelings.runner.events import Span
from routelings.runner.record import CaseRecord, TraceStep
from routelings.tui.shell.rich_view import RichView
from routelings.views.case import format_step_summary, render_waterfall_bar
from routelings.views.formatting import render_plain
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.timer import Timer

_MAX_ROW_COUNT = 30
_REDRAW_INTERVAL_SECONDS = 0.5
_MAX_TEXT_LENGTH = 30_000


def _render_span_messages(span: Span) -> Iterator[RenderableType]:
    sections = {"instructions": span.instructions, "prompt": span.prompt, "reply": span.reply, "error": span.error}
    for name, text in sections.items():
        if text or (span.kind == "chat" and name == "instructions"):
            yield Text(f"\n{name}", "bold red" if name == "error" else "bold blue")
            yield render_plain(truncate_text(text.strip("\n"), _MAX_TEXT_LENGTH)) if text else Text("none", "dim")


def render_step_details(step: TraceStep) -> Iterator[RenderableType]:
    yield render_plain(format_step_summary(step), "dim")
    for number, request_span in enumerate(step.request_spans, 1):
        if len(step.request_spans) > 1:
            yield Text()
            yield Rule(render_plain(f"call {number}: {request_span.name}"), align="left", style="dim")
        yield from _render_span_messages(request_span)
    if not step.request_spans or (step.span.error and not step.request_spans[-1].error):
        yield from _render_span_messages(step.span)


@dataclass(frozen=True)
class _StepSummary:
    """Renders `heading` and `metrics` on one line if they fit. Otherwise wraps `metrics` below, at separators."""

    heading: Text
    metrics: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if self.heading.cell_len + 2 + len(self.metrics) <= options.max_width:
            yield Text.assemble(self.heading, "  ", render_plain(self.metrics, "dim"))
            return
        yield self.heading
        lines: list[str] = []
        for metric in self.metrics.split(" · "):
            if lines and len(f"{lines[-1]} · {metric}") <= options.max_width:
                lines[-1] += f" · {metric}"
            else:
                lines.append(f"  {metric}")
        yield render_plain("\n".join(lines), "dim")


class StepRow(RichView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter", "show_details", "Open step", show=False, tooltip="Show the step's instructions, prompt and reply"
        ),
    ]
    DEFAULT_CSS = """
    StepRow {
        pointer: pointer;
        &:hover { background: $foreground 8%; }
        &:focus { background: $primary 22%; }
        &:nocolor:focus { background: $foreground 30%; }
    }
    """

    _summary: _StepSummary | None = None

    def show_step(self, step: TraceStep, total_seconds: float, *, is_case_done: bool) -> None:
        self.step = step
        name = render_plain(
            "  " * step.depth + truncate_to_line(step.span.name, 60), "red" if step.span.error else "bold"
        )
        metrics = "stopped" if is_case_done and step.span.end is None else format_step_summary(step)
        summary = _StepSummary(Text.assemble(render_waterfall_bar(step, total_seconds), " ", name), metrics)
        if summary != self._summary:
            self._summary = summary
            self.set_renderables(summary)

    def action_show_details(self) -> None:
        from routelings.tui.shell.dialogs import ScrollableDialog

        self.app.push_screen(ScrollableDialog(self.step.span.name, *render_step_details(self.step)))

    def on_click(self) -> None:
        self.action_show_details()


class TraceView(VerticalGroup):
    """The waterfall of one case. While a span is running, the time axis extends to the present."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[StepRow] = []
        self._case_start_time = float("inf")  # on this process's monotonic clock
        self._redraw_timer: Timer | None = None

    def show_record(self, record: CaseRecord) -> None:
        steps = record.build_trace()[:_MAX_ROW_COUNT]
        total_seconds = max((span.end or span.start for span in record.spans.values()), default=0)
        if self._redraw_timer:
            self._redraw_timer.stop()
        if not record.done and self.is_attached and any(step.span.end is None for step in steps):
            now = time.monotonic()
            self._case_start_time = min(self._case_start_time, now - total_seconds)
            total_seconds = now - self._case_start_time
            self._redraw_timer = self.set_timer(
                _REDRAW_INTERVAL_SECONDS, lambda: self.call_later(self.show_record, record)
            )
        new_rows = [StepRow() for _ in steps[len(self._rows) :]]
        self._rows += new_rows
        for row in self._rows[len(steps) :]:
            row.remove()
        del self._rows[len(steps) :]
        for row, step in zip(self._rows, steps, strict=True):
            row.show_step(step, total_seconds, is_case_done=record.done)
        if new_rows and self.is_attached:  # a new run can remove this widget before it is mounted
            self.mount_all(new_rows)
