"""`routelings run`"""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text
from routelings.cli import options
from routelings.cli.check import check_and_print, record_progress, render_verdict
from routelings.cli.dispatch import EXIT_FAILURE, EXIT_OK, EXIT_USAGE
from routelings.cli.live import LiveArea
from routelings.cli.router_model import apply_router_model
from routelings.cli.run_display import RunDisplay
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.course.catalog import FIRST_CHALLENGE_ID, Challenge
from routelings.course.workspace import RouterTarget
from routelings.lab.decision_log.store import log_cases
from routelings.models.local.cache import find_quarantined_entries
from routelings.models.local.store import is_chat_model_ready
from routelings.models.settings import apply_cache_dir
from routelings.runner.events import ErrorReport, Span
from routelings.runner.jobs import REFERENCE_SIDE, USER_SIDE, DownloadModelsJob, JobFailedError, RunQueriesJob
from routelings.runner.record import CaseRecord, JobTranscript
from routelings.views.case import used_builtin_chat_model
from routelings.views.formatting import render_builtin_model_caveat, render_models_line, render_plain, render_problem
from routelings.views.parsed_prompt import render_parsed_prompt, render_undescribed_labels


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", help="a challenge, such as p2, or the path of a router file")
    parser.add_argument("-q", "--query", action="append", metavar="TEXT", help="instead of QUERIES; repeatable")
    options.add_finish_option(parser)
    parser.add_argument("--alone", action="store_true", help="don't run the reference beside your file")
    parser.add_argument("--explain", action="store_true", help="show how the matcher read the prompt")
    parser.add_argument("--strategy", help="for a router whose handle takes one")
    parser.add_argument("--profile", action="append", help="for a router whose handle takes profiles; repeatable")
    options.add_model_options(parser)
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    name = args.target or session.progress.read_progress().current_challenge_id or FIRST_CHALLENGE_ID
    target = session.workspace.resolve_target(name, finish=args.finish)
    apply_router_model(session, target)
    if args.query and not all(query.strip() for query in args.query):
        raise SetupError("A query is empty.", 'Give its text: -q "some text"')
    keywords = {"strategy": args.strategy, "profiles": args.profile}
    job = build_run_job(session, target, queries=args.query, alone=args.alone, keywords=keywords)
    return run_target(session, target, job, explain=args.explain)


def run_target(session: CommandSession, target: RouterTarget, job: RunQueriesJob, *, explain: bool = False) -> int:
    """Run `job`, print its cases and then the checklist, and return the exit status."""
    exercise = None if target.is_reference else target.challenge
    if not session.json:
        title = f"{target.challenge.id} · {target.challenge.title}" if target.challenge else target.path.name
        session.console.print(
            Rule(render_plain(title, "bold"), align="left", style="dim"), render_models_line(job.settings), "", sep="\n"
        )
    apply_cache_dir(job.root)
    preview = None
    if target.challenge and not is_chat_model_ready(job.settings.model):  # a user's router may not use the chat model
        preview = _preview_and_fetch_models(session, target.challenge, job, run_checks=not target.is_reference)

    start_time = time.time()
    transcript, job_problem = _run_and_display(session, job, preview=preview)
    for quarantined_path in find_quarantined_entries(start_time):
        session.print_notice(
            f"A cached response was corrupt and was regenerated. It is quarantined as {quarantined_path}."
        )
    records = transcript.get_records(USER_SIDE)
    if not records and not job_problem:
        raise SetupError(f"{target.path.name} has no QUERIES.", 'Add some to the file, or pass one: -q "some text"')
    if warning := log_cases(session.workspace.root, target.path, records, source="run"):
        session.print_notice(warning)
    problems = [record.problem for record in transcript.cases.values() if record.problem]
    if job_problem:
        problems.append(job_problem)
    if not session.json:
        _print_notes(session, transcript, explain=explain)
    verdict = None
    if exercise and not job_problem and all(problem.kind == "error" for problem in problems):
        verdict = check_and_print(session, exercise, printed_problems=problems)
    if session.json:
        session.print_json(
            {
                "file": str(target.path),
                "model": job.settings.model,
                "small_model": job.settings.small_model,
                "cases": [_encode_case(record) for record in records],
                "reference": [_encode_case(record) for record in transcript.get_records(REFERENCE_SIDE)],
                "error": problems[0].summary if problems else None,
                **(verdict.to_json() if verdict else {}),
            }
        )
    return EXIT_USAGE if any(problem.kind == "setup" for problem in problems) else EXIT_FAILURE if problems else EXIT_OK


