import re

import pytest
from routelings.course.catalog import find_challenge
from routelings.runner.jobs import JobFailedError

from tests.support.routers import apply_replacements, run_challenge_checks, run_router

P2 = find_challenge("p2")


def build_source_with_prompt(prompt):
    return apply_replacements(
        P2.reference, [(P2.todos[0].replacements[0].reference, f"    instructions={prompt!r},\n")]
    )


def test_lesson_query_is_misrouted_by_the_draft_and_fixed_by_the_revision(worker, workspace):
    draft, revised_line = (
        re.sub(r"(?m)^ +", "", block) for block in re.findall(r"(?s)   ```text\n(.*?)   ```", P2.lesson)
    )
    revised = revised_line + draft.partition("\n")[2]
    query = re.search(r'Q="(.*?)"', P2.lesson)[1]

    def route_query(prompt):
        return run_router(
            worker,
            workspace,
            workspace.get_start_path(P2),
            query,
            source=build_source_with_prompt(prompt),
            preview=True,
        )[0].labels

    assert route_query(draft) in [("general",), ("booking",)]
    assert route_query(revised) == ("weather",)
    assert run_challenge_checks(worker, workspace, P2, build_source_with_prompt(revised)).passed


@pytest.mark.parametrize("prompt", ["", "Sort the query.", "Classify the query as weather, booking or general."])
def test_a_poor_prompt_fails_only_its_own_todo(worker, workspace, prompt):
    verdict = run_challenge_checks(worker, workspace, P2, build_source_with_prompt(prompt))
    assert verdict.completed_todos == (2, 3, 4)
    assert verdict.checks[0].actual
    assert verdict.checks[0].expected


def test_a_file_saved_on_windows_passes(worker, workspace):
    assert run_challenge_checks(worker, workspace, P2, "\ufeff" + P2.reference.replace("\n", "\r\n")).passed


def test_checks_do_not_write_to_the_workspace_directory(worker, workspace, monkeypatch):
    monkeypatch.chdir(workspace.root)
    assert run_challenge_checks(worker, workspace, P2, P2.reference + "\nopen('side_effect', 'w').close()").passed
    assert not (workspace.root / "side_effect").exists()


def test_infinite_loop_times_out(worker, workspace):
    source = apply_replacements(P2.reference, [("    return answer.output", "    while True: pass")])
    with pytest.raises(JobFailedError) as failure:
        run_challenge_checks(worker, workspace, P2, source, timeout_seconds=2)
    assert failure.value.problem.source == "while True: pass"
