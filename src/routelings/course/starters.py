"""Starters and hints, derived from the references."""

import ast
import re
import subprocess
import textwrap
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from routelings.core.errors import SetupError
from routelings.course.catalog import COURSE_DIRECTORY, Challenge, ChallengeTodo, load_challenges

_FILE_PATTERNS = ("*.py", "*.csv")


@dataclass(frozen=True, kw_only=True)
class TodoHint:
    todo: ChallengeTodo
    stage: Literal["nudge", "api", "solution"]
    text: str  # Markdown


def derive_starter(challenge: Challenge, reference: str, solved_todos: Collection[int] = ()) -> str:
    """Return `reference` with the solution of each TODO not in `solved_todos` replaced by its stub."""
    path = COURSE_DIRECTORY / "finish" / challenge.file
    source = reference
    for todo in challenge.todos:
        for replacement in () if todo.number in solved_todos else todo.replacements:
            if source.count(replacement.reference) != 1:
                raise SetupError(
                    f"The starter is derived from {path}, whose lines for TODO {todo.number} were changed.",
                    f"Restore them from `reference` in {challenge.directory / 'challenge.toml'}.",
                )
            source = source.replace(replacement.reference, replacement.stub)
    try:
        ast.parse(source)
    except SyntaxError as error:
        raise SetupError(
            f"The starter is derived from {path}, which is invalid: {error.msg}.", "Fix its syntax."
        ) from error
    return source


def _load_reference_and_starter(challenge: Challenge) -> tuple[str, str]:
    """Fall back to the committed reference if edits to a clone's finish/ make derivation fail."""
    try:
        reference = challenge.reference
        return reference, derive_starter(challenge, reference)
    except SetupError, OSError:
        command = ["git", "show", f"HEAD:./finish/{challenge.file}"]
        with suppress(OSError, subprocess.CalledProcessError):  # no git, or no clone
            committed = subprocess.run(
                command, cwd=COURSE_DIRECTORY, capture_output=True, encoding="utf-8", check=True
            ).stdout
            return committed, derive_starter(challenge, committed)
        raise


def build_starter(challenge: Challenge, solved_todos: Collection[int] = ()) -> str:
    reference, starter = _load_reference_and_starter(challenge)
    return derive_starter(challenge, reference, solved_todos) if solved_todos else starter


def is_starter(challenge: Challenge, text: str) -> bool:
    """Return whether `text` is the unmodified starter; False if the starter cannot be derived."""
    with suppress(SetupError, OSError):
        return text == build_starter(challenge)
    return False


def build_hints(todo: ChallengeTodo) -> tuple[TodoHint, ...]:
    lines = "\n...\n".join(textwrap.dedent(replacement.reference).strip("\n") for replacement in todo.replacements)
    return (
        TodoHint(todo=todo, stage="nudge", text=todo.nudge.strip()),
        TodoHint(todo=todo, stage="api", text=todo.api.strip()),
        TodoHint(todo=todo, stage="solution", text=f"```python\n{lines}\n```"),
    )


def find_todo_lines(source: str) -> dict[int, int]:
    """Return the line number of the first `# TODO n` marker in `source`, by TODO number."""
    line_numbers: dict[int, int] = {}
    for line_number, line in enumerate(source.split("\n"), 1):
        if marker := re.search(r"#\s*TODO (\d{1,2})\b", line):
            line_numbers.setdefault(int(marker[1]), line_number)
    return line_numbers


def build_course_files() -> dict[str, str]:
    """Return the contents of a new workspace's start/ and finish/ files, by relative path."""
    challenges = {challenge.file: challenge for challenge in load_challenges()}
    files = {}
    for path in sorted(path for pattern in _FILE_PATTERNS for path in (COURSE_DIRECTORY / "finish").rglob(pattern)):
        if (name := path.relative_to(COURSE_DIRECTORY / "finish").as_posix()) not in challenges:
            files[f"finish/{name}"] = files[f"start/{name}"] = path.read_text(encoding="utf-8")
    for name, challenge in challenges.items():
        files[f"finish/{name}"], files[f"start/{name}"] = _load_reference_and_starter(challenge)
    return files
