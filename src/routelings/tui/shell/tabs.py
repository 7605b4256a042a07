"""Clickable tabs, as a row of their own or in a pane's border title.

Textual's `Tabs` widget takes two rows and cannot be placed in a border.
"""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content
from textual.widgets import Static


class Tab(NamedTuple):
    label: str
    action: str  # run on a click; includes its namespace, as in "screen.show_pane('code')"


def render_tabs(tabs: Sequence[Tab], active_tab: Tab, *, separator: str = " · ", active_style: str = "bold") -> Content:
    """Join the labels as plain text. Every tab except `active_tab` is a link to its action."""
    return Content(separator).join(
        Content.styled(tab.label, active_style if tab == active_tab else f"not bold @click={tab.action}")
        for tab in tabs
    )


class TabBar(Static):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    TabBar {
        width: auto; height: 1; link-color: $text-muted; link-style: none;
        link-color-hover: $foreground; link-background-hover: $panel; link-style-hover: none;
    }
    """

    def __init__(self, tabs: Sequence[Tab], active_index: int, *, active_style: str, id: str) -> None:
        self._tabs = [tab._replace(label=f" {tab.label} ") for tab in tabs]
        self._active_style = active_style
        super().__init__(self._render_row(active_index), id=id)

    def activate_tab(self, index: int) -> None:
        self.update(self._render_row(index), layout=False)

    def _render_row(self, active_index: int) -> Content:
        return render_tabs(self._tabs, self._tabs[active_index], separator="", active_style=self._active_style)
