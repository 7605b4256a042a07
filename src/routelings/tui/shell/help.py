"""Help content and command palette entries, both derived from the key bindings."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from routelings.views.formatting import render_inline_code
from textual.binding import ActiveBinding
from textual.screen import Screen


def find_documented_bindings(screen: Screen[Any]) -> list[ActiveBinding]:
    """Return the active bindings that have a tooltip, one per action."""
    bindings_by_action: dict[str, ActiveBinding] = {}
    for active_binding in screen.active_bindings.values():
        if active_binding.binding.tooltip:
            bindings_by_action.setdefault(active_binding.binding.action, active_binding)
    return list(bindings_by_action.values())


def format_key_name(key: str) -> str:
    return "+".join(part.capitalize() for part in key.replace("escape", "esc").replace("slash", "/").split("+"))


def render_help(screen: Screen[Any], help_text: str) -> Iterator[RenderableType]:
    if help_text:
        yield render_inline_code(help_text + "\n")
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold blue", no_wrap=True)
    table.add_column(overflow="fold")
    for active_binding in find_documented_bindings(screen):
        table.add_row(Text(format_key_name(active_binding.binding.key)), Text(active_binding.binding.tooltip))
    yield table
    yield Text("\nThe mouse works too: click a pane, a tab, a trace row or a key in the footer.", "dim")
