"""A router's routes as a tree, with the selected routes highlighted."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text
from routelings.core.text import truncate_to_line
from routelings.runner.events import ABSTAIN_LABEL, Route
from routelings.views.charts import format_percent, render_bar
from routelings.views.formatting import get_label_style, render_plain

_MAX_BAR_WIDTH = 24
_MIN_BAR_WIDTH = 8
_MIN_SIDE_PANEL_WIDTH = 28

# Keyed by row position, then by (this row is selected, a later row is selected).
_CONNECTORS = {
    "only": {(False, False): "─", (True, False): "━"},
    "first": {(False, False): "┬", (True, False): "┯", (False, True): "┱", (True, True): "┳"},
    "middle": {(False, False): "├", (True, False): "┡", (False, True): "┠", (True, True): "┣"},
    "last": {(False, False): "╰", (True, False): "┗"},
}


@dataclass(frozen=True, kw_only=True)
class RouteDiagram:
    """`side_panel` is on the right if it fits, otherwise below. Beyond `max_rows`, the least probable are hidden."""

    root: str
    labels: tuple[str, ...]
    selected_routes: Sequence[Route] = ()
    reference_labels: Sequence[str] = ()
    root_captions: Sequence[str] = ()
    side_panel: RenderableType = ""
    max_rows: int = 12

    @property
    def selected_labels(self) -> list[str]:
        return list(
            dict.fromkeys(label for route in self.selected_routes for label in route.labels or (ABSTAIN_LABEL,))
        )

    @property
    def probabilities(self) -> dict[str, float]:
        """By label. A selected label's probability comes from the classifier call that selected it."""
        probabilities = dict(self.selected_routes[0].classification.probabilities) if self.selected_routes else {}
        for route in reversed(self.selected_routes):
            probabilities |= {
                label: probability
                for label, probability in route.classification.probabilities.items()
                if label in route.labels
            }
        return probabilities

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        labels, hidden_count = self._select_visible_labels()
        if not labels:
            yield self.side_panel
            return
        width = options.max_width
        selected_labels = self.selected_labels
        probabilities = self.probabilities
        root_lines = [truncate_to_line(text, max(8, width // 5)) for text in (self.root, *self.root_captions)]
        root_width = max(map(cell_len, root_lines))
        names = {label: self._render_label(label, max(8, width // 3)) for label in labels}
        longest = max(cell_len(truncate_to_line(label, max(8, width // 3))) for label in (*self.labels, *labels))
        name_width = max(longest, *(name.cell_len for name in names.values()))
        fixed_width = root_width + name_width + 14
        is_side_by_side = width - fixed_width - _MIN_BAR_WIDTH - 3 >= _MIN_SIDE_PANEL_WIDTH
        bar_width = max(
            _MIN_BAR_WIDTH, min(_MAX_BAR_WIDTH, (width - fixed_width) // 4 if is_side_by_side else width - fixed_width)
        )

        rows = []
        for row_index, label in enumerate([*labels, None] if hidden_count else labels):
            row = self._render_root_cell(row_index, root_lines, root_width)
            is_last = row_index == len(labels) - (not hidden_count)
            selected_below = [other for other in labels[row_index + 1 :] if other in selected_labels]
            position = ("only" if is_last else "first") if row_index == 0 else "last" if is_last else "middle"
            style = self._get_path_style(label if label in selected_labels else next(iter(selected_below), None))
            row.append(_CONNECTORS[position][label in selected_labels, bool(selected_below)], style)
            row.append(*(("━▶ ", style) if label in selected_labels else ("── ", "dim")))
            if label is None:
                row.append(f"{hidden_count:,} more", "dim italic")
            else:
                row.append(names[label]).append(" " * (name_width - names[label].cell_len + 2))
                if label in probabilities:
                    probability = round(probabilities[label], 2)
                    row.append(render_bar(probability, bar_width, style if label in selected_labels else "dim"))
                    row.append(f" {format_percent(probability):>4}", "bold" if label in selected_labels else "dim")
            rows.append(row)
        tree = Text("\n", no_wrap=True, overflow="crop").join(rows)
        if is_side_by_side:
            grid = Table.grid(padding=(0, 3))
            grid.add_column(width=fixed_width + bar_width, no_wrap=True)
            grid.add_column(overflow="fold")
            grid.add_row(tree, self.side_panel)
            yield grid
        else:
            yield Group(tree, self.side_panel)

    def _select_visible_labels(self) -> tuple[list[str], int]:
        selected_labels = self.selected_labels
        probabilities = self.probabilities
        labels = list(dict.fromkeys([*self.labels, *selected_labels, *self.reference_labels]))
        if len(labels) <= self.max_rows:
            return labels, 0
        labels.sort(
            key=lambda label: (
                label not in selected_labels,
                label not in self.reference_labels,
                -probabilities.get(label, 0),
            )
        )
        visible_count = max(self.max_rows - 1, min(len(selected_labels), 2 * self.max_rows), 1)
        return labels[:visible_count], len(labels[visible_count:])

    def _get_path_style(self, label: str | None) -> str:
        return (
            "dim" if label is None else "bold yellow" if label == ABSTAIN_LABEL else get_label_style(label, self.labels)
        )

    def _render_root_cell(self, row_index: int, texts: list[str], width: int) -> Text:
        text = texts[row_index] if row_index < len(texts) else ""
        padding = width - cell_len(text)
        if row_index:
            return Text.assemble(render_plain(text, "dim"), " " * (padding + 3))
        line = ("━" if self.selected_labels else "─") * (padding + 2)
        return Text.assemble(
            render_plain(text, "bold"), " ", (line, self._get_path_style(next(iter(self.selected_labels), None)))
        )

    def _render_label(self, label: str, width: int) -> Text:
        style = self._get_path_style(label) if label in self.selected_labels else "dim" if self.selected_labels else ""
        name = Text.assemble(
            render_plain("? not routed" if label == ABSTAIN_LABEL else truncate_to_line(label, width), style)
        )
        if any(route.fallback and label in route.labels for route in self.selected_routes):
            name.append(" (fallback)", "yellow")
        return name.append(" ◂ reference", "dim italic") if label in self.reference_labels else name
