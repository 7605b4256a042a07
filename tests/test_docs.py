"""The commands and examples in the docs run, and their links resolve."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from importlib import import_module
from pathlib import Path

import pytest
from routelings.cli.main import COMMANDS
from routelings.course import catalog
from routelings.course.catalog import COURSE_DIRECTORY, find_challenge
from routelings.course.starters import build_starter

from tests.support.markdown import extract_fenced_blocks
from tests.support.routers import run_challenge_checks, run_router

PAGES = [COURSE_DIRECTORY / "README.md", *sorted(COURSE_DIRECTORY.glob("docs/*.md"))]
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
NEEDS_A_PROVIDER = re.compile(r"\b(openai|anthropic):")
OUT_OF_SCOPE = re.compile(r"^(pip|uv|uvicorn|git|source) |^make (test|lint|benchmarks|snapshots|install)\b")


def read_page(page):
    return (COURSE_DIRECTORY / page).read_text(encoding="utf-8")


def extract_commands(page):
    """The lines of the page's sh blocks and the `$` lines of its console blocks, in order."""
    for language, block in extract_fenced_blocks(read_page(page)):
        if language in ("sh", "console"):
            yield from re.findall(r"(?m)^\$ (.+)" if language == "console" else r"(?m)^(.+)", block)


def build_parser(command):
    parser = ArgumentParser(allow_abbrev=False)
    import_module(f"routelings.cli.{command}").add_arguments(parser)
    parser.add_argument("--verbose", action="store_true")  # `dispatch` adds it to every command
    return parser


def extract_options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


@parametrize_pages
def test_page_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", read_page(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"(?m)^#+ (.+)", read_page(target))
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], link


def test_the_readme_links_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read_page("README.md")] == []


def test_every_command_has_its_row():
    rows = re.findall(r"(?m)^\|[^|]*\| `([a-z]+)", read_page("docs/commands.md"))
    assert set(COMMANDS) <= set(rows)


@parametrize_pages
@pytest.mark.slow
def test_documented_commands_targets_and_options_exist(page):
    text = read_page(page)
    for line in [*re.findall(r"`([^`\n]+)`", text), *extract_commands(page)]:
        if named := re.search(r"(?:^|\| |/)routelings ([a-z]+)(.*)", line):
            assert named[1] in COMMANDS, line
            assert extract_options(named[2]) <= extract_options(build_parser(named[1]).format_help()), line
        elif line.startswith("-"):
            assert extract_options(line) <= {
                *extract_options(" ".join(build_parser(name).format_help() for name in COMMANDS))
            }, line
    targets = set(re.findall(r"`make ([a-z][\w-]*)[ `]", text))
    planned = subprocess.run(["make", "--dry-run", *targets], cwd=COURSE_DIRECTORY, capture_output=True, text=True)
    assert planned.returncode == 0, planned.stderr
    assert set(re.findall(r"-m routelings ([a-z]+)", planned.stdout)) <= set(COMMANDS)


def get_runnable_commands(page):
    return [line for line in extract_commands(page) if not (OUT_OF_SCOPE.search(line) or NEEDS_A_PROVIDER.search(line))]


def run_commands(commands, workspace):
    """Run `commands` in one shell, and stop at the first failure. `sh -e` would ignore one inside an `&&` list."""
    assert commands
    script = "\n".join(f"{{ {command}\n}} || exit" for command in commands)
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "ROUTELINGS_MODEL": "builtin:small",  # faster, and the matcher chooses the routes either way
    }
    return subprocess.run(
        ["sh", "-xc", script], cwd=workspace.root, env=os.environ | variables, input=b"", capture_output=True
    )


@parametrize_pages
def test_no_shell_block_escapes_the_command_tests(page):
    for language, block in extract_fenced_blocks(read_page(page)):
        assert language in ("sh", "console", "python", "toml", "json", "csv", "ini", "text"), block
        if language == "console":
            assert block.startswith("$ "), block
        elif language != "sh":
            assert not re.search(r"(?m)^(\$ )?(make|routelings) [a-z]", block), block


@pytest.mark.parametrize("page", list(filter(get_runnable_commands, PAGES)), ids=lambda page: page.name)
@pytest.mark.slow
def test_page_commands_run(page, workspace):
    shutil.copy(find_challenge("p2").cases_path, workspace.root / "tickets.csv")
    result = run_commands(get_runnable_commands(page), workspace)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("command", ["routelings lesson p99", "make no-such-target", "cd missing && make list"])
@pytest.mark.slow
def test_failing_command_fails_the_script(command, workspace):
    assert run_commands([f"{command}  # a comment", "true"], workspace).returncode != 0


def test_commands_that_need_a_provider_parse():
    commands = [shlex.split(line) for page in PAGES for line in extract_commands(page) if NEEDS_A_PROVIDER.search(line)]
    argument_lists = [arguments for program, *arguments in commands if program == "routelings"]
    assert argument_lists
    for command, *arguments in argument_lists:
        build_parser(command).parse_args(arguments)


def extract_example(page, language):
    (block,) = [block for found, block in extract_fenced_blocks(read_page(page)) if found == language]
    return block


def test_the_example_router_routes(worker, workspace):
    path = workspace.root / "example.py"
    path.write_text(extract_example("docs/routers.md", "python"), encoding="utf-8")
    (record,) = run_router(worker, workspace, path, preview=True)
    assert (record.problem, record.routes[0].labels) == (None, ("sales",))


def test_example_challenge_fails_as_starter_and_passes_as_reference(worker, workspace, tmp_path, monkeypatch):
    reference, checks = [
        block for language, block in extract_fenced_blocks(read_page("docs/challenges.md")) if language == "python"
    ]
    directory = tmp_path / "challenges" / "p99-greeting"
    for path, text in {
        directory / "challenge.toml": extract_example("docs/challenges.md", "toml"),
        directory / "checks.py": checks,
        tmp_path / "finish" / "greet.py": reference,
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    monkeypatch.setattr(catalog, "COURSE_DIRECTORY", tmp_path)
    challenge = find_challenge("p99")
    unsolved, solved = (
        run_challenge_checks(worker, workspace, challenge, text) for text in (build_starter(challenge), reference)
    )
    assert (unsolved.problem, unsolved.passed, solved.passed) == (None, False, True)


def test_the_example_service_calls_a_new_router(worker, workspace, run_cli):
    assert run_cli("new", "triage", "--from", find_challenge("p2").cases_path).returncode == 0
    path = workspace.root / "service.py"
    (source,) = [block for _, block in extract_fenced_blocks(read_page("docs/production.md")) if "queue_for" in block]
    path.write_text(f"{source}\nhandle = queue_for", encoding="utf-8")
    (record,) = run_router(worker, workspace, path, "Will it snow in Oslo tomorrow?", preview=True)
    assert (record.problem, record.answer) == (None, "weather")
