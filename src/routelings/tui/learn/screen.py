"""The Learn screen: the welcome page, or the workbench of one challenge."""

from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from routelings.core.errors import SetupError
from routelings.core.workspace import is_workspace
from routelings.course.catalog import Challenge, find_challenge
from routelings.tui.shell.mode_screen import ModeScreen, create_priority_binding
from routelings.tui.shell.modes import LEARN
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_inline_code
from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widget import Widget

if TYPE_CHECKING:
    from routelings.tui.learn.workbench import ChallengeWorkbench


class LearnScreen(ModeScreen):
    MODE = LEARN
    HELP_TEXT = (
        "Read the lesson, fill in the TODOs and save: each save updates the checklist. You can also edit the file "
        "in any other editor. In the lesson, `a`, `b` or `c` answers the quiz."
    )
    WIDE_ONLY_KEYS = "ctrl+k", "ctrl+e"
    VERY_WIDE_ONLY_KEYS = "f6", "f7", "f8"
    AUTO_FOCUS = "WelcomePage"
    BINDINGS: ClassVar[list[BindingType]] = [
        create_priority_binding("ctrl+o", "select_challenge", "Course", "List the challenges and open one", show=True),
        create_priority_binding("ctrl+n", "open_next_challenge", "Next", "Open the next unsolved challenge", show=True),
    ]

    def __init__(self, challenge: Challenge | None = None) -> None:
        super().__init__()
        self._initial_challenge = challenge
        self.workbench: ChallengeWorkbench | None = None

    def compose_body(self) -> ComposeResult:
        if not is_workspace(self.services.workspace.root):
            note = RichView(
                render_inline_code("\n  This directory is not a workspace. `routelings init DIR` creates one.")
            )
            note.styles.height = "1fr"
            yield note
        elif challenge := self._initial_challenge or self._find_last_visited_challenge():
            yield self._create_workbench(challenge)
        else:
            from routelings.tui.learn.welcome import WelcomePage

            yield WelcomePage(id="main")

    def _find_last_visited_challenge(self) -> Challenge | None:
        challenge_id = self.services.progress.read_progress().current_challenge_id
        with suppress(SetupError):  # the stored id is not in this version's catalog
            return find_challenge(challenge_id) if challenge_id else None
        return None

    def _create_workbench(self, challenge: Challenge) -> Widget:
        from routelings.tui.learn.workbench import ChallengeWorkbench

        self.workbench = ChallengeWorkbench(challenge)
        self.call_later(self.set_heading, f"{challenge.id} · {challenge.title}")
        self.app.call_after_first_frame(self, lambda: self._record_visit(challenge))
        return self.workbench

    @work(group="visit")
    async def _record_visit(self, challenge: Challenge) -> None:
        with suppress(OSError, SetupError):  # the next check reports the same error
            await self.app.run_task(lambda *_: self.services.progress.set_current_challenge(challenge))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open_next_challenge":
            return self.workbench is not None and self.workbench.checklist.has_passed
        return action != "select_challenge" or is_workspace(self.services.workspace.root)

    def cancel_running_job(self) -> bool:
        return self.workbench is not None and self.workbench.cancel_running_job()

    def save_drafts(self) -> bool:
        return self.workbench is None or self.workbench.code_pane.save_draft()

    def get_draft_notice(self) -> str:
        if self.workbench is None or not self.workbench.code_pane.has_unsaved_changes:
            return ""
        path = self.services.workspace.format_path(self.workbench.code_pane.file.path)
        return (
            f"Your unsaved changes to {path} were kept as a draft. "
            f"Open {self.workbench.challenge.id} in the app to restore them."
        )

    def action_show_pane(self, pane: str) -> None:
        if self.workbench:
            self.workbench.action_show_pane(pane)

    async def action_open_challenge(self, challenge_id: str) -> None:
        await self._open_challenge(find_challenge(challenge_id))

    async def action_open_next_challenge(self) -> None:
        if self.workbench and (
            next_challenge := self.services.progress.read_progress().find_next_challenge(after=self.workbench.challenge)
        ):
            await self._open_challenge(next_challenge)
        else:
            self.notify("Every challenge is solved. F3 opens the playground.")

    def action_select_challenge(self) -> None:
        from routelings.tui.learn.challenge_picker import ChallengePicker

        current = self.workbench.challenge if self.workbench else None
        self.app.push_screen(ChallengePicker(self.services.progress.read_progress(), current), self._open_challenge)

    async def _open_challenge(self, challenge: Challenge | None) -> None:
        if challenge is None or (self.workbench and self.workbench.challenge == challenge):
            return
        if not self.save_drafts():
            self.notify(
                "Could not write a draft of your unsaved changes, so this challenge stays open.", severity="error"
            )
            return
        if draft_notice := self.get_draft_notice():
            self.notify(draft_notice)
        with self.app.batch_update():
            await (self.workbench or self.query_one("#main")).remove()
            await self.mount(self._create_workbench(challenge), after="#top-bar")
