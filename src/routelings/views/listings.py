"""Filterable lists with a detail view per item, and their rendering helpers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from routelings.core.text import truncate_text, truncate_to_line
from routelings.views.charts import build_table, render_bar, render_truncated
from routelings.views.formatting import render_plain

_MAX_BARS = 30


@dataclass(frozen=True, kw_only=True)
class ItemListing[Item]:
    title: str
    items: Sequence[Item]
    render_row: Callable[[Item, int], Text]  # (item, width) -> one line
    render_detail: Callable[[Item], RenderableType]
    get_search_text: Callable[[Item], str]
    empty_message: str = "None."

    def filter_items(self, filter_text: str) -> list[Item]:
        """Return the items that contain every word of `filter_text`, ignoring case."""
        if not (words := filter_text.casefold().split()):
            return list(self.items)
        matches = list(zip(self.items, self._search_texts, strict=True))
        for word in words:
            matches = [pair for pair in matches if word in pair[1]]
        return [item for item, _ in matches]

    @cached_property
    def _search_texts(self) -> list[str]:
        return [self.get_search_text(item).casefold() for item in self.items]


def render_fixed_width(text: str, width: int, style: str = "") -> Text:
    """Render `text` on one line, padded or truncated to `width`."""
    line = render_plain(truncate_to_line(text, max(width, 2)), style)
    line.truncate(width, overflow="ellipsis", pad=True)
    return line


def render_clipped(text: str, style: str = "") -> Text:
    """Render at most 4,000 characters and 80 lines of `text`."""
    return render_plain(truncate_text(text, 4_000, 80), style)


def render_fields(*rows: tuple[str, RenderableType]) -> Table:
    """Render (name, value) rows, omitting empty values."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for heading, value in rows:
        if value:
            grid.add_row(heading, value)
    return grid


def render_route_counts(counts: Counter[str], unit: str) -> Table:
    """Render the most frequent routes as a bar chart. `unit` is the header of the count column."""
    grid = build_table("route", f">{unit}", "")
    most_common = counts.most_common(_MAX_BARS)
    for label, route_count in most_common:
        grid.add_row(render_truncated(label), f"{route_count:,}", render_bar(route_count / most_common[0][1], 20))
    if len(counts) > _MAX_BARS:
        grid.add_row(Text(f"and {len(counts) - _MAX_BARS:,} more", "dim"))
    return grid
