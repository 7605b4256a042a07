"""The wheel contains the whole course, and works outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder
from routelings.course.catalog import COURSE_DIRECTORY, load_challenges


@pytest.mark.slow
def test_a_workspace_made_from_the_wheel_passes_with_its_references(tmp_path):
    (wheel,) = WheelBuilder(str(COURSE_DIRECTORY)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site-packages"
    directory = tmp_path / "my course é"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
        assert not [name for name in archive.namelist() if name.endswith(".pyc")]

    def run_command(*command, cwd):
        environment = os.environ | {"PYTHONPATH": str(site), "PYTHONUTF8": "1"}
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8").stdout

    course_path = run_command(
        sys.executable, "-c", "from routelings.course.catalog import COURSE_DIRECTORY as d; print(d)", cwd=tmp_path
    )
    assert course_path.startswith(str(site))
    run_command(sys.executable, "-m", "routelings", "init", directory, cwd=tmp_path)
    verdicts = json.loads(run_command("make", "check", "ARGS=--finish --json", cwd=directory))
    assert verdicts["challenges"] == {challenge.id: True for challenge in load_challenges()}
