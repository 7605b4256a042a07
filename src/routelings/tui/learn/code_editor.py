"""The Python code editor."""

import re
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from routelings.tui.shell.editor import SafeTextArea
from routelings.tui.shell.mode_screen import TypedAppMixin
from textual import events
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.widgets.text_area import Selection, TextAreaTheme

_INDENT = "    "
_TODO_PATTERN = re.compile(r"#\s*(TODO \d+)")

# The keys use ANSI colour names, which the app maps to its light or dark theme.
_CAPTURE_NAMES_BY_STYLE = {
    "magenta": "keyword keyword.function keyword.return keyword.operator conditional repeat exception include",
    "green": "string",
    "yellow": "number float boolean constant.builtin string.escape",
    "blue": "function function.call method method.call function.builtin",
    "cyan": "type type.builtin type.class type.definition constructor attribute",
    "bright_black italic": "comment",
}
_EDITOR_THEME = TextAreaTheme(
    "routelings",
    syntax_styles={
        name: Style.parse(style) for style, names in _CAPTURE_NAMES_BY_STYLE.items() for name in names.split()
    },
)


def _toggle_comments(lines: list[str]) -> list[str]:
    """Uncomment `lines` if all are comments or blank. Otherwise comment them out at their common indentation."""
    nonblank_lines = [line for line in lines if line.strip()]
    if all(line.lstrip().startswith("#") for line in nonblank_lines):
        return [re.sub(r"# ?", "", line, count=1) for line in lines]
    column = min(len(line) - len(line.lstrip()) for line in nonblank_lines)
    return [f"{line[:column]}# {line[column:]}" if line.strip() else line for line in lines]


class _ProvisionalLine(NamedTuple):
    row: int
    text_before: str
    text_after: str


