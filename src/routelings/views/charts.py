"""Bars, tables and sections for the lab's reports. None relies on color alone."""

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.measure import Measurement
from rich.padding import Padding
from rich.rule import Rule
from rich.table import Column, Table
from rich.text import Text
from routelings.core.text import truncate_to_line
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_plain

_COLUMN_GAP = 4


def format_percent(fraction: float | None, decimals: int = 0) -> str:
    """Format `fraction` as a percentage, never rounding a value between 0 and 1 to 0% or 100%."""
    if fraction is None:
        return "–"
    step = 0.1**decimals
    return f"{min(max(fraction * 100, step), 100 - step) if 0 < fraction < 1 else fraction * 100:.{decimals}f}%"


def get_score_style(fraction: float | None) -> str:
    return "dim" if fraction is None else "green" if fraction >= 0.9 else "yellow" if fraction >= 0.7 else "red"


def render_bar(fraction: float | None, width: int, style: str = "cyan") -> Text:
    halves = max(1, round(2 * width * min(fraction, 1))) if fraction else 0
    filled = "━" * (halves // 2) + "╸" * (halves % 2)
    return Text.assemble((filled, style), ("·" * (width - len(filled)), "dim"))


def render_score_bar(fraction: float | None, width: int, style: str = "") -> Text:
    return Text.assemble(
        f"{format_percent(fraction):>4} ", render_bar(fraction, width, style or get_score_style(fraction))
    )


def render_truncated(text: str, width: int = 40, style: str = "") -> Text:
    return render_plain(truncate_to_line(text, width), style)


def build_table(*headers: str | Text, padding: int = 2) -> Table:
    """Build a borderless table. A ">" prefix on a header right-aligns its column."""
    columns = [
        Column(render_plain(header[1:]), justify="right", no_wrap=True)
        if isinstance(header, str) and header.startswith(">")
        else Column(render_plain(header) if isinstance(header, str) else header, overflow="fold")
        for header in headers
    ]
    return Table(*columns, box=None, padding=(0, padding, 0, 0), pad_edge=False, header_style="dim")


def render_title(text: str) -> Rule:
    return Rule(render_plain(text, "bold"), align="left", style="dim")


def render_section(heading: str, *body: RenderableType, subtitle: str = "") -> RenderableType:
    head = Text.assemble(render_plain(heading, "bold"), render_plain(f"  {subtitle}" if subtitle else "", "dim"))
    return Group("", head, Padding(Group(*body), (0, 0, 0, 2), expand=False))


def render_bullet(text: str, style: str = "") -> RenderableType:
    return render_hanging_indent(Text("•", style or "yellow"), render_inline_code(text, style))


class SideBySide:
    """Two renderables in columns if they fit, otherwise stacked."""

    def __init__(self, left: RenderableType, right: RenderableType) -> None:
        self._blocks = left, right

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        required_width = sum(Measurement.get(console, options, block).maximum for block in self._blocks) + _COLUMN_GAP
        if required_width > options.max_width:
            yield from self._blocks
        else:
            grid = Table.grid(padding=(0, _COLUMN_GAP))
            grid.add_row(*self._blocks)
            yield grid
