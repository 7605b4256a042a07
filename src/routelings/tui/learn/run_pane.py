"""The pane that runs the learner's file and the reference, and shows both results."""

from functools import cached_property
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text
from routelings.course.catalog import Challenge
from routelings.course.workspace import CHALLENGE_TIMEOUT_SECONDS
from routelings.models.settings import apply_cache_dir
from routelings.runner.events import ErrorReport
from routelings.runner.jobs import REFERENCE_SIDE, USER_SIDE, DownloadModelsJob, JobFailedError, RunQueriesJob
from routelings.tui.shell.mode_screen import TypedAppMixin
from routelings.views.formatting import render_inline_code
from textual import work
from textual.containers import Vertical
from textual.message import Message
from textual.worker import Worker, get_current_worker

if TYPE_CHECKING:
    from routelings.tui.results.pane import ResultsPane
    from routelings.tui.shell.line_input import LineInput


def _get_column_titles(job: RunQueriesJob) -> dict[str, str]:
    return {USER_SIDE: "yours", REFERENCE_SIDE: "reference"} if job.reference else {USER_SIDE: ""}


class RunPane(TypedAppMixin, Vertical):
    DEFAULT_CSS = """
    RunPane {
        ResultsPane { height: 1fr; padding-left: 1; scrollbar-gutter: stable; }
        LineInput { background: $surface; }
    }
    """

    class Failed(Message):
        def __init__(self, problem: ErrorReport) -> None:
            super().__init__()
            self.problem = problem

    def __init__(self, challenge: Challenge) -> None:
        super().__init__(id="results", classes="pane")
        self._challenge = challenge
        self._run_worker: Worker[None] | None = None

    @cached_property
    def results(self) -> ResultsPane:
        """The results widget, created lazily to keep it out of the first frame."""
        from routelings.tui.results.pane import ResultsPane

        results = ResultsPane(render_inline_code("`Ctrl+R` runs your file and the reference.", "dim"))
        self.mount(results, self.query_input)
        return results

    @cached_property
    def query_input(self) -> LineInput:
        from routelings.tui.shell.line_input import LineInput

        return LineInput(placeholder=" ❯ Ctrl+K: type your own query, predict its route, and press Enter")

    def on_mount(self) -> None:
        self.app.call_after_first_frame(self, lambda: self.results)

    @property
    def has_active_run(self) -> bool:
        return self._run_worker is not None

    def start_run(self, query: str | None = None, *, with_reference: bool = False) -> None:
        """Run `query`, or the file's `QUERIES`. On a paid model, the reference runs only if `with_reference`."""
        services = self.app.services
        include_reference = with_reference or not services.settings.is_paid
        job = RunQueriesJob(
            root=services.workspace.root,
            settings=services.settings,
            path=services.workspace.get_start_path(self._challenge),
            timeout_seconds=CHALLENGE_TIMEOUT_SECONDS,
            reference=services.workspace.get_reference_path(self._challenge) if include_reference else None,
            queries=(query,) if query else None,
        )
        self.add_class("-has-run")
        self.results.begin_run(_get_column_titles(job))
        self._execute_job(job)

    def cancel_run(self) -> bool:
        if self._run_worker is None:
            return False
        self._run_worker.cancel()
        self._set_run_worker(None)
        self.results.finish_run(stopped=True)
        return True

    def _set_run_worker(self, worker: Worker[None] | None) -> None:
        self._run_worker = worker
        self.border_subtitle = (
            "running · esc stops" if worker else f"{self._format_agreement()}←→ select a step · enter opens it"
        )

    def _format_agreement(self) -> str:
        transcript = self.results.transcript
        pairs = list(zip(transcript.get_records(USER_SIDE), transcript.get_records(REFERENCE_SIDE), strict=False))
        if not pairs or not all(record.done for pair in pairs for record in pair):
            return ""
        match_count = sum(
            learner_record.all_labels == reference_record.all_labels for learner_record, reference_record in pairs
        )
        return (
            f"{match_count} of {len(pairs)} routes match · "
            if any(reference_record.routes for _, reference_record in pairs)
            else ""
        )

    @work(exclusive=True)
    async def _execute_job(self, job: RunQueriesJob) -> None:
        from routelings.lab.decision_log.store import log_cases
        from routelings.models.local.store import is_chat_model_ready

        self._set_run_worker(get_current_worker())
        problem = None
        try:
            apply_cache_dir(job.root)
            if not is_chat_model_ready(job.settings.model):
                await self._download_chat_model(job)
                self.results.begin_run(_get_column_titles(job))
            await self.app.run_job(job, self.results.apply_events)
        except JobFailedError as failure:
            problem = failure.problem
        self._set_run_worker(None)
        notes = [] if problem else self._render_notes(job)
        self.results.finish_run(*notes, problem=problem)
        records = self.results.transcript.get_records(USER_SIDE)
        if first_problem := problem or next((record.problem for record in records if record.problem), None):
            self.post_message(self.Failed(first_problem))
        completed_records = [record for record in records if not record.stopped]
        if warning := await self.app.run_task(
            lambda *_: log_cases(job.root, job.path, completed_records, source="run")
        ):
            self.notify(warning, severity="warning")

    async def _download_chat_model(self, job: RunQueriesJob) -> None:
        """Show the routes, which need only the matcher, and then download the chat model."""
        if job.settings.has_free_routing and self._challenge.scored != "none":
            await self.app.run_job(job.to_preview(), self.results.apply_events, interactive=True)
        self.results.finish_run()
        self.results.show_banner("Answers appear once the chat model is downloaded. You can continue editing.")
        await self.app.run_job(DownloadModelsJob(root=job.root, settings=job.settings))

    def _render_notes(self, job: RunQueriesJob) -> list[RenderableType]:
        from routelings.views.parsed_prompt import render_parsed_prompt, render_undescribed_labels

        records = self.results.transcript.get_records(USER_SIDE)
        notes: list[RenderableType] = [] if records else [render_inline_code("Your file has no `QUERIES`.", "yellow")]
        if not job.reference:
            notes.append(
                render_inline_code("The model may cost money, so the reference did not run. `F5` runs both.", "dim")
            )
        classifications = [
            route.classification for record in records for route in record.routes if route.classification.explanation
        ]
        notes += render_undescribed_labels(classifications)
        if job.queries and classifications:
            notes += [
                Text("\nHow the matcher parsed your prompt", "bold blue"),
                render_parsed_prompt(classifications[-1]),
            ]
        return notes
