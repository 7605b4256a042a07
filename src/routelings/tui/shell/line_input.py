"""A single-line input that sanitizes pasted text."""

from typing import Any

from routelings.core.text import escape_control_characters
from textual import events
from textual.widgets import Input


class LineInput(Input):
    """Joins pasted lines, escapes control characters, and truncates to `max_length` with a warning."""

    def __init__(self, value: str = "", *, max_length: int = 4_000, **options: Any) -> None:
        super().__init__(value, max_length=max_length, compact=True, **options)
        self._length_limit = max_length

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default()
        event.stop()
        self._insert_pasted_text(event.text)

    def action_paste(self) -> None:
        self._insert_pasted_text(self.app.clipboard)

    def _insert_pasted_text(self, text: str) -> None:
        line = escape_control_characters(" ".join(text.split()))
        start, end = sorted(self.selection)
        available_length = self._length_limit - len(self.value) + end - start
        if len(line) > available_length:
            self.notify(
                f"Truncated the pasted text from {len(line):,} to {available_length:,} characters.",
                severity="warning",
            )
        self.replace(line[:available_length], start, end)
