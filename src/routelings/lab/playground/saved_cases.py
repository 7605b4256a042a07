"""Save misrouted tickets as labelled cases."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from routelings.core.files import create_gitignored_directory
from routelings.course.workspace import RouterTarget, Workspace
from routelings.datasets.append_case import keep_case
from routelings.lab.scaffold.layout import get_cases_path


def get_saved_cases_path(workspace: Workspace, target: RouterTarget) -> Path:
    """For a user's router, this is the default data file of `eval`."""
    if target.challenge:
        return workspace.root / "my-cases" / f"{target.challenge.id}.csv"
    return get_cases_path(target.path)


def save_misroute(workspace: Workspace, target: RouterTarget, text: str, labels: Sequence[str]) -> str:
    """Return a confirmation message. Raises `SetupError` or `OSError`."""
    path = get_saved_cases_path(workspace, target)
    if challenge := target.challenge:
        command = f"routelings eval {challenge.id} {_format_shell_path(path)}"
        if target.is_reference:
            command += " --finish"
    else:
        command = f"routelings eval {_format_shell_path(target.path)}"
    if not path.parent.exists():
        create_gitignored_directory(path.parent)  # tickets may contain customer data
    verb = "Saved" if keep_case(path, text, labels) else "Relabelled"
    return f"{verb} as {' and '.join(labels)} in {workspace.format_path(path)}.\nScore it: {command}"


def _format_shell_path(path: Path) -> str:
    with suppress(ValueError):  # on another drive
        path = Path(os.path.relpath(path))
    return shlex.quote(path.as_posix())
