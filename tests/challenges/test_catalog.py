"""Invariants of every challenge. Its incorrect and correct solutions are in solutions/pN.toml."""

import ast
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest
from routelings.course.catalog import load_challenges
from routelings.course.starters import build_hints, build_starter, find_todo_lines
from routelings.models.settings import load_settings

from tests.support.markdown import extract_fenced_blocks
from tests.support.provider_mock import ProviderMock
from tests.support.routers import apply_replacements, run_challenge_checks, run_router

CHALLENGES = load_challenges()
parametrize_challenges = pytest.mark.parametrize("challenge", CHALLENGES, ids=lambda challenge: challenge.id)
INTERACTIVE_COMMAND = re.compile(r"^(make|routelings)$|\b(watch|demo|play)\b")

SNIPPET_RUNNER = """

async def _run_snippets(query):
    import ast, inspect
    names = dict(globals(), handle=_reference_handle)
    for snippet in {snippets!r}:
        pending = eval(compile(snippet, "lesson", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.iscoroutine(pending):
            await pending
    return "all ran"

_reference_handle, handle = handle, _run_snippets
"""


def load_solutions(challenge):
    path = Path(__file__).parent / "solutions" / f"{challenge.id}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def parametrize_solutions(kind):
    parameters = [
        pytest.param(challenge, solution, id=f"{challenge.id}-{solution['name']}")
        for challenge in CHALLENGES
        for solution in load_solutions(challenge).get(kind, ())
    ]
    return pytest.mark.parametrize(("challenge", "solution"), parameters)


def find_code_blocks(challenge, language):
    return [block for block_language, block in extract_fenced_blocks(challenge.lesson) if block_language == language]


def list_failures(report):
    return report.problem or [(check.id, check.message) for check in report.checks if not check.passed]


@pytest.fixture(autouse=True)
def enter_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace.root)


@parametrize_challenges
def test_challenge_has_required_parts(challenge):
    assert 2 <= len(challenge.todos) <= 4
    assert list(find_todo_lines(build_starter(challenge))) == [todo.number for todo in challenge.todos]
    assert "TODO" not in challenge.reference
    assert sum(option.right for option in challenge.options) == 1
    assert challenge.scored == "none" or challenge.cases_path.exists()
    assert len(load_solutions(challenge)["wrong"]) >= 3
    assert len(load_solutions(challenge)["right"]) >= 2


@parametrize_challenges
def test_scores_prompt_is_set_only_if_a_check_calls_check_prompt(challenge):
    nodes = ast.walk(ast.parse((challenge.directory / "checks.py").read_bytes()))
    called_functions = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    assert challenge.scores_prompt == ("check_prompt" in called_functions)


@parametrize_challenges
def test_starter_runs_and_fails_every_todo(challenge, worker, workspace):
    records = run_router(worker, workspace, workspace.get_start_path(challenge), preview=True)
    assert records
    assert [record.problem for record in records] == [None] * len(records)
    report = run_challenge_checks(worker, workspace, challenge, build_starter(challenge))
    assert report.problem is None
    assert report.completed_todos == ()
    assert {check.todo for check in report.checks} == {todo.number for todo in challenge.todos}


@parametrize_challenges
def test_reference_passes(challenge, worker, workspace):
    report = run_challenge_checks(worker, workspace, challenge, challenge.reference)
    assert report.passed, list_failures(report)


@parametrize_challenges
def test_solution_hints_solve_each_todo(challenge, worker, workspace):
    """After each prefix of the TODOs, exactly that prefix passes: no check depends on a later TODO."""
    source = build_starter(challenge)
    for todo in challenge.todos:
        for replacement in todo.replacements:
            assert all(line.strip() in build_hints(todo)[-1].text for line in replacement.reference.splitlines())
            source = apply_replacements(source, [(replacement.stub, replacement.reference)])
        report = run_challenge_checks(worker, workspace, challenge, source)
        assert report.problem is None
        assert report.completed_todos == tuple(range(1, todo.number + 1)), list_failures(report)


@parametrize_solutions("wrong")
def test_incorrect_solution_fails_expected_check(challenge, solution, worker, workspace):
    report = run_challenge_checks(
        worker, workspace, challenge, apply_replacements(challenge.reference, solution["swap"])
    )
    failed = {check.id: check for check in report.checks if not check.passed}
    assert solution["fails"] in failed, list_failures(report)
    assert solution.get("says", "") in failed[solution["fails"]].message


@parametrize_solutions("right")
def test_alternative_solution_passes(challenge, solution, worker, workspace):
    report = run_challenge_checks(
        worker, workspace, challenge, apply_replacements(challenge.reference, solution["swap"])
    )
    assert report.passed, list_failures(report)


@parametrize_challenges
def test_reference_runs_on_builtin_models(challenge, worker, workspace):
    records = run_router(worker, workspace, workspace.get_reference_path(challenge))
    assert records
    assert [record.problem for record in records] == [None] * len(records)
    assert all(record.text for record in records)


@parametrize_challenges
def test_reference_runs_on_openai_compatible_server(challenge, worker, workspace):
    with ProviderMock() as mock:
        (workspace.root / ".env").write_text(
            "\n".join(f"{name}={value}" for name, value in mock.build_environment().items())
        )
        settings = load_settings(workspace.root)
        records = run_router(worker, workspace, workspace.get_reference_path(challenge), settings=settings)
    assert [record.problem for record in records] == [None] * len(records)
    assert all(record.text for record in records)
    assert len(mock.requests) == sum(len(record.request_spans) for record in records) > 0


@parametrize_challenges
def test_lesson_code_runs(challenge, worker, workspace):
    snippets = find_code_blocks(challenge, "python")
    assert snippets
    source = challenge.reference + SNIPPET_RUNNER.format(snippets=snippets)
    (record,) = run_router(worker, workspace, workspace.get_reference_path(challenge), "run", source=source)
    assert (record.problem, record.answer) == (None, "all ran")


@parametrize_challenges
def test_lesson_commands_run(challenge, workspace, run_cli):
    workspace.get_start_path(challenge).write_text(challenge.reference, encoding="utf-8")
    fenced = [line for block in find_code_blocks(challenge, "sh") for line in block.replace("\\\n", "").splitlines()]
    inline = re.findall(r"`((?:make|routelings) [^`]*)`", challenge.lesson)
    commands = [
        command for command in dict.fromkeys(inline + fenced) if command and not INTERACTIVE_COMMAND.search(command)
    ]
    assert f"make {challenge.id}" in commands
    for command in commands:
        program, *arguments = shlex.split(command, comments=True)
        if command == f"make {challenge.id}-bench":  # `bench` never uses cached answers
            arguments.append("ARGS=--sample 1")
        if program == "routelings":
            result = run_cli(*arguments)
        else:
            result = subprocess.run([program, *arguments], capture_output=True, encoding="utf-8", input="")
        assert result.returncode == 0, (command, result.stdout, result.stderr)