def build_run_job(
    session: CommandSession,
    target: RouterTarget,
    *,
    queries: Sequence[str] | None = None,
    alone: bool = False,
    keywords: Mapping[str, Any] | None = None,
) -> RunQueriesJob:
    reference_challenge = None if target.is_reference or alone else target.challenge
    return RunQueriesJob(
        root=session.workspace.root,
        settings=session.settings,
        path=target.path,
        timeout_seconds=target.timeout_seconds,
        reference=session.workspace.get_reference_path(reference_challenge) if reference_challenge else None,
        queries=tuple(queries) if queries else None,
        keywords={name: value for name, value in (keywords or {}).items() if value},
    )


def _preview_and_fetch_models(
    session: CommandSession, challenge: Challenge, job: RunQueriesJob, *, run_checks: bool
) -> JobTranscript | None:
    """Print the routes, which need only the matcher, then download the chat model. Return the printed cases."""
    preview = None
    checklist: RenderableType = Group()
    if job.settings.has_free_routing and not session.json:
        if challenge.scored != "none":
            session.console.print(Text("First the routes alone; the answers need a download.\n", "dim"))
            _fetch_models(session, job, matcher_only=True)
            preview, job_problem = _run_and_display(session, job.to_preview(), is_preview=True)
            if job_problem:
                raise JobFailedError(job_problem)
        if run_checks:
            with LiveArea(session.console) as area:
                verdict = session.checker.check_challenge(challenge, on_event=area.on_event)
            record_progress(session, challenge, verdict)
            checklist = Group(render_verdict(session, challenge, verdict), "")
    try:
        _fetch_models(session, job, matcher_only=False, transient_view=checklist)
    except JobFailedError, KeyboardInterrupt:
        session.console.print(checklist)  # the run ends before its final checklist
        raise
    if preview:
        session.console.print(Rule(Text("The answers", "bold"), align="left", style="dim"))
    return preview


def _fetch_models(
    session: CommandSession, job: RunQueriesJob, *, matcher_only: bool, transient_view: RenderableType | None = None
) -> None:
    """A terminal shows `transient_view` above the progress bar until the download ends."""
    with LiveArea(session.console, lambda: transient_view or Group()) as area:
        session.worker.run_job(
            DownloadModelsJob(root=job.root, settings=job.settings, matcher_only=matcher_only), area.on_event
        )


def _run_and_display(
    session: CommandSession, job: RunQueriesJob, *, is_preview: bool = False, preview: JobTranscript | None = None
) -> tuple[JobTranscript, ErrorReport | None]:
    """Run `job` and print its cases, except the routes in `preview`. Return the transcript and the job's problem."""
    titles = {USER_SIDE: ""}
    if job.reference:
        format_path = session.workspace.format_path
        titles = {
            USER_SIDE: f"yours: {format_path(job.path)}",
            REFERENCE_SIDE: f"reference: finish/{job.reference.name}",
        }
    display = RunDisplay(session.console, titles, silent=session.json, routes_only=is_preview, preview=preview)
    try:
        with display.area:
            try:
                session.worker.run_job(job, display.on_event)
            finally:
                display.finish_query()
    except JobFailedError as failure:
        if not is_preview:
            session.console.print(render_problem(failure.problem))
        return display.transcript, failure.problem
    return display.transcript, None


def _print_notes(session: CommandSession, transcript: JobTranscript, *, explain: bool) -> None:
    routes = [route for record in transcript.get_records(USER_SIDE) for route in record.routes]
    for warning in render_undescribed_labels(route.classification for route in routes):
        session.console.print(warning, "", sep="\n")
    if explain:
        session.console.print(Rule(Text("How the matcher read your prompt", "bold"), align="left", style="dim"))
        readings = {repr(route.classification.explanation): route.classification for route in routes}
        for view in [*map(render_parsed_prompt, readings.values())] or [Text("No query was routed yet.", "dim")]:
            session.console.print(view, "", sep="\n")
    if used_builtin_chat_model(transcript.cases.values()):
        session.console.print(render_builtin_model_caveat(), "", sep="\n")


def _encode_case(record: CaseRecord) -> dict[str, Any]:
    routes = [
        {
            "labels": route.labels,
            "fallback": route.fallback,
            "reasoning": route.reasoning,
            "confidence": route.classification.confidence,
            "probabilities": route.classification.probabilities,
        }
        for route in record.routes
    ]
    return {
        "query": record.query,
        "routes": routes,
        "answer": record.text,
        "agents": record.agent_names,
        "spans": [_encode_span(span) for span in record.spans.values()],
        "seconds": record.seconds,
        "error": record.problem and record.problem.summary,
    }


def _encode_span(span: Span) -> dict[str, Any]:
    return {
        "id": f"{span.id:x}",
        "parent": span.parent_id and f"{span.parent_id:x}",
        "kind": span.kind,
        "name": span.name,
        "start": span.start,
        "end": span.end,
        "input_tokens": span.input_tokens,
        "output_tokens": span.output_tokens,
        "cost": span.cost,
        "cached": span.cached,
        "instructions": span.instructions,
        "prompt": span.prompt,
        "reply": span.reply,
        "error": span.error,
    }
