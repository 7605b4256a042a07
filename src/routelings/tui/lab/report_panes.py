"""A report and its listings: side by side in a wide terminal, otherwise as tabs."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.text import Text
from routelings.tui.lab.listing_browser import ListingBrowser
from routelings.tui.shell.rich_view import RichView
from routelings.tui.shell.tabs import Tab, render_tabs
from routelings.views.listings import ItemListing
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widget import Widget

REPORT_TAB = 0
FIRST_LISTING_TAB = 1
_MIN_SPLIT_WIDTH = 150


class _CachedRenderable:
    """Caches the segments: Textual re-renders on every focus change, and table layout is slow."""

    def __init__(self, view: RenderableType) -> None:
        self._view = view
        self._segments_by_width: dict[int, list[Segment]] = {}

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if options.max_width not in self._segments_by_width:
            self._segments_by_width = {options.max_width: list(console.render(self._view, options))}
        return self._segments_by_width[options.max_width]


class ReportPanes(Horizontal):
    DEFAULT_CSS = """
    ReportPanes {
        height: 1fr;
        & > .pane { width: 1fr; link-color: $text-muted; link-style: none; link-background-hover: $panel; }
        & > VerticalScroll { padding-left: 1; scrollbar-gutter: stable; }
        &.-split > VerticalScroll { min-width: 84; }
        #problem { display: none; margin-bottom: 1; }
    }
    """

    def __init__(self, title: str) -> None:
        super().__init__()
        self._report_title = title
        self._problem_view = RichView(id="problem")
        self._report_view = RichView()
        self._report_scroll = VerticalScroll(self._problem_view, self._report_view, classes="pane")
        self.browser = ListingBrowser()
        self.listings: Sequence[ItemListing[Any]] = ()
        self.active_tab = REPORT_TAB
        self._listing_tab = FIRST_LISTING_TAB

    def compose(self) -> ComposeResult:
        yield from (self._report_scroll, self.browser)

    @property
    def active_widget(self) -> Widget:
        return self._report_scroll if self.active_tab == REPORT_TAB else self.browser.row_list

    def show_report(self, *report: RenderableType, listings: Sequence[ItemListing[Any]]) -> None:
        self._report_view.set_renderables(_CachedRenderable(Group(*report)))
        self.listings = listings
        self._listing_tab = FIRST_LISTING_TAB
        self._report_scroll.scroll_home(animate=False)
        self.activate_tab(REPORT_TAB)

    def show_problem(self, problem: RenderableType | None) -> None:
        """Show `problem` above the report. None hides it."""
        self._problem_view.display = problem is not None
        if problem is not None:
            renderables = [problem]
            if self.listings:
                renderables.append(Text("\nThe last finished run:", "dim"))
            self._problem_view.set_renderables(*renderables)
            self._report_scroll.scroll_home(animate=False)
            self.activate_tab(REPORT_TAB)

    def activate_tab(self, tab_index: int) -> None:
        self.active_tab = tab_index
        if tab_index != REPORT_TAB:
            self._listing_tab = tab_index
        had_focus = self.has_focus_within
        self._update_layout()
        if had_focus:
            self.screen.set_focus(self.active_widget)

    def get_next_tab(self) -> int:
        return (self.active_tab + 1) % (len(self.listings) + 1)

    def activate_listing_tab(self) -> None:
        self.activate_tab(self._listing_tab)

    def on_descendant_focus(self) -> None:
        if self.has_class("-split") and self.has_focus_within:
            self.active_tab = self._listing_tab if self.browser.has_focus_within else REPORT_TAB

    def on_resize(self) -> None:
        self._update_layout()

    def _update_layout(self) -> None:
        is_split = bool(self.listings) and self.app.size.width >= _MIN_SPLIT_WIDTH
        self.set_class(is_split, "-split")
        self._report_scroll.display = is_split or self.active_tab == REPORT_TAB
        self.browser.display = is_split or self.active_tab != REPORT_TAB
        listing_tabs = range(FIRST_LISTING_TAB, len(self.listings) + 1)
        self._report_scroll.border_title = self._render_title(
            [REPORT_TAB] if is_split else [REPORT_TAB, *listing_tabs], REPORT_TAB
        )
        if self.listings:
            self.browser.border_title = self._render_title(
                listing_tabs if is_split else [REPORT_TAB, *listing_tabs], self._listing_tab
            )
            self.browser.show_listing(self.listings[self._listing_tab - 1])

    def _render_title(self, indexes: Sequence[int], active_index: int) -> Content:
        labels = [self._report_title, *(f"{listing.title} {len(listing.items):,}" for listing in self.listings)]
        tabs = [Tab(label, f"screen.show_tab({index})") for index, label in enumerate(labels)]
        return render_tabs([tabs[index] for index in indexes], tabs[active_index])