class CodeEditor(TypedAppMixin, SafeTextArea):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "shift+tab", "indent_lines(-1)", "Dedent", show=False, tooltip="Dedent the selected lines; Tab indents them"
        ),
        Binding(
            "ctrl+slash,ctrl+underscore",  # most terminals send Ctrl+/ as Ctrl+_
            "toggle_comment",
            "Toggle comment",
            show=False,
            tooltip="Comment or uncomment the selected lines",
        ),
        Binding("ctrl+z", "undo", "Undo", show=False, tooltip="Undo the last edit"),
        Binding("ctrl+y", "redo", "Redo", show=False, tooltip="Redo the last undone edit"),
        Binding("ctrl+a", "select_all", "Select all", show=False, tooltip="Select all; Ctrl+C, X, V copy, cut, paste"),
    ]
    COMPONENT_CLASSES: ClassVar[set[str]] = {"code-editor--error", "code-editor--todo"}
    DEFAULT_CSS = """
    CodeEditor {
        background: $background;
        & .text-area--gutter { color: $foreground 35%; }
        & .text-area--cursor-line { background: $surface; }
        & .text-area--cursor-gutter { background: $surface; }
        & .code-editor--todo { background: $warning 25%; }
        & .code-editor--error { background: $error 20%; }
    }
    """

    def __init__(self, text: str = "", *, id: str | None = None) -> None:
        super().__init__(text, show_line_numbers=True, tab_behavior="indent", compact=True, id=id)
        self.register_theme(_EDITOR_THEME)
        self.theme = _EDITOR_THEME.name
        self.cursor_blink = False
        self._marked_error: tuple[int, str] | None = None  # the row, and its text when it was marked
        self._provisional_line: _ProvisionalLine | None = None

    def on_mount(self) -> None:
        self.app.call_after_first_frame(self, lambda: self.enable_highlighting("python"))  # the grammar is slow to load

    def on_resize(self) -> None:
        self.call_after_refresh(self.scroll_cursor_visible)

    @property
    def error_row(self) -> int | None:
        """The marked row, or None if that line has since been edited or moved."""
        if self._marked_error is None:
            return None
        row, marked_text = self._marked_error
        return row if row < self.document.line_count and self.document[row] == marked_text else None

    def mark_error(self, row: int | None) -> None:
        error = None if row is None or row >= self.document.line_count else (row, self.document[row])
        if error != self._marked_error:
            self._marked_error = error
            self.notify_style_update()  # clears the line cache
            self.refresh()

    @property
    def edited_text(self) -> str:
        """The text without the provisional line, which counts as an edit only after another edit."""
        text = self.text
        line = self._provisional_line
        return line.text_before if line and text == line.text_after else text

    def insert_provisional_line(self, after_row: int) -> None:
        """Move the cursor to a new, empty line with the indentation of `after_row`."""
        line = self.document[after_row]
        text_before = self.text
        self.insert("\n" + line[: len(line) - len(line.lstrip())], (after_row, len(line)))
        self._provisional_line = _ProvisionalLine(after_row + 1, text_before, self.text)
        self.move_cursor_to_row(after_row + 1)

    def remove_provisional_line(self) -> bool:
        """Remove the provisional line unless the text has since been edited, and return whether it was removed."""
        line = self._provisional_line
        self._provisional_line = None
        if line is None or self.text != line.text_after:
            return False
        self.delete((line.row - 1, len(self.document[line.row - 1])), (line.row, len(self.document[line.row])))
        return True

    def move_cursor_to_row(self, row: int, column: int | None = None) -> None:
        """`column` defaults to the end of the line."""
        self.move_cursor((row, len(self.document[row]) if column is None else column), center=True)
        self.call_after_refresh(self.scroll_cursor_visible, center=True)  # the editor may not be laid out yet

    def replace_all_text(self, text: str) -> None:
        """Replace the document in one undoable edit, preserving the cursor and the scroll offset."""
        self.remove_provisional_line()
        if text != self.text:
            cursor = self.cursor_location
            scroll_offset = self.scroll_offset
            self.history.checkpoint()
            self.replace(text, (0, 0), self.document.end)
            self.history.checkpoint()
            self.move_cursor(cursor)
            self.scroll_to(*scroll_offset, animate=False, immediate=True)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        if todo_match := _TODO_PATTERN.search(line.plain, endpos=200):
            line.stylize(
                Style(bgcolor=self.get_component_rich_style("code-editor--todo").bgcolor, bold=True),
                *todo_match.span(1),
            )
        if line_index == self.error_row:
            line.stylize(Style(bgcolor=self.get_component_rich_style("code-editor--error").bgcolor, underline=True))
        return line

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        row = self.error_row
        if row is None or self.wrapped_document.location_to_offset((row, 0)).y != y + self.scroll_offset.y:
            return strip
        error_marker = Strip([Segment("✗", self.rich_style + Style(color="red", bold=True))])
        return Strip.join([strip.crop(0, self.gutter_width - 2), error_marker, strip.crop(self.gutter_width - 1)])

    async def on_key(self, event: events.Key) -> None:
        start, end = sorted(self.selection)
        line_prefix = self.document[start[0]][: start[1]]
        if self.read_only:
            return
        if event.key == "escape":
            event.prevent_default()  # TextArea would move the focus; the screen's binding handles the key
            return
        if event.key == "enter":
            indent = line_prefix[: len(line_prefix) - len(line_prefix.lstrip())]
            opens_block = "#" not in line_prefix and line_prefix.rstrip().endswith((":", "(", "[", "{"))
            if opens_block:
                indent += _INDENT
            self.replace(f"\n{indent}", start, end, maintain_selection_offset=False)
        elif event.key == "tab" and start != end:
            self.action_indent_lines(1)
        elif event.key == "backspace" and start == end and line_prefix and not line_prefix.strip(" "):
            self.delete((start[0], (start[1] - 1) // len(_INDENT) * len(_INDENT)), end, maintain_selection_offset=False)
        else:
            return
        event.prevent_default()
        event.stop()

    def action_indent_lines(self, direction: int) -> None:
        """Indent the selected lines if `direction` is positive, and dedent them otherwise."""
        if direction > 0:
            self._transform_selected_lines(lambda lines: [_INDENT + line if line else line for line in lines])
        else:
            self._transform_selected_lines(lambda lines: [re.sub(r"^( {1,4}|\t)", "", line) for line in lines])

    def action_toggle_comment(self) -> None:
        self._transform_selected_lines(_toggle_comments)

    def _transform_selected_lines(self, transform: Callable[[list[str]], list[str]]) -> None:
        if self.read_only:
            return
        selection = self.selection
        start, end = sorted(selection)
        ends_at_line_start = end[1] == 0 and end[0] > start[0]
        last_row = end[0] - 1 if ends_at_line_start else end[0]
        old_lines = self.document.lines[start[0] : last_row + 1]
        new_lines = transform(old_lines)
        self.replace("\n".join(new_lines), (start[0], 0), (last_row, len(old_lines[-1])))
        length_deltas = {
            row: len(new_line) - len(old_line)
            for row, (old_line, new_line) in enumerate(zip(old_lines, new_lines, strict=True), start[0])
        }
        self.selection = Selection(
            *((row, max(column + length_deltas.get(row, 0), 0) if column else 0) for row, column in selection)
        )
