"""An editor for the router's prompt. Edits are stored separately from the router file."""

import re
from typing import ClassVar

from routelings.core.errors import SetupError
from routelings.core.files import write_atomically
from routelings.core.text import escape_control_characters, truncate_to_line
from routelings.lab.playground.edits import find_conflicting_edits, open_edit_store
from routelings.lab.playground.playground import Playground
from routelings.tui.shell.editor import SafeTextArea
from routelings.tui.shell.mode_screen import TypedAppMixin
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_inline_code
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Button, TextArea

_SAVE_DELAY_SECONDS = 0.4


class PromptPane(TypedAppMixin, Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+n", "open_next_part", "Next part", show=False, tooltip="Edit the next part of the prompt"),
        Binding("ctrl+s", "export_prompt", "Export", show=False, tooltip="Copy the prompt and write it to a text file"),
        Binding("ctrl+a", "select_all", "Select all", show=False, priority=True),
    ]
    DEFAULT_CSS = """
    PromptPane {
        padding: 0 1;
        TextArea, TextArea:focus { height: 1fr; background: $background; }
        #part { text-style: bold; }
        #prompt-toolbar > RichView { width: 1fr; height: 1; }
    }
    """

    class Edited(Message):
        pass

    def __init__(self, playground: Playground) -> None:
        super().__init__(id="prompt", classes="pane")
        self.editor = SafeTextArea(compact=True, highlight_cursor_line=False)
        self.editor.cursor_blink = False
        self._playground = playground
        self._part = ""
        self._original_text = ""
        self._edited_text = ""
        self._rendered_state: object = None
        self._save_timer: Timer | None = None
        self._unsaved_playgrounds: dict[tuple[str, str], Playground] = {}  # by router and part

    def compose(self) -> ComposeResult:
        with HorizontalGroup(id="prompt-toolbar", classes="toolbar"):
            yield Button("", id="part", compact=True, tooltip="Next part (Ctrl+N)")
            yield RichView()
            yield Button("Restore edit", id="restore", compact=True, tooltip="Restore the conflicting edit")
            yield Button("Revert", id="revert", compact=True, tooltip="Restore the file's prompt; Ctrl+Z undoes it")
            yield Button("Export", id="export", compact=True, tooltip="Copy and write to a file (Ctrl+S)")
        yield self.editor
        yield RichView(id="conflict")

    def show_prompt(self, playground: Playground, *, reloaded: bool = False) -> None:
        """A focused editor keeps its text, unless the router or the part changed or the file was `reloaded`."""
        is_other_router = playground is not self._playground
        self._playground = playground
        part = (
            self._part
            if self._part in playground.prompt_parts and not is_other_router
            else next(iter(playground.prompt_parts), "")
        )
        if is_other_router or part != self._part or reloaded or not self.editor.has_focus:
            self._open_part(part, force_reload=is_other_router)
        self._update_toolbar()

    def _open_part(self, part: str, *, force_reload: bool = False) -> None:
        text = self._playground.get_part_text(part) if part else ""
        if force_reload or part != self._part or text != self._edited_text:
            self.editor.load_text(text)
        self._part = part
        self._original_text = self._playground.prompt_parts.get(part, "")
        self._edited_text = self.editor.text
        self.editor.read_only = not part
        self.editor.placeholder = "Empty prompt. Describe each route." if part else "The file has sent no prompt yet."

    def _update_toolbar(self) -> None:
        parts = list(self._playground.prompt_parts)
        conflicting_edits = find_conflicting_edits(self._original_text, self._playground.edits.get(self._part, ()))
        is_edited = self._edited_text != self._original_text
        state = (parts, self._part, bool(conflicting_edits), is_edited)
        if state == self._rendered_state:
            return
        self._rendered_state = state
        position = f"  {parts.index(self._part) + 1} of {len(parts)} ▸" if len(parts) > 1 else ""
        part_button = self.query_one("#part", Button)
        part_button.label = Content(escape_control_characters(truncate_to_line(self._part, 30)) + position)
        part_button.can_focus = bool(position)
        part_button.refresh(layout=True)
        self.query_one("#prompt-toolbar").display = bool(parts)
        self.query_one("#restore").display = bool(conflicting_edits)
        self.query_one("#conflict").display = bool(conflicting_edits)
        self.query_one("#revert").display = is_edited
        note = "Your edit conflicts with the file's current prompt. `Restore edit` restores your text."
        self.query_one("#conflict", RichView).set_renderables(render_inline_code(note, "yellow"))
        self.border_subtitle = "edit saved · router file unchanged" if is_edited else ""

    @on(TextArea.Changed)
    def _record_edit(self, event: TextArea.Changed | None = None) -> None:
        if event:
            event.stop()
        if self._part and self.editor.text != self._edited_text:
            self._edited_text = self.editor.text
            self._playground.edit_part(self._part, self._original_text, self._edited_text)
            self._unsaved_playgrounds[self._playground.name, self._part] = self._playground
            self._save_timer = self._save_timer or self.set_timer(_SAVE_DELAY_SECONDS, self.save_edits)
            self._update_toolbar()
            self.post_message(self.Edited())

    def save_edits(self) -> bool:
        """Write the pending edits to disk, and return whether all were saved."""
        self._record_edit()
        self._save_timer = None
        try:
            for (router, part), playground in list(self._unsaved_playgrounds.items()):
                playground.save_edits(part, open_edit_store(playground.workspace, self.app.services.on_notice))
                del self._unsaved_playgrounds[router, part]
        except (SetupError, OSError) as error:
            self.app.report_error(error, "The edited prompt was not saved")
        return not self._unsaved_playgrounds

    @on(Button.Pressed, "#part")
    def action_open_next_part(self) -> None:
        if parts := list(self._playground.prompt_parts):
            self._record_edit()
            self._open_part(parts[(parts.index(self._part) + 1) % len(parts)])
            self._update_toolbar()

    def action_select_all(self) -> None:
        self.editor.select_all()

    @on(Button.Pressed, "#revert, #restore")
    def _restore_text(self, event: Button.Pressed) -> None:
        conflicting_edits = find_conflicting_edits(self._original_text, self._playground.edits.get(self._part, ()))
        text = conflicting_edits[0].text if event.button.id == "restore" else self._original_text
        self.editor.history.checkpoint()
        self.editor.replace(text, (0, 0), self.editor.document.end)
        self.editor.move_cursor((0, 0))
        self.editor.focus()

    @on(Button.Pressed, "#export")
    def action_export_prompt(self) -> None:
        if not self._part:
            return
        workspace = self._playground.workspace
        name = re.sub(r"\W+", "-", f"{self._playground.name.removesuffix('.py')} {self._part}").strip("-")[-100:]
        try:
            path = workspace.prepare_state_path("prompts") / f"{name}.txt"
            write_atomically(path, self.editor.text)
        except OSError as error:
            self.app.report_error(error)
            return
        self.app.copy_to_clipboard(self.editor.text)
        self.notify(f"Copied, and written to {workspace.format_path(path)}. Paste it into the router file to apply it.")
