"""The challenge catalog, loaded from each challenge directory's challenge.toml."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from routelings.core.errors import SetupError

FORMAT_VERSION = 1
FIRST_CHALLENGE_ID = "p2"

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel includes the course files in the package; a clone has them in the repository root.
COURSE_DIRECTORY = (
    _PACKAGE_DIRECTORY / "_course" if (_PACKAGE_DIRECTORY / "_course").is_dir() else _PACKAGE_DIRECTORY.parents[1]
)


@dataclass(frozen=True, kw_only=True)
class StubReplacement:
    """A `[[todo.swap]]` table: `reference` text that the starter replaces with `stub`."""

    reference: str
    stub: str


@dataclass(frozen=True, kw_only=True)
class ChallengeTodo:
    number: int
    title: str
    nudge: str
    api: str
    replacements: tuple[StubReplacement, ...]


@dataclass(frozen=True, kw_only=True)
class QuizOption:
    """A `[[question.option]]` table: an answer, its explanation (`why`), and whether it is correct (`right`)."""

    text: str
    why: str
    right: bool = False


@dataclass(frozen=True, kw_only=True)
class Challenge:
    number: int
    title: str
    summary: str
    file: str
    scored: Literal["first", "all", "none"]  # which of a query's routes `eval` scores
    scores_prompt: bool  # whether a check scores a classifier's prompt, so that `check --live` applies
    default_for: tuple[str, ...]  # the commands that use its reference when TARGET is omitted
    tickets_file: str | None  # the file in finish/ that exports the demo tickets
    todos: tuple[ChallengeTodo, ...]
    question: str
    options: tuple[QuizOption, ...]
    directory: Path

    @property
    def id(self) -> str:
        return f"p{self.number}"

    @property
    def lesson(self) -> str:
        return (self.directory / "README.md").read_text(encoding="utf-8")

    @property
    def cases_path(self) -> Path:
        return self.directory / "cases.csv"

    @property
    def reference(self) -> str:
        """The reference's source code. In a clone, this includes uncommitted edits."""
        return (COURSE_DIRECTORY / "finish" / self.file).read_text(encoding="utf-8", errors="replace")


def _parse_todo(number: int, table: dict[str, Any]) -> ChallengeTodo:
    replacements = tuple(StubReplacement(**replacement) for replacement in table["swap"])
    return ChallengeTodo(
        number=number, title=table["title"], nudge=table["nudge"], api=table["api"], replacements=replacements
    )


@cache
def read_challenge(directory: Path) -> Challenge:
    path = directory / "challenge.toml"
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8"))
        if table["format"] != FORMAT_VERSION:
            raise SetupError(f"{path} has format {table['format']}, not {FORMAT_VERSION}.", "Upgrade routelings.")
        return Challenge(
            number=_parse_challenge_number(directory),
            title=table["title"],
            summary=table["summary"],
            file=table["file"],
            scored=table["scored"],
            scores_prompt=table.get("scores_prompt", False),
            default_for=tuple(table.get("default_for", ())),
            tickets_file=table.get("tickets"),
            todos=tuple(_parse_todo(number, todo) for number, todo in enumerate(table["todo"], 1)),
            question=table["question"]["ask"],
            options=tuple(QuizOption(**option) for option in table["question"]["option"]),
            directory=directory,
        )
    except (tomllib.TOMLDecodeError, KeyError, TypeError) as error:
        raise SetupError(f"{path} is not a valid challenge: {error!r}.", "See docs/challenges.md.") from error


def _parse_challenge_number(directory: Path) -> int:
    return int(directory.name[1:].partition("-")[0])


def _list_challenge_directories() -> list[Path]:
    return sorted(
        (path.parent for path in COURSE_DIRECTORY.glob("challenges/p[0-9]*/challenge.toml")),
        key=_parse_challenge_number,
    )


def load_challenges() -> list[Challenge]:
    return [read_challenge(directory) for directory in _list_challenge_directories()]


def find_default_challenge(command: Literal["eval", "bench", "play"]) -> Challenge:
    for challenge in map(read_challenge, _list_challenge_directories()):
        if command in challenge.default_for:
            return challenge
    raise SetupError(f'No challenge.toml lists "{command}" in `default_for`.', "Name a TARGET.")


def get_demo_tickets_path() -> Path:
    for challenge in map(read_challenge, _list_challenge_directories()):
        if challenge.tickets_file:
            return COURSE_DIRECTORY / "finish" / challenge.tickets_file
    raise SetupError("No challenge.toml has the key `tickets`.", "See docs/challenges.md.")


def is_challenge_id(name: str) -> bool:
    return bool(re.fullmatch(r"[pP]?[0-9]{1,4}", name))


def find_challenge(name: str) -> Challenge:
    """Return the challenge whose id is `name`: "p2", "p02" or "2"."""
    directories = _list_challenge_directories()
    for directory in directories:
        if is_challenge_id(name) and int(name.lstrip("pP")) == _parse_challenge_number(directory):
            return read_challenge(directory)
    raise SetupError(
        f"There is no challenge {name}.",
        f"They are p{_parse_challenge_number(directories[0])} to p{_parse_challenge_number(directories[-1])}.",
    )
