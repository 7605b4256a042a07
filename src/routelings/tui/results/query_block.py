"""The widget for one query: the routes, answer and trace of each side."""

from collections.abc import Mapping

from rich.text import Text
from routelings.runner.record import CaseRecord
from routelings.tui.results.trace import TraceView
from routelings.tui.shell.rich_view import RichView
from routelings.views.case import render_answer, render_routes
from routelings.views.comparison import has_route_mismatch, render_query
from routelings.views.formatting import render_plain
from textual import events
from textual.app import ComposeResult
from textual.containers import VerticalGroup

_MIN_TWO_COLUMN_WIDTH = 70  # cells


class _ResultColumn:
    """The route, answer and trace widgets of one side. Routes and trace are redrawn only when they change."""

    def __init__(self, title: str) -> None:
        self._title_lines = [render_plain(title, "dim underline")] if title else []
        self._routes = RichView(*self._title_lines, Text("…", "dim"), classes="routes")
        self._answer = RichView(classes="answer")
        self._trace = TraceView()
        self.cells = self._routes, self._answer, self._trace
        self._rendered_state: object = None

    def show_record(self, record: CaseRecord) -> None:
        self._answer.update_streaming(render_answer(record))
        state = len(record.routes), record.done, [span.end for span in record.spans.values()]
        if state != self._rendered_state:
            self._rendered_state = state
            was_cancelled = record.stopped and not record.routes and record.seconds == 0
            self._routes.set_renderables(
                *self._title_lines, Text("stopped", "dim") if was_cancelled else render_routes(record)
            )
            self._trace.show_record(record)


class QueryBlock(VerticalGroup):
    """Shows the sides as aligned columns, or stacked below `_MIN_TWO_COLUMN_WIDTH`."""

    DEFAULT_CSS = """
    QueryBlock {
        margin-bottom: 1; padding-left: 1; border-left: outer $foreground 15%;
        &.-differs { border-left: outer $warning; }
        .sides { layout: grid; grid-size: 1; grid-rows: auto; grid-gutter: 0 3; padding-left: 2; }
        &.-columns .sides { grid-size: 2; }
        .answer { color: $foreground 85%; }
        .difference { display: none; padding-left: 2; }
        &.-differs .difference { display: block; }
    }
    """

    def __init__(self, query: str, titles: Mapping[str, str]) -> None:
        super().__init__()
        self._query = query
        self._columns_by_side = {side: _ResultColumn(title) for side, title in titles.items()}
        self._grid = VerticalGroup(
            *(cell for column in self._columns_by_side.values() for cell in column.cells), classes="sides"
        )
        self._can_draw = False
        self.records: dict[str, CaseRecord] = {}

    def compose(self) -> ComposeResult:
        yield RichView(render_query(self._query))
        yield RichView(Text("≠ The routes differ.", "bold yellow"), classes="difference")
        yield self._grid

    def on_mount(self) -> None:
        self._can_draw = True
        for side, record in self.records.items():
            self.show_record(side, record)

    def show_record(self, side: str, record: CaseRecord) -> None:
        self.records[side] = record
        if self._can_draw and side in self._columns_by_side:
            self._columns_by_side[side].show_record(record)
            records = list(self.records.values())
            all_finished = all(side_record.seconds for side_record in records)  # a cancelled case has no duration
            self.set_class(all_finished and has_route_mismatch(records), "-differs")

    def on_resize(self, event: events.Resize) -> None:
        use_two_columns = len(self._columns_by_side) == 2 and event.size.width >= _MIN_TWO_COLUMN_WIDTH
        if use_two_columns != self.has_class("-columns"):
            cells_by_side = [column.cells for column in self._columns_by_side.values()]
            ordered_cells = [
                cell
                for group in (zip(*cells_by_side, strict=True) if use_two_columns else cells_by_side)
                for cell in group
            ]
            self._grid.sort_children(key=ordered_cells.index)
            self.set_class(use_two_columns, "-columns")
