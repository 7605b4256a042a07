"""The learner's workspace directory, and resolution of a command's TARGET to a router file."""

import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.file_watcher import FileWatcher
from routelings.core.files import expand_user_path, write_atomically
from routelings.core.store import create_state_lock
from routelings.core.workspace import WorkspacePaths, is_workspace
from routelings.course.catalog import COURSE_DIRECTORY, Challenge, find_challenge, is_challenge_id, load_challenges
from routelings.course.starters import build_starter, is_starter

# Maximum time without a model request. The limit is higher for users' routers, which may do slow work.
CHALLENGE_TIMEOUT_SECONDS = 5.0
USER_ROUTER_TIMEOUT_SECONDS = 60.0

_MODULE_PATTERN = "[!.]*.py"


@dataclass(frozen=True, kw_only=True)
class RouterTarget:
    path: Path
    challenge: Challenge | None = None
    is_reference: bool = False

    @property
    def timeout_seconds(self) -> float:
        return CHALLENGE_TIMEOUT_SECONDS if self.challenge else USER_ROUTER_TIMEOUT_SECONDS

    def create_watcher(self) -> FileWatcher:
        """Watch the router and its sibling modules. Only a challenge's subdirectories are known to be small."""
        return FileWatcher(self.path, pattern=f"**/{_MODULE_PATTERN}" if self.challenge else _MODULE_PATTERN)


class Workspace(WorkspacePaths):
    """Adds the operations on challenge files and router files."""

    def require_course(self) -> None:
        if not is_workspace(self.root):
            raise SetupError("This directory has no course.", "Go to your workspace, or run: routelings init DIR")

    def get_start_path(self, challenge: Challenge) -> Path:
        return self.root / "start" / challenge.file

    def get_reference_path(self, challenge: Challenge) -> Path:
        """Return the path of the workspace's reference, or of the packaged one if that is missing."""
        workspace_copy = self.root / "finish" / challenge.file
        return workspace_copy if workspace_copy.is_file() else COURSE_DIRECTORY / "finish" / challenge.file

    def create_challenge_watcher(self, challenge: Challenge) -> FileWatcher:
        """Watch the challenge's file, and the modules in start/ that are not challenges, such as worlds.py."""
        challenge_paths = [self.get_start_path(other) for other in load_challenges()]
        return FileWatcher(
            self.get_start_path(challenge), pattern=f"**/{_MODULE_PATTERN}", excluded_paths=challenge_paths
        )

    def get_challenge_target(self, challenge: Challenge, *, finish: bool = False) -> RouterTarget:
        if finish:
            return RouterTarget(path=self.get_reference_path(challenge), challenge=challenge, is_reference=True)
        self.require_course()
        path = self.get_start_path(challenge)
        if not path.is_file():
            raise SetupError(
                f"{self.format_path(path)} is missing.", f"Get the starter: routelings reset {challenge.id}"
            )
        return RouterTarget(path=path, challenge=challenge)

    def resolve_target(self, name: str, *, finish: bool = False) -> RouterTarget:
        """Resolve `name`, a challenge id or the path of a router file."""
        if is_challenge_id(name):
            return self.get_challenge_target(find_challenge(name), finish=finish)
        path = expand_user_path(name)
        path = (path if path.is_file() else Path(f"{path}.py")).resolve()
        if not path.is_file():
            raise SetupError(f"There is no router file {name}.", "Name a challenge, such as p2, or a .py file.")
        for challenge in load_challenges() if path.parent.parent == self.root else ():
            if path in (self.get_start_path(challenge), self.get_reference_path(challenge)):
                return self.get_challenge_target(challenge, finish=finish or path != self.get_start_path(challenge))
        if finish:
            raise SetupError(f"{name} is not a challenge, so it has no reference.", "Omit --finish.")
        return RouterTarget(path=path)

    def create_backup(self, challenge: Challenge, content: bytes) -> Path:
        """Write `content` to a new backup file and return its path. Backups are never overwritten or deleted."""
        stem = f"{Path(challenge.file).stem}-{time.strftime('%Y%m%d-%H%M%S')}"
        paths = (self.prepare_state_path("backups") / f"{stem}-{number}.py" for number in count(1))
        with create_state_lock(self):  # another process may choose the same name
            backup = next(path for path in paths if not path.exists())
            write_atomically(backup, content)
        return backup

    def replace_start_file(self, challenge: Challenge, content: bytes) -> Path | None:
        """Write `content` and return the backup's path, or None if the file equalled `content` or the starter."""
        self.require_course()
        path = self.get_start_path(challenge)
        existing = path.read_bytes() if path.exists() else content
        is_reproducible = existing == content or is_starter(challenge, existing.decode(errors="replace"))
        backup = None if is_reproducible else self.create_backup(challenge, existing)
        write_atomically(path, content)
        return backup

    def reset_challenge(self, challenge: Challenge) -> Path | None:
        return self.replace_start_file(challenge, build_starter(challenge).encode())

    def restore_backup(self, challenge: Challenge) -> Path:
        """Restore the newest backup and return its path. The replaced file is backed up first."""
        backups = (self.state_directory / "backups").glob(f"{Path(challenge.file).stem}-*.py")
        newest = max(backups, key=lambda path: (path.stat().st_mtime_ns, path.name), default=None)
        if newest is None:
            raise SetupError(f"There is no backup of start/{challenge.file}.")
        self.replace_start_file(challenge, newest.read_bytes())
        return newest
