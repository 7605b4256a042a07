"""Derive start/ from finish/: `write [FILE...]` it, `lint` it as derived, or report its `drift`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from routelings.core.files import write_atomically
from routelings.course.catalog import COURSE_DIRECTORY, load_challenges
from routelings.course.starters import build_course_files, derive_starter
from routelings.course.workspace import Workspace


def main(action: str, *selected_files: str) -> int:
    for challenge in load_challenges():
        derive_starter(challenge, challenge.reference)  # raises on a mismatch, with no fallback to start/
    starters = {name: text for name, text in build_course_files().items() if name.startswith("start/")}
    if action == "lint":
        with tempfile.TemporaryDirectory() as directory:
            for name, text in starters.items():
                write_atomically(Path(directory, "derived", name.removeprefix("start/")), text)
            # A starter imports and names what its TODOs will need.
            ruff = [sys.executable, "-m", "ruff", "check", "--config", str(COURSE_DIRECTORY / "pyproject.toml")]
            return subprocess.run(
                [*ruff, "--extend-ignore", "F401,F841,RET504,RUF059", "--no-cache", directory]
            ).returncode
    drifted = [
        name
        for name, text in starters.items()
        if not (COURSE_DIRECTORY / name).exists() or (COURSE_DIRECTORY / name).read_text(encoding="utf-8") != text
    ]
    if action == "drift":
        for name in drifted:
            print(f"{name} differs from the starter derived from finish/: run `make starters`")
        return int(bool(drifted))
    challenges = {f"start/{challenge.file}": challenge for challenge in load_challenges()}
    for name in drifted:
        if not selected_files or name.removeprefix("start/") in selected_files:
            if name in challenges:
                Workspace(COURSE_DIRECTORY).reset_challenge(challenges[name])
            else:
                write_atomically(COURSE_DIRECTORY / name, starters[name])
            print(f"wrote {name}")
    return 0


if __name__ == "__main__":
    raise SystemExit(main(*sys.argv[1:]))
