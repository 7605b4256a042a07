"""Locate a workspace's root and state directories, and format paths for display."""

from dataclasses import dataclass
from pathlib import Path

from routelings.core.files import create_gitignored_directory


@dataclass(frozen=True)
class WorkspacePaths:
    """The part of a workspace that is independent of the course."""

    root: Path

    @property
    def state_directory(self) -> Path:
        """The state directory, for reading: it may not exist."""
        return self.root / ".routelings"

    def prepare_state_path(self, name: str) -> Path:
        """Return a path for writing. Creates the state directory, with a .gitignore that excludes all of it."""
        return create_gitignored_directory(self.state_directory) / name

    def format_path(self, path: Path | str) -> str:
        """Format `path` for display: relative to `root` if it is inside it."""
        path = Path(path)
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)


def is_workspace(directory: Path) -> bool:
    """Whether `directory` holds the course: finish/, and start/ or course.mk."""
    return (directory / "finish").is_dir() and ((directory / "start").is_dir() or (directory / "course.mk").is_file())


def find_workspace_root(*paths: Path) -> Path:
    """Return the workspace that contains one of `paths` or the current directory, or else the current directory."""
    current_directory = Path.cwd()
    for path in (*paths, current_directory):
        for directory in (path, *path.parents):
            if is_workspace(directory):
                return directory
    return current_directory
