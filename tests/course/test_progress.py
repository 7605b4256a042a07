import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from routelings.core.errors import SetupError
from routelings.course.catalog import find_challenge, load_challenges
from routelings.course.check_report import CheckReport, CheckResult
from routelings.course.progress import ProgressStore
from routelings.runner.events import ErrorReport

P2 = find_challenge("p2")
FORMAT_1 = """{"format": 1, "current": "p2", "standings":
{"p2": {"done": [1, 2], "passed": false, "hints_shown": {"3": 2}, "live_passes": ["abc"]}}}"""


def build_report(*completed_todos):
    checks = tuple(CheckResult(id="c", name="c", todo=todo, passed=todo in completed_todos) for todo in (1, 2, 3, 4))
    return CheckReport(challenge="p2", checks=checks)


@pytest.fixture
def progress(workspace):
    return ProgressStore(workspace, pytest.fail)


def test_format_1_loads_all_fields(workspace, progress):
    workspace.prepare_state_path("progress.json").write_text(FORMAT_1)
    state = progress.read_progress().get_challenge_progress(P2)
    assert (state.completed_todos, state.hints_shown, state.live_passes) == ((1, 2), {3: 2}, ("abc",))


def test_load_error_keeps_completed_todos_and_clears_passed(progress):
    progress.save_report(P2, build_report(1, 2, 3, 4))
    progress.save_report(P2, CheckReport(challenge="p2", problem=ErrorReport(message="SyntaxError")))
    state = progress.read_progress().get_challenge_progress(P2)
    assert (state.completed_todos, state.passed) == ((1, 2, 3, 4), False)


def test_hints_are_revealed_in_stages_for_first_incomplete_todo(progress):
    progress.save_report(P2, build_report(1))
    shown = [progress.reveal_next_hint(P2)[-1] for _ in range(4)]
    assert [(hint.todo.number, hint.stage) for hint in shown] == [
        (2, "nudge"),
        (2, "api"),
        (2, "solution"),
        (3, "nudge"),
    ]


@pytest.mark.parametrize("content", ["", '{"format": 1, "curr', "[]", '{"format": 1, "standings": {"p2": 3}}', "\0\0"])
def test_damaged_file_is_quarantined(workspace, content):
    path = workspace.prepare_state_path("progress.json")
    path.write_text(content)
    notices = []
    assert ProgressStore(workspace, notices.append).save_report(P2, build_report(1)).get_challenge_progress(
        P2
    ).completed_todos == (1,)
    assert [quarantined.read_text() for quarantined in path.parent.glob("progress.json.damaged-*")] == [content]
    assert len(notices) == 1


def test_newer_format_is_not_modified(workspace, progress):
    path = workspace.prepare_state_path("progress.json")
    path.write_text('{"format": 2}')
    with pytest.raises(SetupError, match="newer"):
        progress.save_report(P2, build_report(1))
    assert json.loads(path.read_text()) == {"format": 2}


def test_full_disk_preserves_progress_and_still_returns_hint(workspace, progress, monkeypatch):
    progress.save_report(P2, build_report(1))

    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"progress\.json"):
        progress.save_report(P2, build_report(1, 2))
    assert progress.read_progress().get_challenge_progress(P2).completed_todos == (1,)
    notices = []
    assert ProgressStore(workspace, notices.append).reveal_next_hint(P2)[-1].todo.number == 2
    assert "not saved" in notices[0]


@pytest.mark.slow
def test_concurrent_stores_lose_no_updates(workspace, progress):
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda challenge: ProgressStore(workspace, pytest.fail).reveal_next_hint(challenge), load_challenges()
            )
        )
    assert [
        progress.read_progress().get_challenge_progress(challenge).hints_shown for challenge in load_challenges()
    ] == [{1: 1}] * len(load_challenges())
