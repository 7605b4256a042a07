"""Explain in Learn: route the editor's text without answering, and show how the matcher parsed its prompts."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text
from routelings.course.workspace import CHALLENGE_TIMEOUT_SECONDS
from routelings.models.settings import Settings
from routelings.runner.events import JobEvent
from routelings.runner.jobs import USER_SIDE, JobFailedError, RunQueriesJob
from routelings.runner.record import CaseRecord, JobTranscript
from routelings.tui.learn.code_pane import CodePane
from routelings.tui.shell.base_app import BaseApp
from routelings.views.case import render_route
from routelings.views.formatting import render_plain, render_problem
from routelings.views.parsed_prompt import render_parsed_prompt

_MAX_QUERY_COUNT = 10


async def build_explanation(app: BaseApp, code_pane: CodePane, query: str | None) -> list[RenderableType]:
    """Explain the route of `query`, or those of the file's `QUERIES`. Never calls a provider."""
    has_free_routing = app.services.settings.has_free_routing
    job = RunQueriesJob(
        root=app.services.workspace.root,
        settings=app.services.settings if has_free_routing else Settings(),
        path=code_pane.file.path,
        source=code_pane.editor.edited_text,
        timeout_seconds=CHALLENGE_TIMEOUT_SECONDS,
        queries=(query,) if query else None,
    )
    transcript = JobTranscript()

    def apply_events(events: list[JobEvent]) -> None:
        for event in events:
            transcript.apply_event(event)

    try:
        await app.run_job(job.to_preview(), apply_events, interactive=True)
    except JobFailedError as failure:
        return [render_problem(failure.problem)]
    notes = [] if has_free_routing else [Text("These routes are the matcher's, not the selected model's.\n", "yellow")]
    return [*notes, *_render_records(transcript.get_records(USER_SIDE)[:_MAX_QUERY_COUNT])]


def _render_records(records: Sequence[CaseRecord]) -> Iterator[RenderableType]:
    for record in records:
        yield render_plain(f"❯ {record.query}", "bold")
        yield from map(render_route, record.routes)
        if record.problem:
            yield render_problem(record.problem)
    classifications = {
        repr(route.classification.explanation): route.classification
        for record in records
        for route in record.routes
        if route.classification.explanation
    }
    for classification in classifications.values():
        yield Text("\nHow the matcher parsed your prompt", "bold blue")
        yield render_parsed_prompt(classification)
    if not classifications:
        yield Text("\nThere is no prompt to explain: the file printed no [route] line after a matcher's decision.")
