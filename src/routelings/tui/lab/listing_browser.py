"""A filterable list of a listing's items, with the details of the highlighted one."""

from typing import Any, ClassVar

from rich.text import Text
from routelings.tui.lab.virtual_list import VirtualList
from routelings.tui.shell.dialogs import ScrollableDialog
from routelings.tui.shell.line_input import LineInput
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_inline_code
from routelings.views.listings import ItemListing
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Input


class ListingBrowser(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("down", "focus_rows")]
    DEFAULT_CSS = """
    ListingBrowser {
        LineInput, LineInput:focus { background: $surface; padding: 0 2 !important; }
        VirtualList { height: 1fr; }
        VerticalScroll {
            height: 42%; max-height: 14; padding: 0 1 0 2; border-top: solid $foreground 15%; scrollbar-gutter: stable;
        }
        VerticalScroll:focus { border-top: heavy $primary; }
    }
    """

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.filter_input = LineInput(placeholder="/ filters by keywords", max_length=200)
        self.row_list = VirtualList(self._render_row)
        self.matching_items: list[Any] = []
        self._listing: ItemListing[Any] | None = None
        self._detail_view = RichView()
        self._detail_scroll = VerticalScroll(self._detail_view)

    def compose(self) -> ComposeResult:
        yield from (self.filter_input, self.row_list, self._detail_scroll)

    def show_listing(self, listing: ItemListing[Any]) -> None:
        if listing is not self._listing:
            self._listing = listing
            self._apply_filter()

    def _render_row(self, index: int, width: int) -> Text:
        assert self._listing
        return self._listing.render_row(self.matching_items[index], width)

    @on(Input.Changed)
    def _apply_filter(self) -> None:
        self.matching_items = self._listing.filter_items(self.filter_input.value) if self._listing else []
        self.row_list.reset_rows(len(self.matching_items))

    @on(VirtualList.CursorMoved)
    def _show_item_detail(self) -> None:
        if not (listing := self._listing):
            return
        if self.matching_items:
            self._detail_view.set_renderables(listing.render_detail(self.matching_items[self.row_list.cursor_index]))
            is_filtered = len(self.matching_items) < len(listing.items)
            total_suffix = f" ({len(listing.items):,} unfiltered)" if is_filtered else ""
            self.border_subtitle = (
                f"{self.row_list.cursor_index + 1:,} of {len(self.matching_items):,}{total_suffix} · enter opens"
            )
        else:
            self._detail_view.set_renderables(
                render_inline_code("No item matches all keywords." if listing.items else listing.empty_message, "dim")
            )
            self.border_subtitle = ""
        self._detail_scroll.scroll_home(animate=False)

    @on(VirtualList.RowSelected)
    def _open_item_detail(self) -> None:
        if self._listing and self.matching_items and self.app.screen is self.screen:
            detail = self._listing.render_detail(self.matching_items[self.row_list.cursor_index])
            self.app.push_screen(ScrollableDialog(self._listing.title, detail))

    @on(Input.Submitted)
    def action_focus_rows(self) -> None:
        self.screen.set_focus(self.row_list)
