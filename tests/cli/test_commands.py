import json
import subprocess
import sys

import pytest
from routelings.course.catalog import find_challenge

from tests.support.routers import apply_replacements

P2 = find_challenge("p2")


def write_p2_solution(workspace, *replacements):
    workspace.get_start_path(P2).write_text(apply_replacements(P2.reference, replacements), encoding="utf-8")


def test_p2_from_starter_to_solved_on_the_real_models(workspace, run_cli):
    first = run_cli("run", "p2", "--json")
    before = json.loads(first.stdout)
    assert (first.returncode, before["passed"]) == (0, False)
    assert [case["agents"] for case in before["cases"]] == [["general_expert"]] * 3
    assert run_cli("check", "p2").returncode == 1

    write_p2_solution(workspace)
    after = json.loads(run_cli("run", "p2", "--json").stdout)
    labels = ["weather", "booking", "general"]
    assert [case["routes"][0]["labels"] for case in after["cases"]] == [[label] for label in labels]
    assert [case["agents"] for case in after["cases"]] == [["triage", f"{label}_expert"] for label in labels]
    assert all(len(case["answer"].split()) > 5 for case in after["cases"])
    assert all(case["spans"][-1]["cached"] for case in after["reference"])
    assert after["passed"]
    listed = json.loads(run_cli("list", "--json", cwd=workspace.root / "start").stdout)
    assert [row["id"] for row in listed["challenges"] if row["passed"]] == ["p2"]


@pytest.mark.parametrize(("columns", "side_by_side"), [("160", True), ("70", False)])
def test_layout_depends_on_terminal_width(run_cli, columns, side_by_side):
    lines = run_cli("run", "p2", "--explain", env={"COLUMNS": columns}).stdout.splitlines()
    assert any("start/agent.py" in line and "finish/agent.py" in line for line in lines) == side_by_side
    assert any("[route] weather" in line for line in lines)
    assert max(map(len, lines)) <= int(columns)


@pytest.mark.slow
def test_solution_runs_as_a_script(workspace):
    write_p2_solution(workspace)
    result = subprocess.run([sys.executable, workspace.get_start_path(P2)], capture_output=True, text=True)
    routes = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("[route]")]
    assert (result.returncode, routes) == (0, ["weather", "booking", "general"])


def test_markup_and_escape_sequences_are_printed_literally(workspace, run_cli):
    (workspace.root / "echo.py").write_text("async def handle(query):\n print('[route] a ', query)\n return query")
    output = run_cli("run", "echo.py", "-q", "[/bold] [red]x :smile: \x1b]0;title\x07").stdout
    assert output.count("[/bold] [red]x :smile: ␛]0;title␇") == 3


@pytest.mark.slow
def test_make_forwards_the_query_unchanged(workspace):
    write_p2_solution(workspace, ("answer = await specialist.run(query)\n    return answer.output", "return 'ok'"))
    query = """-it's $5 "each" $(shell false) `x`; #1"""
    command = ["make", "p2", f"Q={query}", "ARGS=--json --alone"]
    result = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True)
    assert [case["query"] for case in json.loads(result.stdout)["cases"]] == [query]


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_broken_file_exits_with_1_and_names_its_line(workspace, run_cli, command):
    workspace.get_start_path(P2).write_text("\n\ndef handle(:\n")
    result = run_cli(command, "p2")
    assert result.returncode == 1
    assert "start/agent.py, line 3" in result.stdout
    assert "Traceback" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["chek"], "routelings check"),
        (["run", "p99"], "no challenge p99"),
        (["run", "nowhere.py"], "no router file"),
        (["run", "p2", "--nonsense"], "--nonsense"),
        (["run", "p2", "-q", " "], "empty"),
        (["run", "p2", "--model", "biultin"], "builtin"),
        (["run", "p2", "--model", "openai:gpt-6-luna"], "OPENAI_API_KEY"),
        (["hint", "p2", "--todo", "9"], "no TODO 9"),
        (["reset", "p2", "--undo"], "no backup"),
    ],
)
def test_usage_and_setup_errors_exit_with_2(run_cli, arguments, expected_message):
    result = run_cli(*arguments, "--json")
    assert result.returncode == 2
    assert expected_message in json.loads(result.stdout)["error"]


def test_error_outside_a_workspace_suggests_init(run_cli, tmp_path):
    result = run_cli("run", "p2", cwd=tmp_path)
    assert (result.returncode, "routelings init" in result.stderr) == (2, True)


def test_hint_diff_lesson_and_doctor(run_cli):
    assert "specialists" in run_cli("hint", "p2", "--todo", "3").stdout + run_cli("hint", "p2", "--todo", "3").stdout
    assert "+    specialist = specialists[decision.category]" in run_cli("diff", "p2").stdout
    assert "Quick path" in run_cli("lesson", "p2").stdout
    assert "✓ The lookup" in run_cli("lesson", "p2", "--answer").stdout
    assert json.loads(run_cli("doctor", "--json").stdout)["ok"]
    assert run_cli("doctor", "--model", "anthropic:claude-haiku-4-5").returncode == 2


def test_prints_and_routes_keep_their_order(workspace, run_cli):
    printed = ["[plan] a, then b", "[route] a", "between", "[route] b", "after"]
    (workspace.root / "steps.py").write_text(f"async def handle(query): print(*{printed}, sep='\\n')")
    lines = [line.strip() for line in run_cli("run", "steps.py", "-q", "go").stdout.splitlines()]
    assert [line for line in lines if line in printed] == printed
