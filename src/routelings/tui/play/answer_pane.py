"""The pane that runs a ticket, streams its answer and trace, and logs the decision."""

from collections.abc import Sequence

from routelings.core.text import escape_control_characters
from routelings.lab.playground.jobs import PlaygroundJob
from routelings.lab.playground.playground import Playground, PlaygroundTurn
from routelings.models.settings import Settings
from routelings.runner.events import CaseEnded, ErrorReport, JobEvent, RouteSelected
from routelings.runner.jobs import REFERENCE_SIDE, USER_SIDE, JobFailedError
from routelings.tui.play.messages import TurnUpdated
from routelings.tui.results.pane import ResultsPane
from routelings.tui.shell.mode_screen import TypedAppMixin
from routelings.views.formatting import render_plain
from routelings.views.play import format_ticket_summary
from textual import work
from textual.content import Content

_WORKER_GROUP = "answer"


class AnswerPane(TypedAppMixin, ResultsPane):
    def __init__(self) -> None:
        super().__init__(
            render_plain("A ticket's answer streams here, above its trace.", "dim"), id="answer", classes="pane"
        )
        self._active_run: tuple[PlaygroundTurn, PlaygroundJob] | None = None

    @property
    def has_active_run(self) -> bool:
        return self._active_run is not None

    def is_answering(self, turn: PlaygroundTurn) -> bool:
        return self._active_run is not None and self._active_run[0] is turn

    def send_ticket(self, playground: Playground, text: str, settings: Settings) -> PlaygroundTurn:
        self.stop_run()
        turn, jobs = playground.start_turn(text, settings)
        self._start_display(turn)
        self.border_subtitle = "running · [@click=screen.stop_or_focus_ticket]esc stops[/]"
        self._active_run = turn, jobs[0]  # set first: the worker starts eagerly
        self._run_jobs(playground, turn, jobs)
        return turn

    def replay_turn(self, turn: PlaygroundTurn) -> None:
        if turn.sides and not self.has_active_run:
            self._start_display(turn)
            self.apply_events(turn.events)
            self._finish_display(turn)

    def clear_results(self) -> None:
        super().clear_results()
        self.border_subtitle = ""

    def stop_run(self, *, is_quitting: bool = False) -> bool:
        """Return whether a run was active. With `is_quitting`, its decision is logged synchronously."""
        if self._active_run is None:
            return False
        self.workers.cancel_group(self, _WORKER_GROUP)
        self._end_run(stopped=True, is_quitting=is_quitting)
        return True

    def _start_display(self, turn: PlaygroundTurn) -> None:
        has_reference = len(turn.sides) > 1
        self.set_class(not has_reference, "-single-side")
        self.begin_run({USER_SIDE: "yours", REFERENCE_SIDE: "reference"} if has_reference else {USER_SIDE: ""})

    @work(group=_WORKER_GROUP)
    async def _run_jobs(self, playground: Playground, turn: PlaygroundTurn, jobs: Sequence[PlaygroundJob]) -> None:
        def handle_events(events: list[JobEvent]) -> None:
            playground.apply_events(turn, events)
            self.apply_events(events)
            if any(isinstance(event, RouteSelected | CaseEnded) for event in events):
                self.post_message(TurnUpdated(turn, has_ended=False))

        problem = None
        try:
            for job in jobs:
                result = await self.app.run_job(job, handle_events)
                if job.side == USER_SIDE:
                    playground.info = result.info
                    playground.merge_query_result(result.query_results[0])
        except JobFailedError as failure:
            problem = failure.problem
        self._end_run(problem=problem)

    def _end_run(self, *, problem: ErrorReport | None = None, stopped: bool = False, is_quitting: bool = False) -> None:
        from routelings.lab.decision_log.store import log_cases

        assert self._active_run
        turn, job = self._active_run
        self._active_run = None
        turn.mark_finished(problem, is_cancelled=stopped)
        self._finish_display(turn)
        self.post_message(TurnUpdated(turn, has_ended=True))
        source = "play, edited prompt" if turn.has_edited_prompt else "play"

        def log_decision(*_: object) -> None:
            if warning := log_cases(job.root, job.path, [turn.get_record()], source=source):
                self.notify(warning, severity="warning")

        if is_quitting:
            log_decision()
        else:
            self.app.run_worker(self.app.run_task(log_decision))

    def _finish_display(self, turn: PlaygroundTurn) -> None:
        self.finish_run(problem=turn.problem, stopped=turn.is_cancelled)
        self.border_subtitle = Content(escape_control_characters(f"“{format_ticket_summary(turn.query.text, 44)}”"))
        if not turn.has_failed and not turn.is_cancelled:
            self._auto_scroll = False  # show the answer's first line instead of the end of the trace
            self.call_after_refresh(self.scroll_home, animate=False)
