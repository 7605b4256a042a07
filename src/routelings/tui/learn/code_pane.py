"""The code pane: an editor for the learner's file, synchronized with the file on disk."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar

from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.course.catalog import Challenge
from routelings.course.starters import find_todo_lines
from routelings.course.workspace import Workspace
from routelings.runner.events import ErrorReport
from routelings.tui.learn.code_editor import CodeEditor
from routelings.tui.shell.edited_file import EditedFile, SaveConflictError
from routelings.tui.shell.mode_screen import TypedAppMixin, create_priority_binding
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_inline_code
from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.timer import Timer

if TYPE_CHECKING:
    from routelings.tui.learn.find_bar import FindBar

_DRAFT_DELAY_SECONDS = 0.25
_OVERWRITE_LABEL = "Overwrite"
_RELOAD_LABEL = "Reload from disk"
_TRAILING_TODO_PATTERN = re.compile(r"(?<=\S)\s*#\s*TODO \d")


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _find_todo_row(lines: list[str], line_number: int, todo_line_numbers: Collection[int]) -> int:
    """Return the last row of the TODO comment at `line_number`, or the row below if that opens a multi-line string."""
    if not _is_comment(lines[line_number - 1]):
        return line_number - 1
    row = line_number
    while row < len(lines) and _is_comment(lines[row]) and row + 1 not in todo_line_numbers:
        row += 1
    opens_string = row < len(lines) and lines[row].endswith('"""') and lines[row].count('"""') == 1
    return row if opens_string else row - 1


class CodePane(TypedAppMixin, Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        create_priority_binding("ctrl+f", "open_find_bar", "Find", "Find text in the file"),
    ]
    DEFAULT_CSS = """
    CodePane {
        CodeEditor { height: 1fr; }
        #warning { display: none; padding: 0 1; background: $warning 18%; }
    }
    """

    def __init__(self, workspace: Workspace, challenge: Challenge) -> None:
        super().__init__(id="code", classes="pane")
        self._workspace = workspace
        self._challenge = challenge
        self.file = EditedFile(workspace, workspace.get_start_path(challenge), self.app.services.on_notice)
        self._display_path = workspace.format_path(self.file.path)
        draft = None
        with self._report_errors(f"{self._display_path} could not be read"):
            self.file.reload_from_disk()
            draft = self.file.recover_draft()
        if draft is not None:
            self.app.notify(f"Restored unsaved changes to {self._display_path}. Ctrl+S saves them.", timeout=10)
        self.editor = CodeEditor(self.file.text if draft is None else draft)
        self._warning_view = RichView(id="warning")
        self._draft_timer: Timer | None = None
        self._draft_failed = False
        self._subtitle_text = ""
        self._find_bar: FindBar | None = None

    def compose(self) -> ComposeResult:
        yield self._warning_view
        yield self.editor

    def on_mount(self) -> None:
        self._update_subtitle()

    def on_unmount(self) -> None:
        self.save_draft()

    @property
    def has_unsaved_changes(self) -> bool:
        return self.editor.edited_text != self.file.text

    async def action_open_find_bar(self) -> None:
        from routelings.tui.learn.find_bar import FindBar

        if self._find_bar is None:
            self._find_bar = FindBar(self.editor)
            await self.mount(self._find_bar)
        self._find_bar.open_search()

    @contextmanager
    def _report_errors(self, title: str) -> Iterator[None]:
        try:
            yield
        except (OSError, SetupError) as error:
            self.app.report_error(error, title)

    def on_text_area_changed(self) -> None:
        self._update_subtitle()
        self._draft_timer = self._draft_timer or self.set_timer(_DRAFT_DELAY_SECONDS, self._save_draft_in_background)

    @work
    async def _save_draft_in_background(self) -> None:
        """Write the draft in a thread, so that a slow disk does not block typing."""
        self._draft_timer = None
        self.file.draft_text = self.editor.edited_text
        try:
            await self.app.run_task(lambda *_: self.file.write_draft())
        except OSError:
            self.save_draft()

    def save_draft(self) -> bool:
        """Write unsaved changes to the draft file, and return whether that succeeded."""
        try:
            self.file.save_draft(self.editor.edited_text)
        except OSError as error:
            if not self._draft_failed:
                self.app.report_error(error, "Could not write a draft; unsaved changes exist only in the editor")
            self._draft_failed = True
        else:
            self._draft_failed = False
        return not self._draft_failed

    def _update_subtitle(self) -> None:
        unsaved_marker = Content.styled(" ● unsaved", "$warning") if self.has_unsaved_changes else ""
        subtitle = Content.assemble(self._display_path, unsaved_marker)
        if subtitle.plain != self._subtitle_text:
            self.border_subtitle = subtitle
            self._subtitle_text = subtitle.plain

    def sync_with_disk(self) -> None:
        """Reload the file if it changed on disk and the editor has no conflicting changes. Update the warning."""
        warning = ""
        with self._report_errors(f"{self._display_path} could not be read"):
            editor_matches_disk = self.file.read_disk_content() == self.file.encode_text(self.editor.edited_text)
            if self.file.has_changed_on_disk() and (editor_matches_disk or not self.has_unsaved_changes):
                self._reload_file()
            if self.file.has_changed_on_disk():
                warning = "The file has changed on disk, and you have unsaved changes. `Ctrl+S` resolves the conflict."
            elif not self.file.path.exists():
                warning = "This file is missing. `F8` restores the starter."
            elif self.file.read_only_reason:
                warning = f"This file is read-only here: {self.file.read_only_reason}. `F6` opens it in $EDITOR."
        self.editor.read_only = bool(self.file.read_only_reason) and not self.has_unsaved_changes
        if warning or self._warning_view.display:
            self._warning_view.set_renderables(render_inline_code(warning))
            self._warning_view.display = bool(warning)
        self._update_subtitle()

    def _reload_file(self) -> None:
        self.file.reload_from_disk()
        self.editor.replace_all_text(self.file.text)
        self.save_draft()

    async def save_file(self) -> bool:
        """Save the editor's text, and return whether that succeeded. May open a dialog, so await it in a worker."""
        with self._report_errors("Not saved; your text is still in the editor"):
            try:
                if self.has_unsaved_changes or (self.editor.edited_text and not self.file.path.exists()):
                    self.file.save_text(self.editor.edited_text)
                    self.editor.history.checkpoint()
            except SaveConflictError:
                if not await self._resolve_save_conflict():
                    return False
            self.sync_with_disk()
            return True
        return False

    async def _resolve_save_conflict(self) -> bool:
        from routelings.tui.learn.diff import render_side_by_side_diff
        from routelings.tui.shell.dialogs import QuestionDialog

        question = (
            f"`{self._display_path}` was changed by another program while you had unsaved changes. "
            "The discarded version is backed up in `.routelings/backups`."
        )
        disk_text = (self.file.read_disk_content() or b"").decode("utf-8-sig", errors="replace")
        diff = render_side_by_side_diff(
            redact(disk_text), redact(self.editor.edited_text), titles=("on disk", "in the editor")
        )
        answer = await self.app.push_screen_wait(
            QuestionDialog("Save conflict", question, "Cancel", _RELOAD_LABEL, _OVERWRITE_LABEL, details=diff)
        )
        if answer == _OVERWRITE_LABEL:
            backup_path = self._workspace.create_backup(self._challenge, self.file.read_disk_content() or b"")
            self.file.save_text(self.editor.edited_text, overwrite=True)
        elif answer == _RELOAD_LABEL:
            backup_path = self._workspace.create_backup(self._challenge, self.file.encode_text(self.editor.edited_text))
            self._reload_file()
        else:
            return False
        self.app.notify(f"Backed up the discarded version to {self._workspace.format_path(backup_path)}.")
        return True

    def reset_file(self, *, undo: bool) -> bool:
        """Restore the starter, or the newest backup if `undo` is true. Return whether that succeeded."""
        with self._report_errors("The file is unchanged"):
            unsaved_content = self.file.encode_text(self.editor.edited_text) if self.has_unsaved_changes else None
            if undo:
                self._workspace.restore_backup(self._challenge)
            else:
                self._workspace.reset_challenge(self._challenge)
            if unsaved_content is not None:
                self._workspace.create_backup(self._challenge, unsaved_content)
            self._reload_file()
            return True
        return False

    def mark_problem(self, problem: ErrorReport | None) -> None:
        """Mark the line of `problem`, unless that line has been edited since the file was saved."""
        error_row = None
        if problem and problem.line and problem.file == str(self.file.path):
            row = problem.line - 1
            cursor_row = self.editor.cursor_location[0]
            if self.editor.remove_provisional_line():  # it shifts the line numbers
                self.editor.move_cursor((cursor_row, 0))
            if self.file.text.split("\n")[row : row + 1] == self.editor.document.lines[row : row + 1]:
                error_row = row
        self.editor.mark_error(error_row)

    def jump_to_next_todo(self, done_todo_numbers: Collection[int]) -> bool:
        """Move the cursor to the next marked error or open TODO, and return whether there is one.

        The cursor lands where typing is valid: on a provisional line below the TODO's comment, inside a multi-line
        string that opens there, or before a comment that follows code.
        """
        self.editor.remove_provisional_line()
        lines = self.editor.document.lines
        todo_lines = find_todo_lines(self.editor.text)
        error_row = self.editor.error_row
        open_todo_lines = [line for number, line in todo_lines.items() if number not in done_todo_numbers]
        target_rows = [
            _find_todo_row(lines, line, todo_lines.values()) for line in open_todo_lines or todo_lines.values()
        ]
        if error_row is not None:
            target_rows.append(error_row)
        if not target_rows:
            return False
        cursor_row = self.editor.cursor_location[0]
        row = min(target_rows, key=lambda row: (row <= cursor_row, row != error_row, row))
        if row == error_row or self.editor.read_only:
            self.editor.move_cursor_to_row(row)
        elif _is_comment(lines[row]):
            self.editor.insert_provisional_line(row)
        else:
            trailing_comment = _TRAILING_TODO_PATTERN.search(lines[row])
            self.editor.move_cursor_to_row(row, trailing_comment.start() if trailing_comment else None)
        return True
