"""The input that searches the code editor."""

import re
from typing import ClassVar

from routelings.tui.learn.code_editor import CodeEditor
from routelings.tui.shell.line_input import LineInput
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.widgets import Input, Static
from textual.widgets.text_area import Selection


class FindBar(HorizontalGroup):
    """Selects a literal, case-insensitive match in `editor`. It is displayed only while it has the focus."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "select_match(1)", "Next match", show=False, tooltip="Select the next match; Enter does too"),
        Binding("up", "select_match(-1)", "Previous match", show=False, tooltip="Select the previous match"),
    ]
    DEFAULT_CSS = """
    FindBar {
        padding: 0 1; background: $surface;
        LineInput { width: 1fr; }
        Static { width: auto; color: $text-muted; }
    }
    """

    def __init__(self, editor: CodeEditor) -> None:
        super().__init__()
        self._editor = editor
        self._search_input = LineInput(placeholder="Find", max_length=200)
        self._status_view = Static(markup=False)

    def compose(self) -> ComposeResult:
        yield self._search_input
        yield self._status_view

    def open_search(self) -> None:
        self.display = True
        self._search_input.select_all()
        self.screen.set_focus(self._search_input, scroll_visible=False)

    def on_descendant_blur(self) -> None:
        self.display = self.screen.focused is self._search_input

    @on(Input.Changed)
    @on(Input.Submitted)
    def _handle_input(self, event: Input.Changed | Input.Submitted) -> None:
        event.stop()
        self.action_select_match(1 if isinstance(event, Input.Submitted) else 0)

    def action_select_match(self, direction: int) -> None:
        """Select the match after the selection's start (1), before it (-1), or at or after it (0). Wraps around."""
        if not self._search_input.value:
            self._status_view.update("")
            return
        pattern = re.compile(re.escape(self._search_input.value), re.IGNORECASE)
        matches = [
            Selection((row, match.start()), (row, match.end()))
            for row, line in enumerate(self._editor.document.lines)
            for match in pattern.finditer(line)
        ]
        if not matches:
            self._status_view.update("no match · esc closes")
            return
        start = min(self._editor.selection)
        index = sum(match.start <= start if direction > 0 else match.start < start for match in matches)
        index = (index + min(direction, 0)) % len(matches)
        self._editor.selection = matches[index]
        self._editor.scroll_cursor_visible(center=True)
        self._status_view.update(f"{index + 1:,} of {len(matches):,} · ↑↓ · esc closes")
