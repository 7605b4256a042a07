"""In p14 to p18, the TODOs can be solved in any order."""

import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter

from tests.support.routers import run_challenge_checks


@pytest.mark.parametrize("challenge_id", [f"p{number}" for number in range(14, 19)])
def test_each_todo_passes_while_the_others_are_unsolved(challenge_id, worker, workspace):
    challenge = find_challenge(challenge_id)
    for todo in challenge.todos:
        report = run_challenge_checks(worker, workspace, challenge, build_starter(challenge, [todo.number]))
        assert (report.problem, report.completed_todos) == (None, (todo.number,))
