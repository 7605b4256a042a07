"""The workbench of one challenge: its panes, key bindings and check-on-save loop."""

import time
from typing import TYPE_CHECKING, ClassVar, cast

from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.course.catalog import Challenge
from routelings.course.check_report import CheckReport
from routelings.course.starters import is_starter
from routelings.runner.events import JobEvent
from routelings.tui.learn.checklist import ChecklistPane
from routelings.tui.learn.code_pane import CodePane
from routelings.tui.learn.lesson import LessonPane
from routelings.tui.learn.pane_layout import PaneLayout
from routelings.tui.learn.run_pane import RunPane
from routelings.tui.learn.save_checker import CheckStarted, SaveChecker
from routelings.tui.shell.mode_screen import TypedAppMixin, create_priority_binding
from textual import work
from textual.binding import BindingType
from textual.message import Message

if TYPE_CHECKING:
    from textual.widgets import Input

_RESET_LABEL = "Reset"
_RESTORE_LABEL = "Restore the last backup"


class ChallengeWorkbench(TypedAppMixin, PaneLayout):
    BINDINGS: ClassVar[list[BindingType]] = [
        create_priority_binding("ctrl+s", "save_file", "Save", "Save and check the file", show=True),
        create_priority_binding("ctrl+r", "run_file", "Run", "Save, then run your file and the reference", show=True),
        create_priority_binding("ctrl+t", "jump_to_todo", "TODO", "Jump to the next open TODO or error", show=True),
        create_priority_binding(
            "ctrl+g", "show_hint", "Hint", "Show the next hint: a nudge, the API, then the lines", show=True
        ),
        create_priority_binding("ctrl+l", "show_next_pane", "Pane", "Next pane: lesson, code or results", show=True),
        create_priority_binding("ctrl+k", "focus_query_input", "Query", "Type your own query, and run it", show=True),
        create_priority_binding(
            "ctrl+e", "show_explanation", "Explain", "Show how the matcher parsed your prompt", show=True
        ),
        create_priority_binding(
            "escape", "cancel_or_toggle_focus", "Stop or back", "Stop the run, or switch between code and checklist"
        ),
        create_priority_binding(
            "f5", "run_file(True)", "Run with the reference", "Run the reference too, even on a paid model"
        ),
        create_priority_binding(
            "f6", "open_external_editor", "$EDITOR", "Save, then open the file in an external editor", show=True
        ),
        create_priority_binding("f7", "show_diff", "Diff", "Show the diff against the reference", show=True),
        create_priority_binding("f8", "reset_file", "Reset", "Reset to the starter, or restore a backup", show=True),
        create_priority_binding(
            "f12", "check_live", "Check live", "Score your prompt on the selected model instead of the matcher"
        ),
    ]

    def __init__(self, challenge: Challenge) -> None:
        self.challenge = challenge
        self._services = self.app.services
        progress = self._services.progress.read_progress()
        self.code_pane = CodePane(self._services.workspace, challenge)
        self.checklist = ChecklistPane(challenge, progress)
        self.run_pane = RunPane(challenge)
        initial_pane = "lesson" if is_starter(challenge, self.code_pane.editor.text) else "code"
        super().__init__(
            LessonPane(challenge), self.checklist, self.code_pane, self.run_pane, initial_pane=initial_pane
        )

    def on_mount(self) -> None:
        if self.active_pane == "code":
            self.code_pane.jump_to_next_todo(self.checklist.done_todo_numbers)
        self.app.call_after_first_frame(self, self._check_on_every_save)

    @work(exclusive=True, group="saves")
    async def _check_on_every_save(self) -> None:
        """Run a check now and after every save, including saves by other programs."""
        checker = SaveChecker(self._services, self.challenge)
        while True:
            if report := await self.app.run_task(checker.check_next_save, self._handle_check_events):
                await self._apply_check_report(report)

    def _handle_check_events(self, events: list[JobEvent]) -> None:
        if any(isinstance(event, CheckStarted) for event in events):
            self.code_pane.sync_with_disk()
            self.checklist.show_checking_status()

    async def _apply_check_report(self, report: CheckReport) -> None:
        progress = self._services.progress
        was_passed = self.checklist.has_passed
        self.code_pane.mark_problem(report.problem)
        try:
            self.checklist.show_check_report(report, progress.read_progress(), time.strftime("%H:%M:%S"))
            if report.passed != was_passed:
                self.call_after_refresh(self.refresh_bindings)  # after the checklist is drawn
            if not report.problem or report.problem.kind != "setup":
                await self.app.run_task(lambda *_: progress.save_report(self.challenge, report))
        except (SetupError, OSError) as error:
            self.app.report_error(error, "Your progress was not saved")

    async def _save_and_check(self) -> bool:
        if saved := await self.code_pane.save_file():
            self._check_on_every_save()
        return saved

    @work(group="files")
    async def action_save_file(self) -> None:
        await self._save_and_check()

    @work(group="files")
    async def action_run_file(self, with_reference: bool = False, query: str | None = None) -> None:
        if not self.code_pane.has_unsaved_changes or await self._save_and_check():
            self.run_pane.start_run(query, with_reference=with_reference)
            if query is None:
                self.action_show_pane("results")

    def on_input_submitted(self, event: Message) -> None:
        query_input = cast("Input.Submitted", event).input  # `Input` is imported only after the first frame
        self.action_run_file(query=query_input.value.strip() or None)
        query_input.select_all()

    def action_focus_query_input(self) -> None:
        self.action_show_pane("results")
        self.screen.set_focus(self.run_pane.query_input, scroll_visible=False)

    @work(group="explain", exclusive=True)
    async def action_show_explanation(self) -> None:
        from routelings.tui.learn.explanation import build_explanation
        from routelings.tui.shell.dialogs import ScrollableDialog

        renderables = await build_explanation(self.app, self.code_pane, self.run_pane.query_input.value.strip() or None)
        if self.screen.is_active:
            self.app.push_screen(ScrollableDialog("Explain", *renderables))

    def on_run_pane_failed(self, event: RunPane.Failed) -> None:
        self.code_pane.mark_problem(event.problem)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "check_live" or self.challenge.scores_prompt

    @work(group="live", exclusive=True)
    async def action_check_live(self) -> None:
        from routelings.tui.learn.live_check import confirm_live_check, run_live_check

        if not (await confirm_live_check(self.app) and await self.code_pane.save_file()):
            return
        checked_text = self.code_pane.file.text
        with self.checklist.show_live_check_status():
            report = await run_live_check(self.app, self.challenge)
        if report:
            await self._apply_check_report(report)
            if self.code_pane.file.text != checked_text:
                self._check_on_every_save()

    def cancel_running_job(self) -> bool:
        cancelled_checks = self.workers.cancel_group(self, "live")
        had_active_run = self.run_pane.cancel_run()
        return had_active_run or bool(cancelled_checks)

    def action_cancel_or_toggle_focus(self) -> None:
        is_find_bar_open = self.code_pane.has_focus_within and not self.code_pane.editor.has_focus
        if is_find_bar_open or not self.cancel_running_job():
            self.action_show_pane("checklist" if self.code_pane.editor.has_focus else "code")

    def action_jump_to_todo(self) -> None:
        self.action_show_pane("code")
        if not self.code_pane.jump_to_next_todo(self.checklist.done_todo_numbers):
            self.notify("The file has no TODO comments.")

    def action_show_hint(self) -> None:
        if self.checklist.has_passed:
            self.notify("This challenge is solved. F7 shows the diff against the reference.")
            return
        if self.screen.has_class("-narrow"):
            self.action_show_pane("code")
        try:
            todo = self._services.progress.reveal_next_hint(self.challenge)[0].todo
            self.checklist.show_hints(todo, self._services.progress.read_progress())
        except (SetupError, OSError) as error:
            self.app.report_error(error, "Could not show a hint")

    @work(group="files")
    async def action_open_external_editor(self) -> None:
        from routelings.tui.shell.external_editor import run_external_editor

        if await self.code_pane.save_file():
            try:
                await run_external_editor(
                    self.app, self.code_pane.file.path, self.code_pane.editor.cursor_location[0] + 1
                )
            except SetupError as error:
                self.app.report_error(error)
            self._check_on_every_save()

    @work(group="files")
    async def action_show_diff(self) -> None:
        from routelings.tui.learn.diff import render_side_by_side_diff
        from routelings.tui.shell.dialogs import ScrollableDialog

        question = "This shows the whole solution. `Ctrl+G` reveals it one hint at a time."
        if self.checklist.has_passed or await self.app.ask_confirmation(
            "Show the reference's source?", question, "Show"
        ):
            diff = render_side_by_side_diff(
                redact(self.code_pane.editor.edited_text),
                self.challenge.reference,
                titles=(f"yours: start/{self.challenge.file}", f"reference: finish/{self.challenge.file}"),
            )
            self.app.push_screen(ScrollableDialog("Diff against the reference", diff).add_class("-full"))

    @work(group="files")
    async def action_reset_file(self) -> None:
        from routelings.tui.shell.dialogs import QuestionDialog

        question = (
            f"Reset replaces `start/{self.challenge.file}` with the starter. Your version, with unsaved changes, is "
            "backed up in `.routelings/backups`, and `F8` restores it."
        )
        answer = await self.app.push_screen_wait(
            QuestionDialog("Reset the challenge?", question, "Cancel", _RESET_LABEL, _RESTORE_LABEL)
        )
        if answer in (_RESET_LABEL, _RESTORE_LABEL) and self.code_pane.reset_file(undo=answer == _RESTORE_LABEL):
            self.notify("Restored the starter." if answer == _RESET_LABEL else "Restored the last backup.")
            if answer == _RESET_LABEL:
                try:
                    self.checklist.show_hints(None, self._services.progress.reset_challenge(self.challenge))
                except (SetupError, OSError) as error:
                    self.app.report_error(error, "Your progress was not saved")
            self._check_on_every_save()
