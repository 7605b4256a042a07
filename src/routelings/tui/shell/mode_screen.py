"""The base screen of every mode: top bar, status line and footer."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from routelings.core.redaction import redact
from routelings.core.text import escape_control_characters, truncate_to_line
from routelings.models.settings import Settings
from routelings.tui.shell.base_app import BaseApp
from routelings.tui.shell.modes import MODES, Mode
from routelings.tui.shell.services import AppServices
from routelings.tui.shell.status_line import StatusLine
from routelings.tui.shell.tabs import Tab, TabBar
from routelings.tui.shell.textual_internals import FrameSkippingScreen
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static

if TYPE_CHECKING:
    from textual.widget import Widget

_WIDTH_BREAKPOINTS = [(0, "-narrow"), (120, "-medium"), (180, "-wide")]
_HEIGHT_BREAKPOINTS = [(0, "-short"), (32, "-tall")]


def create_priority_binding(key: str, action: str, title: str, tooltip: str, *, show: bool = False) -> Binding:
    """Return a binding that takes priority over the focused widget, and is listed in help and the palette."""
    return Binding(key, action, title, tooltip=tooltip, show=show, priority=True)


if TYPE_CHECKING:

    class TypedAppMixin(Widget):
        """Types `self.app` as `BaseApp`. It is empty at run time."""

        @property
        def app(self) -> BaseApp: ...  # type: ignore[override]

else:

    class TypedAppMixin:
        pass


class ActionLink(Static):
    """Text that runs an action when clicked."""

    ALLOW_SELECT = False

    def __init__(self, text: str | Content, action: str, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(text, markup=False, id=id, classes=classes)
        self._action = action

    async def on_click(self) -> None:
        await self.app.run_action(self._action, self.screen)


class _OrderedFooter(TypedAppMixin, Footer):
    def bindings_changed(self, screen: Screen[object]) -> None:
        self.app.call_after_first_frame(self, partial(super().bindings_changed, screen))

    def compose(self) -> ComposeResult:
        wide_only_keys = [*getattr(self.screen, "WIDE_ONLY_KEYS", ()), "f9", "ctrl+p"]
        very_wide_only_keys = getattr(self.screen, "VERY_WIDE_ONLY_KEYS", ())
        # Use the screen's binding order, even for keys that the focused widget also binds.
        screen_keys = [binding.key for binding in self.screen.BINDINGS if isinstance(binding, Binding)]
        sort_indexes = {
            name: index
            for index, name in enumerate([*screen_keys, *very_wide_only_keys, *wide_only_keys, "f1", "ctrl+q"])
        }
        for widget in sorted(super().compose(), key=lambda widget: sort_indexes.get(getattr(widget, "key", ""), -1)):
            key = getattr(widget, "key", "")
            widget.set_class(key in very_wide_only_keys, "-very-wide-only", update=False)
            yield widget.set_class(key in wide_only_keys or key in very_wide_only_keys, "-wide-only", update=False)


class ModeScreen(TypedAppMixin, FrameSkippingScreen):
    """Subclasses implement `compose_body`. Every binding with a tooltip is listed in help and the palette."""

    MODE: ClassVar[Mode]
    HELP_TEXT: ClassVar[str] = ""  # the help dialog's introduction; `backticks` mark inline code
    WIDE_ONLY_KEYS: ClassVar[tuple[str, ...]] = ()  # hidden in a narrow footer
    VERY_WIDE_ONLY_KEYS: ClassVar[tuple[str, ...]] = ()  # hidden in a narrow or medium footer
    HORIZONTAL_BREAKPOINTS = _WIDTH_BREAKPOINTS
    VERTICAL_BREAKPOINTS = _HEIGHT_BREAKPOINTS
    DEFAULT_CSS = """
    ModeScreen {
        #top-bar { height: 1; background: $surface; }
        #top-bar > * { width: auto; height: 1; padding: 0 1; color: $text-muted; }
        #top-bar > ActionLink:hover { color: $foreground; background: $panel; }
        #top-bar > #brand { color: $accent; text-style: bold; }
        #top-bar > TabBar { padding: 0; }
        #top-bar > #heading { width: 1fr; color: $foreground; text-wrap: nowrap; text-overflow: ellipsis; }
        &.-narrow #brand, &.-narrow .-wide-only, &.-medium .-very-wide-only { display: none; }
    }
    """

    @property
    def services(self) -> AppServices:
        return self.app.services

    def get_model_settings(self) -> Settings:
        """Return the settings of the models that this screen runs on."""
        return self.services.settings

    def compose_body(self) -> ComposeResult:
        """Yield the widgets between the top bar and the footer. They must fill `height: 1fr`."""
        raise NotImplementedError

    def handle_model_change(self) -> None:
        """Called on every mode's screen after the user has switched models."""

    def cancel_running_job(self) -> bool:
        """Cancel the running job on Ctrl+C, and return whether there was one."""
        return False

    def save_drafts(self) -> bool:
        """Write unsaved changes to disk before the app quits, and return whether that succeeded."""
        return True

    def get_draft_notice(self) -> str:
        """Return the message that names the draft that `save_drafts` wrote, or "" if there is none."""
        return ""

    async def on_compose(self) -> None:
        """Yield to the event loop: an eager task would mount the widgets before this screen is `app.screen`."""
        await asyncio.sleep(0)

    def compose(self) -> ComposeResult:
        # Textual would add the breakpoint classes only after the first layout, and then restyle everything.
        for size, breakpoints in zip(self.app.size, (_WIDTH_BREAKPOINTS, _HEIGHT_BREAKPOINTS), strict=True):
            self.add_class(max(entry for entry in breakpoints if entry[0] <= size)[1], update=False)
        with Horizontal(id="top-bar"):
            yield Static("routelings", id="brand")
            tabs = [Tab(f"{mode.key.upper()} {mode.name.title()}", f"app.open_mode('{mode.name}')") for mode in MODES]
            yield TabBar(tabs, MODES.index(self.MODE), active_style="$primary bold reverse", id="modes")
            yield Static(id="heading")
            yield ActionLink(self._build_model_label(), "app.select_models", id="models").with_tooltip(
                "Switch models (F9)"
            )
        yield from self.compose_body()
        footer = _OrderedFooter(compact=True, show_command_palette=False)
        yield footer
        status_line = StatusLine(self._get_blocking_mode, self.app.downloads)
        self.app.call_after_first_frame(self, lambda: self.mount(status_line, before=footer))

    def _get_blocking_mode(self) -> Mode | None:
        """Return the other mode whose batch job is running while a job is queued behind it."""
        node = self.app.get_blocking_node()
        for ancestor in node.ancestors_with_self if node else ():
            if isinstance(ancestor, ModeScreen) and ancestor is not self:
                return ancestor.MODE
        return None

    def should_skip_frame(self) -> bool:
        return self.app.is_batching_updates and not self.app.has_drawn_first_frame

    def update_node_styles(self, animate: bool = True) -> None:
        """Skip the redundant restyle that Textual performs on the screen's first resume."""
        if animate or self.app.has_drawn_first_frame:  # only the first resume passes animate=False
            super().update_node_styles(animate)

    def set_heading(self, text: str) -> None:
        """Show `text` in the middle of the top bar."""
        self.query_one("#heading", Static).update(Content(escape_control_characters(text)))

    def refresh_model_label(self) -> None:
        self.query_one("#models", ActionLink).update(self._build_model_label())

    def _build_model_label(self) -> Content:
        settings = self.get_model_settings()
        name = escape_control_characters(truncate_to_line(redact(settings.model), 28))
        return Content.assemble("F9 ", ("◆ ", "$warning" if settings.is_paid else "$success"), name)
