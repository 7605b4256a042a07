"""The responsive layout of a challenge's four panes."""

from routelings.tui.shell.tabs import Tab, render_tabs
from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widget import Widget

_TAB_NAMES = "lesson", "code", "results"
_TINY_HEIGHT_THRESHOLD = 16  # rows
_MIN_SIDE_BY_SIDE_WIDTH = 150  # cells; the lessons' diagrams and the code each need about 70


class PaneLayout(Container):
    """Two columns: lesson and checklist, code and results. No pane's width depends on the focus.

    Below `_MIN_SIDE_BY_SIDE_WIDTH`, the lesson and the code are tabs beside the checklist; when narrow, above it.
    """

    SCOPED_CSS = False  # the breakpoint classes are set on the screen
    DEFAULT_CSS = """
    PaneLayout {
        height: 1fr; layout: horizontal;
        #left-column { width: 38%; min-width: 72; max-width: 76; }
        #right-column { width: 1fr; }
        #lesson, #code { height: 1fr; }
        #checklist { max-height: 55%; }
        #checklist .-empty { display: none; }
        #results { height: 4; }
        #results.-has-run { height: 1fr; }
        .pane { link-color: $foreground 55%; link-style: none; link-background-hover: $panel; }
    }
    .-medium PaneLayout.-tabbed {
        #left-column { layout: horizontal; dock: right; width: 40; min-width: 0; }
        #checklist { width: 40; height: 1fr; max-height: 100%; }
        #lesson { display: none; width: 1fr; }
        &.-lesson #left-column { width: 100%; max-width: 100%; }
        &.-lesson #lesson { display: block; }
        &.-lesson #right-column { display: none; }
    }
    .-short PaneLayout {
        #results, #results.-has-run { height: 4; }
        &.-results #results.-has-run { height: 1fr; }
        &.-results #code { display: none; }
        &.-results #results { height: 1fr; }
    }
    .-narrow PaneLayout {
        layout: vertical;
        #left-column { width: 1fr; min-width: 0; max-width: 100%; height: auto; dock: bottom; }
        #right-column { height: 1fr; }
        #lesson, #code, #results { display: none; }
        #checklist { max-height: 14; }
        #checklist.-hinting, #checklist:focus { max-height: 20; }
        &.-lesson #left-column { height: 100%; }
        &.-lesson #lesson, &.-code #code, &.-results #results { display: block; }
        &.-lesson #right-column { display: none; }
        &.-results #results { height: 1fr; }
    }
    .-narrow.-short PaneLayout {
        #checklist { max-height: 8; }
        #checklist.-hinting, #checklist:focus { max-height: 12; }
        #checklist .other-todos { display: none; }
        &.-tiny #checklist:blur { max-height: 3; }
        #checklist:focus .other-todos { display: block; }
        #checklist:focus .other-todos.-empty { display: none; }
        &.-lesson #checklist, &.-results #checklist { max-height: 3; }
        &.-lesson #checklist:focus, &.-results #checklist:focus { max-height: 12; }
    }
    """

    def __init__(self, lesson: Widget, checklist: Widget, code: Widget, results: Widget, *, initial_pane: str) -> None:
        super().__init__(classes=f"-{initial_pane}")
        self._panes = {"lesson": lesson, "checklist": checklist, "code": code, "results": results}
        self.active_pane = initial_pane

    def compose(self) -> ComposeResult:
        self.set_class(self.app.size.width < _MIN_SIDE_BY_SIDE_WIDTH, "-tabbed", update=False)
        yield Vertical(self._panes["lesson"], self._panes["checklist"], id="left-column")
        yield Vertical(self._panes["code"], self._panes["results"], id="right-column")

    def on_mount(self) -> None:
        self.action_show_pane(self.active_pane)

    def on_resize(self) -> None:
        """Update the border titles. Where panes replace each other, a title lists them all as tabs."""
        self.set_class(self.size.height < _TINY_HEIGHT_THRESHOLD, "-tiny")
        is_tabbed = self.app.size.width < _MIN_SIDE_BY_SIDE_WIDTH
        self.set_class(is_tabbed, "-tabbed")
        is_results_below_code = self.screen.has_class("-medium", "-tall")
        tabs = [Tab(name.title(), f"screen.show_pane('{name}')") for name in _TAB_NAMES]
        for name, tab in zip(_TAB_NAMES, tabs, strict=True):
            shows_tabs = is_tabbed and not (name == "results" and is_results_below_code)
            self._panes[name].border_title = render_tabs(tabs if shows_tabs else [tab], tab)

    def action_show_pane(self, name: str) -> None:
        self._activate_pane(name)
        pane = self._panes[name]
        if focusable := [widget for widget in (pane, *pane.children) if widget.can_focus]:
            self.screen.set_focus(focusable[0], scroll_visible=False)

    def action_show_next_pane(self) -> None:
        self.action_show_pane(_TAB_NAMES[(_TAB_NAMES.index(self.active_pane) + 1) % len(_TAB_NAMES)])

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        for name, pane in self._panes.items():
            if event.widget.has_focus and pane in event.widget.ancestors_with_self:
                self._activate_pane(name)

    def _activate_pane(self, name: str) -> None:
        if name in _TAB_NAMES and name != self.active_pane:
            self.update_classes({f"-{self.active_pane}": False, f"-{name}": True})
            self.active_pane = name
            self._panes["checklist"].scroll_home(animate=False)
