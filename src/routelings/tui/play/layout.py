"""The responsive layout of the Play screen's panes."""

from routelings.tui.shell.tabs import Tab, render_tabs
from textual.containers import Container

PANE_NAMES = "tickets", "answer", "earlier", "prompt", "explain"
_MEDIUM_LAYOUT_TABS = "answer", "prompt", "explain"


class PlayLayout(Container):
    """Narrow: one pane under the route. Medium: the lists to its left. Wide: also the prompt to its right."""

    SCOPED_CSS = False  # the size classes are the screen's
    DEFAULT_CSS = """
    PlayScreen {
        #panes { height: 1fr; }
        #lists { dock: left; width: 44; height: 100%; }
        #tickets, #earlier, #answer, #prompt, #explain, #middle, #prompt-column { height: 1fr; }
        #answer, #explain { padding-left: 1; scrollbar-gutter: stable; }
        #prompt-column, #prompt, #explain { display: none; }
        #panes.-prompt, #panes.-explain {
            #middle { height: auto; }
            #answer { display: none; }
            #prompt-column { display: block; }
        }
        #panes.-prompt #prompt, #panes.-explain #explain { display: block; }
        .pane { link-color: $text-muted; link-style: none; link-background-hover: $panel; }
        .toolbar Button {
            min-width: 0; height: 1; margin-right: 1; text-style: none; background: $panel; color: $foreground;
            &:hover { background: $primary 30%; }
            &:focus { text-style: bold reverse; }
        }
        QueryBlock { border: none; padding: 0; margin: 0; }
        QueryBlock.-differs { padding-left: 1; }
        QueryBlock .sides { padding: 0; }
        &.-short QueryBlock > RichView:first-child, #answer.-single-side .routes { display: none; }
        QueryBlock .difference { padding: 0; }
        &.-tall QueryBlock { margin-bottom: 1; }
        &.-tall QueryBlock .answer { padding: 1 0; }
        &.-short #ticket { max-height: 5; }
        &.-tall #ticket, #panes.-tickets #ticket { min-height: 5; }  /* constant height while browsing */
        &.-short #panes.-prompt #middle { display: none; }
    }
    PlayScreen.-wide #panes {
        layout: horizontal;
        #lists { width: 46; }
        #prompt-column { display: block; width: 44%; }
        #explain { display: block; }
        #prompt { height: 2fr; }
        &.-prompt-opened #prompt { display: block; }
        &.-prompt #middle, &.-explain #middle { display: block; height: 1fr; }
        &.-prompt #answer, &.-explain #answer { display: block; }
    }
    PlayScreen.-narrow #panes {
        #lists { dock: none; width: 1fr; height: 1fr; }
        #lists, #tickets, #earlier { display: none; }
        &.-tickets, &.-earlier {
            #middle { height: auto; }
            #answer { display: none; }
            #lists { display: block; }
        }
        &.-tickets #tickets, &.-earlier #earlier { display: block; }
        &.-prompt #lists { display: block; height: 34%; }
        &.-prompt #earlier { display: block; }
        &.-prompt #middle { display: none; }
    }
    """

    def __init__(self) -> None:
        super().__init__(id="panes", classes="-tickets")
        self.active_pane = "tickets"

    def on_resize(self) -> None:
        self.update_titles()

    def _get_tabbed_panes(self) -> tuple[str, ...]:
        """Return the names of the panes that share one region as tabs."""
        return PANE_NAMES if self.screen.has_class("-narrow") else _MEDIUM_LAYOUT_TABS

    def update_titles(self) -> None:
        is_wide = self.screen.has_class("-wide")
        tabs = {name: Tab(name.title(), f"screen.focus_pane('{name}')") for name in PANE_NAMES}
        tabbed_panes = self._get_tabbed_panes()
        for name, tab in tabs.items():
            if is_wide and name == "explain":
                heading = tab._replace(label="Explain: the parsed prompt")
                title = render_tabs([heading, tabs["prompt"]._replace(label="F7 edits it")], heading)
            elif is_wide or name not in tabbed_panes or (name, self.active_pane) == ("earlier", "prompt"):
                title = render_tabs([tab], tab)
            else:
                title = render_tabs([tabs[tab_name] for tab_name in tabbed_panes], tab)
            for pane in self.query(f"#{name}"):  # some are mounted only after the first frame
                pane.border_title = title

    def focus_pane(self, name: str) -> None:
        if name in ("ticket", "router") and self.active_pane == "prompt" and not self.screen.has_class("-wide"):
            self.activate_pane("answer")
        self.activate_pane(name)
        selector = "#prompt TextArea" if name == "prompt" else f"#{name}"
        self.screen.set_focus(self.query_one(selector), scroll_visible=False)

    def activate_pane(self, name: str) -> None:
        if name != self.active_pane and name in self._get_tabbed_panes():
            self.update_classes({f"-{self.active_pane}": False, f"-{name}": True})
            self.active_pane = name
            self.set_class(name == "prompt" or self.has_class("-prompt-opened"), "-prompt-opened")
            self.update_titles()

    def get_next_pane(self) -> str:
        """Return the name of the pane after the focused one, wrapping around to the ticket editor."""
        order = "ticket", *PANE_NAMES
        focused_pane = next((name for name in order if self.query_one(f"#{name}").has_focus_within), "ticket")
        return order[(order.index(focused_pane) + 1) % len(order)]
