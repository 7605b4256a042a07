"""The Play screen: its actions, and the coordination of its panes with its session."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from routelings.core.errors import SetupError
from routelings.course.catalog import find_default_challenge
from routelings.course.workspace import RouterTarget
from routelings.lab.playground.playground import Playground
from routelings.lab.playground.tickets import group_sample_tickets
from routelings.models.settings import Settings
from routelings.tui.play.bindings import PLAY_BINDINGS
from routelings.tui.play.layout import PlayLayout
from routelings.tui.play.messages import TurnUpdated
from routelings.tui.play.options_bar import OptionsBar, format_side_name
from routelings.tui.play.route_pane import RoutePane
from routelings.tui.play.session import PlaySession
from routelings.tui.play.ticket_editor import TicketEditor
from routelings.tui.play.ticket_lists import SampleList, TurnList
from routelings.tui.shell.mode_screen import ModeScreen
from routelings.tui.shell.modes import PLAY
from textual import on, work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.widgets import OptionList, TextArea

if TYPE_CHECKING:
    from routelings.tui.play.answer_pane import AnswerPane
    from routelings.tui.play.explanation_pane import ExplanationPane
    from routelings.tui.play.prompt_pane import PromptPane

_POLL_INTERVAL_SECONDS = 0.3
_CANCELLABLE_GROUP = "cancellable"  # the workers that Esc and Ctrl+C cancel


class PlayScreen(ModeScreen):
    MODE = PLAY
    HELP_TEXT = (
        "Type a ticket or pick one. With the matcher, its route shows as you type; `Enter` sends it to be answered. "
        "Edit the prompt (`F7`) to see which earlier tickets change route: the edit is saved separately, and the "
        "router file is unchanged."
    )
    AUTO_FOCUS = "#ticket"
    BINDINGS: ClassVar[list[BindingType]] = PLAY_BINDINGS

    def __init__(self, playground: Playground | None = None) -> None:
        super().__init__()
        workspace = self.services.workspace
        playground = playground or Playground(
            workspace, workspace.get_challenge_target(find_default_challenge("play"), finish=True)
        )
        self.session = PlaySession(self, playground, self._update_panes)
        self.panes = PlayLayout()
        self.ticket_editor = TicketEditor()
        self.options_bar = OptionsBar(self.session)
        self.route_pane = RoutePane()
        self.sample_list = SampleList()
        self.turn_list = TurnList()
        self._has_all_panes = False

    @cached_property
    def answer_pane(self) -> AnswerPane:
        from routelings.tui.play.answer_pane import AnswerPane

        return AnswerPane()

    @cached_property
    def prompt_pane(self) -> PromptPane:
        from routelings.tui.play.prompt_pane import PromptPane

        return PromptPane(self.session.playground)

    @cached_property
    def explanation_pane(self) -> ExplanationPane:
        from routelings.tui.play.explanation_pane import ExplanationPane

        return ExplanationPane()

    def compose_body(self) -> ComposeResult:
        with self.panes:
            yield Vertical(self.ticket_editor, self.route_pane, id="middle")
            yield Vertical(id="prompt-column")
            yield Vertical(self.sample_list, self.turn_list, id="lists")

    def on_mount(self) -> None:
        self.sample_list.show_samples(group_sample_tickets((), ()), show_tags=True)
        self.app.call_after_first_frame(self, self._mount_remaining_panes)

    async def _mount_remaining_panes(self) -> None:
        """The first frame has only the panes that accept a ticket."""
        middle = self.query_one("#middle")
        with self.app.batch_update():
            await asyncio.gather(
                middle.mount(self.options_bar, after=self.ticket_editor),
                middle.mount(self.answer_pane),
                self.query_one("#prompt-column").mount(self.prompt_pane, self.explanation_pane),
            )
            self.panes.update_titles()
            self._has_all_panes = True
            self._load_router()
        self.refresh_bindings()
        self.set_interval(_POLL_INTERVAL_SECONDS, self._poll_router)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._has_all_panes

    def open_target(self, target: RouterTarget, *, with_reference: bool = False) -> None:
        self.session.select_target(target, with_reference=with_reference)
        if self._has_all_panes:
            self._load_router()
            self.action_focus_pane("ticket")

    def _load_router(self) -> None:
        self.cancel_running_job()
        self.session.load_router()
        self.refresh_model_label()
        self.answer_pane.clear_results()
        self._update_panes()

    def _poll_router(self) -> None:
        self.session.previewer.cancel_obsolete_job()
        if self.is_current:
            self.session.reload_changed_files()

    def get_model_settings(self) -> Settings:
        return self.session.settings

    def handle_model_change(self) -> None:
        if self.services.settings.is_paid and self.session.disable_references():
            self.notify("This model may cost money, so the reference no longer runs. Ctrl+O enables it again.")
        self.session.refresh_models()
        self.refresh_model_label()
        self.options_bar.update_labels()

    def cancel_running_job(self) -> bool:
        if has_timed_out := self.session.previewer.has_timed_out:
            self.session.previewer.cancel_job()
        cancelled_workers = self.workers.cancel_group(self, _CANCELLABLE_GROUP)
        was_answering = self.answer_pane.stop_run()
        return has_timed_out or was_answering or bool(cancelled_workers)

    def save_drafts(self) -> bool:
        self.answer_pane.stop_run(is_quitting=True)
        return self.prompt_pane.save_edits()

    def _update_panes(self, reloaded: bool = False) -> None:
        if not (self._has_all_panes and self.app.is_running):  # a job can end while the app unmounts its widgets
            return
        session = self.session
        playground = session.playground
        challenge = playground.target.challenge
        heading = (
            f"{challenge.id} · {challenge.title} · {format_side_name(playground)}" if challenge else playground.name
        )
        if heading != self.title:
            self.title = heading
            self.set_heading(heading)
        self.options_bar.update_labels()
        self.sample_list.show_samples(
            group_sample_tickets(playground.info.queries, playground.routes), show_tags=not session.is_quiz_mode
        )
        self.turn_list.show_turns(playground)
        self.prompt_pane.show_prompt(playground, reloaded=reloaded)
        self.route_pane.show_session(session)
        if reloaded:
            self.refresh_model_label()
            session.announce_restored_edits()
        if session.previewer.is_loaded:
            self.explanation_pane.show_explanation(
                playground, self.route_pane.classification, self.route_pane.probabilities
            )

    def on_resize(self) -> None:
        self.route_pane.show_session(self.session)

    @on(TextArea.Changed, "#ticket")
    def _sync_ticket(self) -> None:
        session = self.session
        if session.set_ticket(self.ticket_editor.ticket) and (not session.ticket or session.is_quiz_mode):
            self.route_pane.show_session(session)

    def _replace_ticket(self, text: str) -> None:
        self.ticket_editor.replace_text(text)
        self._sync_ticket()

    def on_prompt_pane_edited(self) -> None:
        self.session.invalidate_routes()
        self.options_bar.update_labels()

    @on(OptionList.OptionHighlighted, "#tickets")
    def _preview_highlighted_sample(self) -> None:
        """Text that the user has typed and not sent is not replaced."""
        sample_texts = (sample.text.strip() for sample in self.sample_list.samples)
        sent_texts = (turn.query.text for turn in self.session.playground.turns)
        if self.sample_list.highlighted_sample and self.session.ticket in {"", *sample_texts, *sent_texts}:
            self._replace_ticket(self.sample_list.highlighted_sample.text)

    @on(OptionList.OptionSelected, "#tickets")
    def _send_selected_sample(self) -> None:
        if self.sample_list.highlighted_sample:
            self._replace_ticket(self.sample_list.highlighted_sample.text)
            self.action_send_ticket()

    @on(OptionList.OptionSelected, "#earlier")
    def _replay_selected_turn(self) -> None:
        if turn := self.turn_list.highlighted_turn:
            self._replace_ticket(turn.query.text)
            self.session.submitted_turn = None if turn.has_route_changed else turn
            self.session.guessed_ticket = turn.query.text
            self.answer_pane.replay_turn(turn)
            self.route_pane.show_session(self.session)
            if turn.sides:
                self.panes.activate_pane("answer")
            self.action_focus_pane("ticket")

    def on_turn_updated(self, event: TurnUpdated) -> None:
        turn = event.turn
        if (
            event.has_ended
            and turn.is_cancelled
            and turn.initial_labels is None
            and turn in self.session.playground.turns
        ):
            self.session.previewer.reroute_turns([turn])
        if event.has_ended and turn.has_failed and self.session.ticket == turn.query.text:
            # Clear the selection, or the next key would replace the ticket.
            self.ticket_editor.move_cursor(self.ticket_editor.document.end)
        self._update_panes()

    def action_send_ticket(self) -> None:
        self._sync_ticket()
        session = self.session
        if not session.ticket:
            self.action_focus_pane("tickets")
        elif session.submitted_turn and self.answer_pane.is_answering(session.submitted_turn):
            pass  # a double click or key repeat
        elif session.is_quiz_mode and session.playground.routes:
            self._ask_guess_and_send(session.ticket)
        else:
            self._send_ticket(session.ticket)

    def _send_ticket(self, text: str, guess: str | None = None) -> None:
        self.cancel_running_job()
        if self.session.is_model_pending:
            self._send_ticket_after_reload(text, guess)
            return
        turn = self.answer_pane.send_ticket(self.session.playground, text, self.session.settings)
        turn.guess = guess
        self.session.submitted_turn = turn
        self.session.guessed_ticket = text
        self.ticket_editor.select_all()
        self.panes.activate_pane("answer")
        if not self.sample_list.has_focus or self.has_class("-narrow"):
            self.action_focus_pane("ticket")
        self._update_panes()

    @work(group=_CANCELLABLE_GROUP)
    async def _send_ticket_after_reload(self, text: str, guess: str | None) -> None:
        await self.session.previewer.reload_finished.wait()
        self._send_ticket(text, guess)

    @work
    async def _ask_guess_and_send(self, text: str) -> None:
        from routelings.tui.play.selection_dialogs import ask_route_guess

        if guess := await ask_route_guess(self.app, self.session.playground, text):
            self._send_ticket(text, guess)

    def action_focus_pane(self, name: str) -> None:
        self.panes.focus_pane(name)
        if name == "tickets" and not self.session.ticket:
            self.sample_list.ensure_highlight()
            self._preview_highlighted_sample()

    def action_focus_next_pane(self) -> None:
        self.action_focus_pane(self.panes.get_next_pane())

    def action_stop_or_focus_ticket(self) -> None:
        if not self.cancel_running_job():
            self.action_focus_pane("ticket")

    def action_toggle_quiz_mode(self) -> None:
        self.session.is_quiz_mode = not self.session.is_quiz_mode
        self._update_panes()

    def action_route_all_samples(self) -> None:
        turns = self.session.playground.add_unsent_turns([sample.text.strip() for sample in self.sample_list.samples])
        self.session.previewer.reroute_turns(turns)
        self._update_panes()
        self.action_focus_pane("earlier")

    @work
    async def action_select_router(self) -> None:
        from routelings.tui.play.selection_dialogs import select_router

        try:
            choice = await select_router(self.app, self.services.workspace, self.session.playground.target)
        except (SetupError, OSError) as error:
            self.app.report_error(error)
            return
        if choice:
            target, with_reference = choice
            self.open_target(target, with_reference=with_reference)

    @work
    async def action_save_misroute(self) -> None:
        from routelings.tui.play.turn_actions import ask_and_save_misroute

        selected_turn = self.turn_list.highlighted_turn if self.turn_list.has_focus else None
        text = selected_turn.query.text if selected_turn else self.session.ticket
        if not text:
            self.notify("Type or pick the ticket first.")
        elif turn := await ask_and_save_misroute(self.app, self.session.playground, text):
            if turn.initial_labels is None:
                self.session.previewer.reroute_turns([turn])
            self._update_panes()

    @work(group=_CANCELLABLE_GROUP, exclusive=True)
    async def action_reroute_turns(self) -> None:
        from routelings.tui.play.turn_actions import reroute_stale_turns

        await reroute_stale_turns(self.app, self.session, self._update_panes)
