"""A text area that is safe for arbitrary text."""

from typing import Any, ClassVar
from weakref import WeakValueDictionary

from rich.text import Text
from routelings.core.text import escape_control_characters
from textual import events
from textual.geometry import Offset
from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult

_MAX_HIGHLIGHTED_TEXT_LENGTH = 60_000


class SafeTextArea(TextArea):
    """Escapes control characters. Disables wrapping and highlighting for oversized text, where they take seconds."""

    MAX_WRAPPED_LINE_LENGTH: ClassVar[int] = 5_000

    def __init__(self, text: str = "", **options: Any) -> None:
        self._requested_soft_wrap: bool = options.get("soft_wrap", True)
        self._requested_language: str | None = options.get("language")
        self._has_oversized_text = self._is_oversized(text)
        self._large_deletions_by_id: WeakValueDictionary[int, Edit] = WeakValueDictionary()  # `Edit` is unhashable
        if self._has_oversized_text:
            options.update(soft_wrap=False, language=None)
        super().__init__(text, **options)

    def _is_oversized(self, text: str) -> bool:
        return (
            len(text) > _MAX_HIGHLIGHTED_TEXT_LENGTH or max(map(len, text.split("\n"))) > self.MAX_WRAPPED_LINE_LENGTH
        )

    def get_line(self, line_index: int) -> Text:
        return Text(escape_control_characters(self.document.get_line(line_index)), end="", no_wrap=True)

    async def on_key(self, event: events.Key) -> None:
        """Run this widget's bindings immediately. Textual waits for the key to bubble, so later keys overtake it."""
        active_binding = None if event.is_printable else self.screen.active_bindings.get(event.key)
        if (
            active_binding
            and active_binding.node is self
            and await self.app.run_action(active_binding.binding.action, self)
        ):
            event.prevent_default()
            event.stop()

    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        """Skip scrolling if the cursor is out of bounds, which happens during an undo and crashes `TextArea`."""
        if self.cursor_location != self.clamp_visitable(self.cursor_location):
            return Offset()
        return super().scroll_cursor_visible(center, animate)

    def edit(self, edit: Edit) -> EditResult:
        if self._is_oversized(edit.text):
            self._apply_size_limits(is_oversized=True)
        result = super().edit(edit)
        if self._is_oversized(result.replaced_text):
            self._large_deletions_by_id[id(edit)] = edit
        return result

    def redo(self) -> None:
        if self.history.redo_stack and any(self._is_oversized(edit.text) for edit in self.history.redo_stack[-1]):
            self._apply_size_limits(is_oversized=True)
        super().redo()

    def undo(self) -> None:
        last_edits = self.history.undo_stack[-1] if self.history.undo_stack else []
        if any(id(edit) in self._large_deletions_by_id for edit in last_edits):
            self._apply_size_limits(is_oversized=True)
        super().undo()

    def load_text(self, text: str) -> None:
        if self._is_oversized(text):
            self._apply_size_limits(is_oversized=True)
        super().load_text(text)

    def on_text_area_changed(self) -> None:
        self._apply_size_limits(is_oversized=self._is_oversized(self.text))

    def enable_highlighting(self, language: str) -> None:
        """Highlight the text as `language` whenever it is not oversized."""
        self._requested_language = language
        self._apply_size_limits(is_oversized=self._has_oversized_text)

    def _apply_size_limits(self, *, is_oversized: bool) -> None:
        self._has_oversized_text = is_oversized
        self.soft_wrap = self._requested_soft_wrap and not is_oversized
        language = None if is_oversized else self._requested_language
        if language != self.language:
            selection = self.selection
            scroll_offset = self.scroll_offset
            self.language = language  # recreates the document, which resets selection and scroll offset
            self.selection = selection
            self.scroll_to(*scroll_offset, animate=False, immediate=True)
