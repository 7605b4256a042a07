"""Helpers that run and check router files in the worker."""

from routelings.course.check_report import RunChecksJob
from routelings.models.settings import Settings
from routelings.runner.jobs import USER_SIDE, RunQueriesJob
from routelings.runner.record import JobTranscript


def apply_replacements(source, replacements):
    for old, new in replacements:
        assert source.count(old) == 1, f"{old!r} occurs {source.count(old)} times, expected once"
        source = source.replace(old, new)
    return source


def run_challenge_checks(worker, workspace, challenge, source, **options):
    path = workspace.get_start_path(challenge)
    path.write_text(source, encoding="utf-8")
    options = {"settings": Settings(), **options}
    return worker.run_job(RunChecksJob(root=workspace.root, challenge=challenge, path=path, **options))


def run_router(worker, workspace, path, *queries, preview=False, **options):
    """Return one record per query. With `preview=True`, stop before answers and use a temporary directory."""
    transcript = JobTranscript()
    options = {"settings": Settings(), **options}
    job = RunQueriesJob(root=workspace.root, path=path, queries=queries or None, **options)
    worker.run_job(job.to_preview() if preview else job, transcript.apply_event)
    return transcript.get_records(USER_SIDE)
