"""The pane that shows a run's results as they stream in, grouped by query."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from rich.console import RenderableType
from routelings.runner.events import LOADING_CASE_INDEX, CaseEvent, CaseId, ErrorReport, JobEvent
from routelings.runner.record import JobTranscript
from routelings.tui.results.query_block import QueryBlock
from routelings.tui.results.trace import StepRow
from routelings.tui.shell.rich_view import RichView
from routelings.views.case import used_builtin_chat_model
from routelings.views.formatting import render_inline_code, render_plain, render_problem
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

_MAX_QUERY_COUNT = 50
_MODEL_CAVEAT = "This tiny model invents facts. `F9` selects a better one."


class ResultsPane(VerticalScroll):
    """Call `begin_run`, pass `apply_events` to `run_job`, then call `finish_run`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "right,enter", "move_step_focus(1)", "Next step", show=False, tooltip="Select the next step of a trace"
        ),
        Binding("left", "move_step_focus(-1)", "Previous step", show=False),
    ]

    def __init__(self, placeholder: RenderableType = "", *, id: str | None = None, classes: str | None = None) -> None:
        self._note_view = RichView(placeholder)
        self._banner_view = RichView()
        self._banner_view.display = False
        super().__init__(self._banner_view, self._note_view, id=id, classes=classes)
        self._placeholder = placeholder
        self.transcript = JobTranscript()
        self._titles: Mapping[str, str] = {}
        self._blocks: dict[int, QueryBlock] = {}
        self._auto_scroll = False
        self._has_shown_model_caveat = False

    def clear_results(self) -> None:
        self.begin_run({}, self._placeholder)

    def begin_run(self, titles: Mapping[str, str], note: RenderableType | None = None) -> None:
        """Clear the pane. `titles` maps each side to its column title; an empty title is omitted."""
        if self.has_focus_within:
            self.focus()
        self.remove_children(list(self._blocks.values()))
        self.transcript = JobTranscript()
        self._titles = titles
        self._blocks = {}
        self._banner_view.display = False
        self._note_view.set_renderables(render_plain("Running…", "dim") if note is None else note)
        self._auto_scroll = True
        self.scroll_home(animate=False, immediate=True)

    def show_banner(self, text: str) -> None:
        """Show `text` above the results until the next run."""
        self._banner_view.set_renderables(render_inline_code(text, "dim"))
        self._banner_view.display = True

    def apply_events(self, events: Iterable[JobEvent]) -> None:
        changed_cases: dict[CaseId, None] = {}
        for event in events:
            self.transcript.apply_event(event)
            if isinstance(event, CaseEvent) and LOADING_CASE_INDEX < event.case.number < _MAX_QUERY_COUNT:
                changed_cases[event.case] = None
        for case in changed_cases:
            self._update_case(case)
        if changed_cases:
            self.call_after_refresh(self._scroll_to_latest)

    def _update_case(self, case: CaseId) -> None:
        record = self.transcript.cases[case]
        if case.number not in self._blocks:
            self._blocks[case.number] = QueryBlock(record.query, self._titles)
            self.mount(self._blocks[case.number], before=self._note_view)
        self._blocks[case.number].show_record(case.side, record)

    def _scroll_to_latest(self) -> None:
        if self._auto_scroll:
            self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True)

    def _scroll_to_first_result(self) -> None:
        """Scroll to the first query that failed, or else to the top, unless the user has scrolled up."""
        if self._auto_scroll:
            self._auto_scroll = False
            failed_blocks = (
                block for block in self._blocks.values() if any(record.problem for record in block.records.values())
            )
            self.scroll_to(
                y=next((block.virtual_region.y for block in failed_blocks), 0), animate=False, immediate=True
            )

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Scrolling up disables auto-scroll; reaching the end enables it again."""
        super().watch_scroll_y(old_value, new_value)
        if self._blocks:
            self._auto_scroll = new_value >= self.max_scroll_y or (self._auto_scroll and new_value >= old_value)

    def finish_run(self, *notes: RenderableType, problem: ErrorReport | None = None, stopped: bool = False) -> None:
        """Mark unfinished cases as stopped, and show the job-level `problem` and `notes` below the cases."""
        for case, record in self.transcript.cases.items():
            if not record.done and case.number in self._blocks:
                record.answer = "\n\n".join(record.streams.values())
                record.done = True
                record.stopped = True
                self._update_case(case)
        renderables: list[RenderableType] = []
        if problem:
            renderables.append(render_problem(problem))
        elif stopped:
            renderables.append(render_plain("Stopped.", "yellow"))
        query_count = max((case.number + 1 for case in self.transcript.cases), default=0)
        if (hidden_count := query_count - _MAX_QUERY_COUNT) > 0:
            renderables.append(render_plain(f"{hidden_count:,} more not shown; `routelings run` prints all.", "dim"))
        if not self._has_shown_model_caveat and used_builtin_chat_model(self.transcript.cases.values()):
            self._has_shown_model_caveat = True
            self.show_banner(_MODEL_CAVEAT)
        self._note_view.set_renderables(*renderables, *notes)
        self.call_after_refresh(self._scroll_to_latest if problem or stopped else self._scroll_to_first_result)

    def action_move_step_focus(self, direction: int) -> None:
        rows = list(self.query(StepRow))
        focused = self.screen.focused
        if isinstance(focused, StepRow):
            rows[(rows.index(focused) + direction) % len(rows)].focus()
        elif rows:
            next((row for row in rows if row.region.overlaps(self.region)), rows[0]).focus()
