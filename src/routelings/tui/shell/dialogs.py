"""The dialog base class, a question dialog and a scrollable read-only dialog."""

from typing import ClassVar

from rich.console import RenderableType
from routelings.core.text import escape_control_characters, truncate_to_line
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_inline_code
from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button


class Dialog[Answer](ModalScreen[Answer | None]):
    """A titled box around `compose_body()`. Escape, or a click outside it, dismisses it with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close")]
    KEY_HINTS: ClassVar[str] = "esc close"  # shown in the bottom border
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 70%;
        #dialog {
            width: 76; max-width: 100%; height: auto; max-height: 100%; padding: 1 2;
            background: $surface; border: round $primary;
            border-title-style: bold; border-subtitle-color: $text-muted;
        }
        .buttons { margin-top: 1; align-horizontal: right; }
        .buttons Button { margin-left: 2; min-width: 8; background: $panel; text-style: none; }
        .buttons Button:focus { color: $primary; background: $surface; text-style: bold reverse; }
    }
    """

    def __init__(self, title: str) -> None:
        super().__init__()
        self._heading = title

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title = Content(escape_control_characters(truncate_to_line(self._heading, 120)))
            box.border_subtitle = Content.from_markup("[@click=screen.close]$keys[/]", keys=self.KEY_HINTS)
            yield from self.compose_body()

    def dismiss(self, result: Answer | None = None) -> AwaitComplete:
        """Ignore repeated calls, such as those from a double click."""
        return super().dismiss(result) if self.app.screen is self else AwaitComplete()

    def action_close(self) -> None:
        self.dismiss(None)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self and not self.query_one("#dialog").region.contains(*event.screen_offset):
            self.dismiss(None)


class QuestionDialog(Dialog[str]):
    """Shows one button per answer, and returns the selected answer. The first button has the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,up", "app.focus_previous", priority=True),
        Binding("right,down", "app.focus_next", priority=True),
        Binding("pageup", "scroll_details('page_up')", priority=True),
        Binding("pagedown", "scroll_details('page_down')", priority=True),
    ]
    KEY_HINTS = "←→ select · enter confirm · esc cancel"
    DEFAULT_CSS = """
    QuestionDialog {
        &.-detailed #dialog { width: 140; }
        VerticalScroll { height: auto; max-height: 50vh; margin-top: 1; }
    }
    """

    def __init__(self, title: str, question: str, *answers: str, details: RenderableType | None = None) -> None:
        """`details` is shown below the question, and scrolls with Page Up and Page Down."""
        super().__init__(title)
        self.set_class(details is not None, "-detailed", update=False)
        self._details = details
        self._question = question
        self._answers = answers

    def compose_body(self) -> ComposeResult:
        yield RichView(render_inline_code(self._question))
        if self._details is not None:
            yield VerticalScroll(RichView(self._details), can_focus=False)
        with HorizontalGroup(classes="buttons"):
            for answer in self._answers:
                yield Button(Content(answer), name=answer, compact=True)

    async def action_scroll_details(self, action: str) -> None:
        for container in self.query(VerticalScroll):
            await container.run_action(action)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.stop()
        self.dismiss(event.button.name)


class ScrollableDialog(Dialog[None]):
    """Shows Rich renderables in a scrollable area."""

    KEY_HINTS = "↑↓ scroll · esc close"
    DEFAULT_CSS = """
    ScrollableDialog {
        #dialog { width: 110; padding: 0 0 0 2; }
        &.-full #dialog { width: 100%; padding-left: 0; }
        VerticalScroll { height: auto; max-height: 85vh; padding: 1 2 1 0; }
    }
    """

    def __init__(self, title: str, *renderables: RenderableType) -> None:
        super().__init__(title)
        self._renderables = renderables

    def compose_body(self) -> ComposeResult:
        with VerticalScroll():
            yield RichView(*self._renderables)
