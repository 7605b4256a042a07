"""A command's lazily created dependencies: workspace, settings, worker and consoles."""

import json
import os
import subprocess
import zlib
from argparse import Namespace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from rich.console import Console
from routelings.core.errors import SetupError
from routelings.core.files import write_atomically
from routelings.core.workspace import find_workspace_root
from routelings.course.catalog import FIRST_CHALLENGE_ID, Challenge, find_challenge
from routelings.course.checker import ChallengeChecker
from routelings.course.progress import ProgressStore
from routelings.course.workspace import Workspace
from routelings.models.settings import Settings, load_settings
from routelings.runner.events import ErrorReport
from routelings.runner.worker import WorkerClient
from routelings.views.formatting import render_plain, render_problem


def _create_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


class CommandSession:
    def __init__(self, worker_process: subprocess.Popen[bytes] | None, *, json: bool) -> None:
        self.args = Namespace()
        self.json = json
        self.error_console = _create_console(stderr=True)
        self.console = self.error_console if json else _create_console()  # under --json, stdout holds only the document
        self._worker_process = worker_process

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "worker" in vars(self):
            self.worker.close()

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(find_workspace_root())

    @property
    def model_flags(self) -> dict[str, Any]:
        """--model and --small-model as keyword arguments; None if omitted or unsupported by the command."""
        return {name: getattr(self.args, name, None) for name in ("model", "small_model")}

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.workspace.root, **self.model_flags)

    @cached_property
    def worker(self) -> WorkerClient:
        return WorkerClient(self._worker_process)

    @cached_property
    def progress(self) -> ProgressStore:
        return ProgressStore(self.workspace, self.print_notice)

    @cached_property
    def checker(self) -> ChallengeChecker:
        return ChallengeChecker(
            worker=self.worker, workspace=self.workspace, settings=self.settings, progress=self.progress
        )

    def resolve_challenge(self, name: str | None) -> Challenge:
        self.workspace.require_course()
        if name and name.endswith(".py") and (challenge := self.workspace.resolve_target(name).challenge):
            return challenge
        return find_challenge(name or self.progress.read_progress().current_challenge_id or FIRST_CHALLENGE_ID)

    def format_command(self, name: str, challenge: Challenge) -> str:
        """Format command `name` for `challenge`, as a make target if make started this process."""
        if "MAKELEVEL" in os.environ and Path("course.mk").exists():
            return f"make {challenge.id}" if name == "run" else f"make {challenge.id}-{name}"
        return f"routelings {name} {challenge.id}"

    def print_notice(self, notice: str) -> None:
        self.error_console.print(render_plain(notice, "yellow"))

    def back_up_export(self, output_path: Path | None) -> None:
        """Back up `output_path` before an export overwrites it: it may contain manually corrected labels."""
        if output_path and output_path.is_file() and (content := output_path.read_bytes()):
            backup_path = (
                self.workspace.prepare_state_path("replaced")
                / f"{output_path.stem}-{zlib.crc32(content):08x}{output_path.suffix}"
            )
            write_atomically(backup_path, content)
            self.print_notice(
                f"{output_path} will be replaced. A copy is in {self.workspace.format_path(backup_path)}."
            )

    def print_json(self, document: object) -> None:
        print(json.dumps(document), flush=True)

    def report_error(self, error: SetupError | OSError | ErrorReport) -> None:
        if not isinstance(error, ErrorReport):
            error = ErrorReport.from_setup_error(error)
        if self.json:
            self.print_json({"error": error.summary})
        self.error_console.print(render_problem(error), soft_wrap=not self.error_console.is_terminal)
