"""A dialog for one line of validated text."""

from collections.abc import Callable

from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.core.text import escape_control_characters, truncate_text
from routelings.tui.lab.suggestion_texts import format_error
from routelings.tui.shell.dialogs import Dialog
from routelings.tui.shell.line_input import LineInput
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_inline_code
from textual import on
from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.widgets import Button, Input


class InputDialog(Dialog[str]):
    """Displays the error and stays open while `validate` raises `SetupError` or `OSError`."""

    KEY_HINTS = "enter confirm · esc cancel"
    DEFAULT_CSS = """
    InputDialog {
        LineInput, LineInput:focus { margin-top: 1; background: $panel; padding: 0 1 !important; }
        #error { margin-top: 1; display: none; }
    }
    """

    def __init__(self, title: str, description: str, value: str, validate: Callable[[str], object]) -> None:
        super().__init__(title)
        self._description = description
        self._validate_text = validate
        self._input = LineInput(escape_control_characters(value), max_length=500)
        self._error_view = RichView(id="error")

    def compose_body(self) -> ComposeResult:
        yield from (RichView(render_inline_code(self._description)), self._input, self._error_view)
        yield HorizontalGroup(Button("OK", compact=True), classes="buttons")

    @on(Input.Submitted)
    @on(Button.Pressed)
    def _submit_text(self) -> None:
        text = self._input.value.strip()
        try:
            self._validate_text(text)
        except (SetupError, OSError) as error:
            self._error_view.set_renderables(render_inline_code(truncate_text(redact(format_error(error)), 400), "red"))
            self._error_view.display = True
        else:
            self.dismiss(text)


def parse_integer(text: str, minimum: int, maximum: int) -> int:
    digits = text.replace(",", "")
    if not (digits.isdecimal() and minimum <= int(digits) <= maximum):
        raise SetupError(f"Enter an integer from {minimum} to {maximum:,}.")
    return int(digits)
