"""The welcome page, shown until a challenge has been opened."""

from typing import ClassVar

from rich.text import Text
from routelings.course.catalog import FIRST_CHALLENGE_ID
from routelings.tui.shell.mode_screen import ActionLink
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_inline_code
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup, VerticalScroll

_ROUTING_SUMMARY = (
    "Routing sends each request to the one agent made for it. A small classifier labels the request, plain code "
    "looks the label up, and that specialist answers."
)
_COURSE_SUMMARY = (
    "You learn it by building it: fill in a few TODOs, and every save updates a checklist. The built-in models are "
    "free and run on this machine, with no API key."
)


def _render_routing_diagram() -> Text:
    indent = " " * 42
    return Text.assemble(
        (f"{indent}╭─▶ weather_expert\n", "bold green"),
        ("“Will it rain?”", "italic"),
        (" ─▶ ", "green"),
        ("classifier", "bold"),
        (" ─▶ ", "green"),
        ("lookup", "bold"),
        (" ──┼", "green"),
        ("─▶ booking_expert\n", "dim"),
        (f"{'says “weather”':>31}{indent[31:]}╰─▶ general_expert", "dim"),
        no_wrap=True,
        overflow="crop",
    )


class WelcomePage(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "enter", f"screen.open_challenge('{FIRST_CHALLENGE_ID}')", "Start", tooltip="Open your first challenge"
        ),
    ]
    DEFAULT_CSS = """
    WelcomePage {
        height: 1fr; align: center middle;
        VerticalGroup { width: 68; max-width: 100%; padding: 0 2; }
        RichView { margin-bottom: 1; }
        #diagram { border: round $foreground 25%; padding: 0 1; }
        #start { width: auto; color: $primary; text-style: bold reverse; pointer: pointer; }
        #key-hints { margin: 1 0 0 0; }
    }
    """

    def compose(self) -> ComposeResult:
        with VerticalGroup():
            yield RichView(
                Text.assemble(("routelings", "bold magenta"), ("  learn LLM routing in your terminal", "dim"))
            )
            yield RichView(Text(_ROUTING_SUMMARY))
            yield RichView(_render_routing_diagram(), id="diagram")
            yield RichView(Text(_COURSE_SUMMARY))
            yield ActionLink(
                f" Enter: build your first router ({FIRST_CHALLENGE_ID}) ",
                f"open_challenge('{FIRST_CHALLENGE_ID}')",
                id="start",
            )
            yield RichView(render_inline_code("`Ctrl+O` lists the whole course. `F1` shows the keys."), id="key-hints")
