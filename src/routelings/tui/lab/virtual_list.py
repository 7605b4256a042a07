"""A list that renders only its visible rows, so that rendering time is independent of its length."""

from collections.abc import Callable
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip


class VirtualList(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move_by_rows(-1)"),
        Binding("down", "move_by_rows(1)"),
        Binding("pageup", "move_by_pages(-1)"),
        Binding("pagedown", "move_by_pages(1)"),
        Binding("home", "move_to_row(0)"),
        Binding("end", "move_to_row(-1)"),
        Binding("enter", "select_row"),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"virtual-list--cursor"}
    DEFAULT_CSS = """
    VirtualList {
        overflow-x: hidden; scrollbar-gutter: stable;
        & > .virtual-list--cursor { background: $foreground 8%; }
        &:focus > .virtual-list--cursor { background: $primary 25%; text-style: bold; }
    }
    """

    class CursorMoved(Message):
        pass

    class RowSelected(Message):
        pass

    def __init__(self, render_row: Callable[[int, int], Text]) -> None:
        """`render_row` receives a row's index and the available width."""
        super().__init__()
        self._render_row = render_row
        self.row_count = 0
        self.cursor_index = 0

    def reset_rows(self, row_count: int) -> None:
        self.row_count = row_count
        self.virtual_size = Size(0, row_count)
        self.move_cursor(0)

    def move_cursor(self, index: int) -> None:
        self.cursor_index = max(0, min(index, self.row_count - 1))
        self.scroll_to_region(Region(0, self.cursor_index, 1, 1), animate=False, immediate=True, force=True)
        self.refresh()
        self.post_message(self.CursorMoved())

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        width = self.scrollable_content_region.width
        if index >= self.row_count or width < 3:
            return Strip.blank(width, self.rich_style)
        is_cursor_row = index == self.cursor_index
        line = Text.assemble(("▸ " if is_cursor_row else "  ", "blue"), self._render_row(index, width - 2))
        line.truncate(width, overflow="ellipsis", pad=True)
        style = self.get_component_rich_style("virtual-list--cursor") if is_cursor_row else self.rich_style
        return Strip(line.render(self.app.console)).apply_style(style)

    def action_move_by_rows(self, row_offset: int) -> None:
        self.move_cursor(self.cursor_index + row_offset)

    def action_move_by_pages(self, page_offset: int) -> None:
        self.move_cursor(self.cursor_index + page_offset * self.size.height)

    def action_move_to_row(self, index: int) -> None:
        self.move_cursor(index % max(self.row_count, 1))

    def action_select_row(self) -> None:
        self.post_message(self.RowSelected())

    def on_click(self, event: events.Click) -> None:
        if (index := self.scroll_offset.y + event.y) < self.row_count:
            self.move_cursor(index)
            if event.chain == 2:
                self.action_select_row()
