"""List and resolve a workspace's benchmarks."""

import symtable
from dataclasses import dataclass
from pathlib import Path

from routelings.core.files import decode_text
from routelings.course.catalog import find_default_challenge, load_challenges
from routelings.course.workspace import RouterTarget, Workspace

DEFAULT_BENCHMARK = "desk"


@dataclass(frozen=True)
class BenchmarkEntry:
    name: str  # the `name` argument of `resolve_bench_target`
    description: str


def resolve_bench_target(workspace: Workspace, name: str | None, *, finish: bool = False) -> RouterTarget:
    if name is None or (name == DEFAULT_BENCHMARK and not Path(f"{DEFAULT_BENCHMARK}.py").is_file()):
        return workspace.get_challenge_target(find_default_challenge("bench"), finish=True)
    return workspace.resolve_target(name, finish=finish)


def _has_variants(path: Path) -> bool:
    """Read the file's symbol table, because a listing must not execute every file in the directory."""
    try:
        return "VARIANTS" in symtable.symtable(decode_text(path.read_bytes()), str(path), "exec").get_identifiers()
    except OSError, SyntaxError, ValueError:
        return False


def list_benchmarks(workspace: Workspace) -> list[BenchmarkEntry]:
    entries = [
        BenchmarkEntry(
            DEFAULT_BENCHMARK, "the support desk as one generalist, with routing, and with a small classifier"
        )
    ]
    for challenge in load_challenges():
        if _has_variants(workspace.get_start_path(challenge)):
            entries.append(BenchmarkEntry(challenge.id, f"the VARIANTS of your start/{challenge.file}"))
    files = sorted(filter(_has_variants, Path().glob("*.py")))
    return entries + [BenchmarkEntry(path.name, "its VARIANTS") for path in files]
