"""Write the course files into a workspace for `init`. A later run updates only unmodified files."""

import hashlib
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.files import write_atomically
from routelings.core.store import StoredFormat, VersionedJsonStore
from routelings.core.workspace import is_workspace
from routelings.course.catalog import COURSE_DIRECTORY
from routelings.course.starters import build_course_files
from routelings.course.workspace import Workspace

# The SHA-256 digest of each file as `init` wrote it, by relative path.
_DIGESTS_FORMAT = StoredFormat[dict[str, str]](
    version=1,
    encode=lambda digests: {"sha256": digests},
    decode=lambda document: dict(document.get("sha256", {})),
)


@dataclass(kw_only=True)
class InstallResult:
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # modified by the user, so not overwritten


def _build_workspace_files() -> dict[str, str]:
    python = shlex.quote(Path(sys.executable).as_posix()).replace("$", "$$").replace("#", r"\#")
    shipped = {name: (COURSE_DIRECTORY / name).read_text(encoding="utf-8") for name in ("course.mk", ".env.example")}
    return {
        **shipped,
        "Makefile": f"ROUTELINGS ?= {python} -P -m routelings\n\ninclude course.mk\n",
        ".gitignore": ".env\n__pycache__/\naudit.jsonl\n.*.tmp\n",
        **build_course_files(),
    }


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def install_course(workspace: Workspace, on_notice: Callable[[str], None]) -> InstallResult:
    if workspace.root.exists() and not workspace.root.is_dir():
        raise SetupError(f"{workspace.root} is a file.", "Name a directory.")
    if workspace.root.name in ("start", "finish") and is_workspace(workspace.root.parent):
        raise SetupError(f"{workspace.root} is part of a workspace.", f"Run `init` on {workspace.root.parent}.")
    store = VersionedJsonStore(
        workspace=workspace, name="written.json", format=_DIGESTS_FORMAT, default=None, on_notice=on_notice
    )
    digests = store.read() or {}
    result = InstallResult()
    for name, text in _build_workspace_files().items():
        path = workspace.root / name
        content = text.encode()
        existing = path.read_bytes().replace(b"\r\n", b"\n") if path.exists() else None  # git may add CRLF
        if existing not in (None, content) and _compute_digest(existing or b"") != digests.get(name):
            result.skipped.append(name)
            continue
        if existing != content:
            write_atomically(path, content)
            (result.added if existing is None else result.updated).append(name)
        digests[name] = _compute_digest(content)
    store.update(lambda _: digests)
    return result
