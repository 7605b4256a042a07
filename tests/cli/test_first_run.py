"""The output of `run` before the chat model is downloaded, and the height of the checklist."""

import io
from argparse import ArgumentParser

import pytest
from rich.console import Console
from routelings.cli import run
from routelings.cli.check import render_verdict
from routelings.cli.session import CommandSession
from routelings.course.catalog import find_challenge
from routelings.runner.events import ErrorReport
from routelings.runner.jobs import DownloadModelsJob, JobFailedError


@pytest.fixture
def session(workspace, worker, monkeypatch):
    monkeypatch.setattr(run, "is_chat_model_ready", lambda spec: False)
    session = CommandSession(None, json=False)
    session.workspace = workspace
    session.worker = worker
    session.console = Console(file=io.StringIO(), width=80)
    parser = ArgumentParser()
    run.add_arguments(parser)
    session.args = parser.parse_args(["p2"])
    return session


def intercept_chat_download(session, monkeypatch, on_download):
    run_job = session.worker.run_job

    def run_intercepted_job(job, *arguments):
        if isinstance(job, DownloadModelsJob) and not job.matcher_only:
            on_download()
        return run_job(job, *arguments)

    monkeypatch.setattr(session.worker, "run_job", run_intercepted_job)


@pytest.mark.parametrize("width", [80, 120])
def test_routes_precede_the_download_and_nothing_is_repeated(session, monkeypatch, width):
    session.console.width = width
    intercept_chat_download(session, monkeypatch, lambda: session.console.print("DOWNLOAD"))
    assert run.main(session.args, session) == 0
    before_download, after_download = session.console.file.getvalue().split("DOWNLOAD")
    for text in ("  closest to", "no route line", "The routes differ"):
        assert (before_download.count(text), after_download.count(text)) == (3, 0)
    assert (before_download.count("p2 checklist"), after_download.count("p2 checklist")) == (0, 1)
    assert "weather_expert" in after_download
    assert "Next: TODO 1" in "\n".join(after_download.splitlines()[-2:])


def test_routes_are_printed_if_the_file_changed_during_the_download(session, monkeypatch):
    p2 = find_challenge("p2")
    path = session.workspace.get_start_path(p2)
    intercept_chat_download(session, monkeypatch, lambda: path.write_text(p2.reference, encoding="utf-8"))
    run.main(session.args, session)
    answers = session.console.file.getvalue().partition("The answers")[2]
    assert answers.count("[route] weather") == 1
    assert "p2 is solved" in answers


def test_checklist_is_printed_if_the_download_fails(session, monkeypatch):
    def raise_download_error():
        raise JobFailedError(ErrorReport(message="Can't download.", kind="setup"))

    intercept_chat_download(session, monkeypatch, raise_download_error)
    with pytest.raises(JobFailedError):
        run.main(session.args, session)
    assert session.console.file.getvalue().count("p2 checklist") == 1


@pytest.mark.parametrize(("height", "is_compact"), [(24, False), (16, True)])
def test_checklist_fits_the_terminal(session, height, is_compact):
    p2 = find_challenge("p2")
    session.console = Console(file=io.StringIO(), width=80, height=height, force_terminal=True, color_system=None)
    session.console.print(render_verdict(session, p2, session.checker.check_challenge(p2)))
    output = session.console.file.getvalue()
    assert len(output.splitlines()) < height
    assert all(text in output for text in ("The instructions are blank", "TODO 4", "Next: TODO 1"))
    assert ("Book me a flight" not in output) == is_compact
