"""p12: many teams, one router. Agents register from their own files, and profiles say which of them may be chosen."""

import runpy
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, InstanceOf, ValidationError, create_model
from pydantic_ai import Agent, Choices
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model, run

import worlds

QUERIES = [
    "I was charged twice this month.",
    "The app crashes when I upload a file.",
    "When are salaries paid, and where is my payslip?",
]

TEAMS = Path(__file__).parent / "teams"
DEFAULT = "general"


class Member(BaseModel, frozen=True, alias_generator=str.upper):
    """What a team's file must define. The file name, without .py, is its route."""

    name: str = Field(alias="file name", pattern=r"^[\w-]+$")
    agent: InstanceOf[Agent[Any, Any]] = Field(alias="agent")
    description: str = Field(min_length=1)
    examples: tuple[str, ...] = ()
    profiles: frozenset[str] = frozenset()


def load(path: Path) -> Member:
    """Run a team's file, and validate what it defines."""
    try:
        return Member.model_validate(runpy.run_path(str(path)) | {"file name": path.stem})
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise ValueError("; ".join(faults)) from error


def discover(folder: Path) -> dict[str, Member]:
    """Return the members defined in `folder`, by name."""
    paths = sorted(folder.glob("[!_.]*.py"))  # leaves out helpers and editors' hidden files
    return {member.name: member for member in map(register, paths) if member}


def register(path: Path) -> Member | None:
    """Return the file's member, or None if the file is broken."""
    try:
        return load(path)
    except (Exception, SystemExit) as error:  # another team's code can fail in any way
        print(f"[skipped] {path.name}  {type(error).__name__}: {error}")
        return None


def visible(members: dict[str, Member], profiles: Collection[str]) -> dict[str, Member]:
    """Return the members that a router with these profiles may choose from."""
    if not profiles:
        return members
    return {name: member for name, member in members.items() if member.profiles.intersection(profiles)}


MEMBERS = discover(TEAMS)
PROFILES = sorted({profile for member in MEMBERS.values() for profile in member.profiles})

triage = Agent(model, name="triage", instructions="Pick the single best agent.", model_settings={"timeout": 20})


@cache
def choice_among(*names: str) -> type[Any]:
    """Create an output type with `reasoning`, and a `route` that can only be one of these names."""
    return create_model("Triage", reasoning=str, route=Choices(names))


async def classify(query: str, candidates: dict[str, Member]) -> tuple[str, str]:
    """Return the best candidate's name, and the reasoning."""
    menu = worlds.describe(
        {name: member.description for name, member in candidates.items()},
        {name: member.examples for name, member in candidates.items()},
    )
    verdict = (await triage.run(query, instructions=menu, output_type=choice_among(*candidates))).output
    return verdict.route, verdict.reasoning


async def handle(query: str, profiles: Collection[str] | None = None) -> str:
    if unknown := sorted(set(profiles or ()) - set(PROFILES)):  # a typo must not widen or narrow access unnoticed
        raise ValueError(f"There is no profile {unknown[0]!r}. Choose from: {', '.join(PROFILES)}.")
    candidates = visible(MEMBERS, profiles or ())
    if not candidates:
        raise LookupError(f"No agent is registered. Put a team's file in {TEAMS}.")

    try:
        name, why = await classify(query, candidates)
        print(f"[route] {name}  {why}")
    except OutputRetriesExceeded as error:  # a bad key, a timeout or an outage must propagate
        if DEFAULT not in candidates:  # the fallback must also be within the profiles
            raise
        name = DEFAULT
        print(f"[route] {name} (fallback)  triage gave no usable answer ({type(error).__name__})")
    return str((await candidates[name].agent.run(query)).output)


if __name__ == "__main__":
    run(handle, QUERIES)
