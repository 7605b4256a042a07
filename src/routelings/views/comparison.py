"""One query's results from the user's router and the reference, in columns or stacked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text
from routelings.core.text import truncate_text
from routelings.runner.record import CaseRecord
from routelings.views.case import render_answer, render_compact_trace, render_routes, render_trace
from routelings.views.formatting import render_hanging_indent, render_plain

# In terminal columns.
MIN_SIDE_BY_SIDE_WIDTH = 80
MIN_WIDE_LAYOUT_WIDTH = 100
_MIN_FULL_TRACE_WIDTH = 160

_MISMATCH_NOTE = Text("≠ The routes differ.", "bold yellow")


def render_query(query: str) -> RenderableType:
    return render_hanging_indent(Text("❯", "bold blue"), render_plain(truncate_text(query.strip(), 700, 12), "bold"))


def has_route_mismatch(records: Sequence[CaseRecord]) -> bool:
    return all(record.done for record in records) and len({record.all_labels for record in records}) > 1


def _iterate_route_keys(record: CaseRecord) -> Iterator[object]:
    """Yield, for each route, the values that `render_routes` displays."""
    for route, (start, end) in zip(record.routes, pairwise([0, *record.route_line_offsets]), strict=True):
        yield route.labels, route.fallback, route.reasoning, route.provider_error, record.printed_lines[start:end]


def _render_indented(view: RenderableType) -> RenderableType:
    return Padding(view, (0, 0, 0, 2), expand=False)


@dataclass(frozen=True)
class QueryComparison:
    """`records` maps each column title to that side's record of the query.

    `preview_records` has the same keys, and holds routes that are already printed and therefore omitted.
    """

    records: Mapping[str, CaseRecord]
    preview_records: Mapping[str, CaseRecord] = field(default_factory=dict)
    routes_only: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield render_query(next(iter(self.records.values())).query)
        if len(self.records) > 1 and options.max_width >= MIN_SIDE_BY_SIDE_WIDTH:
            yield self._render_columns(options.max_width)
        else:
            for title in self.records:
                yield self.render_stacked_title(title)
                yield self.render_stacked_routes(title)
                yield self.render_stacked_answer(title)
            yield self.render_mismatch_note()

    def render_stacked_title(self, title: str) -> RenderableType:
        if not title:
            return Group()
        heading = _render_indented(render_plain(title, "dim underline"))
        return heading if self._is_first_side(title) or self.routes_only else Group("", heading)

    def render_stacked_routes(self, title: str, start_index: int = 0) -> RenderableType:
        routes = self._render_new_routes(title, start_index)
        return Group() if routes is None else _render_indented(routes)

    def render_stacked_answer(self, title: str) -> RenderableType:
        if self.routes_only:
            return Group()
        return _render_indented(Group(self._render_answer(title), render_trace(self.records[title])))

    def render_mismatch_note(self) -> RenderableType:
        return _render_indented(_MISMATCH_NOTE) if self._has_new_mismatch() else Group()

    def _has_new_mismatch(self) -> bool:
        return has_route_mismatch([*self.records.values()]) and not has_route_mismatch([*self.preview_records.values()])

    def _render_columns(self, width: int) -> RenderableType:
        table = Table(box=box.MINIMAL, show_header=False, show_edge=False, expand=True, border_style="dim")
        for _ in self.records:
            table.add_column(ratio=1, overflow="fold")
        table.add_row(*(render_plain(title, "dim underline") for title in self.records))
        routes = [self._render_new_routes(title) for title in self.records]
        if self._has_new_mismatch():
            routes[0] = Group(routes[0] or Group(), _MISMATCH_NOTE)
        if any(view is not None for view in routes):
            table.add_row(*routes)
        if not self.routes_only:
            answer_padding = (1, 0) if width >= MIN_WIDE_LAYOUT_WIDTH else 0
            table.add_row(*(Padding(self._render_answer(title), answer_padding) for title in self.records))
            render_steps = render_trace if width >= _MIN_FULL_TRACE_WIDTH else render_compact_trace
            table.add_row(*map(render_steps, self.records.values()))
        return Padding(table, (0, 0, 0, 1))

    def _render_new_routes(self, title: str, start_index: int = 0) -> RenderableType | None:
        """Render the routes from `start_index` that the preview did not print. Return None if there are none."""
        record = self.records[title]
        preview = self.preview_records.get(title)
        if preview is None:
            return render_routes(record, start_index)
        if not record.routes:
            return render_routes(record) if record.done and preview.routes else None
        key_pairs = zip(_iterate_route_keys(record), _iterate_route_keys(preview), strict=False)
        common_count = len([*takewhile(lambda pair: pair[0] == pair[1], key_pairs)])
        return render_routes(record, max(start_index, common_count)) if common_count < len(record.routes) else None

    def _render_answer(self, title: str) -> RenderableType:
        record = self.records[title]
        first_record = next(iter(self.records.values()))
        has_other_output = record.problem or len(record.printed_lines) > max(record.route_line_offsets, default=0)
        is_duplicate = not self._is_first_side(title) and record.answer and record.answer == first_record.answer
        return Text("the same answer", "dim") if is_duplicate and not has_other_output else render_answer(record)

    def _is_first_side(self, title: str) -> bool:
        return title == next(iter(self.records))
