"""Displays a run from its events: the current query in a live area, finished queries in the scrollback."""

from collections.abc import Mapping

from rich.console import Console, Group, RenderableType
from routelings.cli.live import LiveArea
from routelings.core.text import truncate_text
from routelings.runner.events import (
    LOADING_CASE_INDEX,
    CaseEnded,
    CaseEvent,
    CaseId,
    CaseStarted,
    JobEvent,
    LinePrinted,
    RouteSelected,
)
from routelings.runner.record import CaseRecord, JobTranscript
from routelings.views.comparison import MIN_WIDE_LAYOUT_WIDTH, QueryComparison, render_query
from routelings.views.formatting import render_plain

_MAX_IMPORT_OUTPUT_LINES = 20


class RunDisplay:
    def __init__(
        self,
        console: Console,
        titles: Mapping[str, str],
        *,
        silent: bool = False,
        routes_only: bool = False,
        preview: JobTranscript | None = None,
    ) -> None:
        """`titles` maps each side to its column title, in execution order. The routes in `preview` are omitted."""
        self.transcript = JobTranscript()
        self._console = console
        self._titles = titles
        self._silent = silent
        self._routes_only = routes_only
        self._preview_cases = preview.cases if preview else {}
        self._query_index: int | None = None
        self._printed_route_counts: dict[CaseId, int] = {}
        # A pipe cannot be redrawn, so a narrow one gets stacked sides, which can be written incrementally.
        self._is_incremental = not console.is_terminal and (len(titles) == 1 or console.width < MIN_WIDE_LAYOUT_WIDTH)
        self.area = LiveArea(console, self._render_current_query)

    def on_event(self, event: JobEvent) -> None:
        self.area.on_event(event)
        with self.area.lock:
            self.transcript.apply_event(event)
        if self._silent or not isinstance(event, CaseEvent):
            return
        if event.case.number == LOADING_CASE_INDEX:
            if (
                isinstance(event, LinePrinted)
                and len(self.transcript.cases[event.case].printed_lines) <= _MAX_IMPORT_OUTPUT_LINES
                and event.line not in self._preview_cases.get(event.case, CaseRecord()).printed_lines
            ):
                self._console.print(render_plain(truncate_text(event.line, 1000), "dim"))
            return
        if self._is_incremental:
            self._print_incrementally(event)
        self._query_index = event.case.number
        if isinstance(event, RouteSelected):
            self.area.refresh()
        elif isinstance(event, CaseEnded) and event.case.side == list(self._titles)[-1]:
            self.finish_query()

    def finish_query(self) -> None:
        """Move the current query from the live area to the scrollback, even if it was interrupted."""
        if self._query_index is None:
            return
        comparison = self._build_comparison(self._query_index, finished_only=True)
        self._query_index = None
        if comparison.records:
            self._console.print(Group(comparison.render_mismatch_note() if self._is_incremental else comparison, ""))

    def _build_comparison(self, query_index: int, *, finished_only: bool = False) -> QueryComparison:
        case_ids = {title: CaseId(side, query_index) for side, title in self._titles.items()}
        records = {title: self.transcript.cases.get(case_id, CaseRecord()) for title, case_id in case_ids.items()}
        query = next(iter(records.values())).query
        return QueryComparison(
            records={title: record for title, record in records.items() if record.done or not finished_only},
            preview_records={
                title: preview
                for title, case_id in case_ids.items()
                if (preview := self._preview_cases.get(case_id)) and preview.query == query
            },
            routes_only=self._routes_only,
        )

    def _render_current_query(self) -> RenderableType:
        return Group() if self._query_index is None else self._build_comparison(self._query_index)

    def _print_incrementally(self, event: CaseEvent) -> None:
        if isinstance(event, CaseStarted) and self._query_index is None:
            self._console.print(render_query(event.query))
        if not isinstance(event, RouteSelected | CaseEnded):
            return
        comparison = self._build_comparison(event.case.number)
        title = self._titles[event.case.side]
        printed_route_count = self._printed_route_counts.get(event.case)
        if printed_route_count is None:
            self._console.print(comparison.render_stacked_title(title))
        if isinstance(event, RouteSelected) or printed_route_count is None:
            self._console.print(comparison.render_stacked_routes(title, printed_route_count or 0))
            self._printed_route_counts[event.case] = len(comparison.records[title].routes)
        if isinstance(event, CaseEnded):
            self._console.print(comparison.render_stacked_answer(title))
