import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from routelings.course import installer
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter

P2 = find_challenge("p2")
POSIX_ONLY = pytest.mark.skipif(sys.platform == "win32", reason="Windows expands any ~name")

EXIT_AT_RENAME_SCRIPT = """
import os, sys
from routelings.cli.main import main
renames, real = [], os.replace
def replace(*paths):
    renames.append(paths)
    return os._exit(9) if len(renames) == int(sys.argv[1]) else real(*paths)
os.replace = replace
main(["reset", "p2"])
"""


def read_backups(workspace):
    return sorted(path.read_bytes() for path in workspace.prepare_state_path("backups").glob("*.py"))


def test_reset_backs_up_every_version_and_can_be_undone(workspace):
    path = workspace.get_start_path(P2)
    for content in (b"first", b"second \xff\r\n"):
        path.write_bytes(content)
        workspace.reset_challenge(P2)
        assert path.read_text(encoding="utf-8") == build_starter(P2)
    assert workspace.reset_challenge(P2) is None
    path.write_bytes(b"third")
    workspace.restore_backup(P2)
    assert path.read_bytes() == b"second \xff\r\n"
    assert read_backups(workspace) == [b"first", b"second \xff\r\n", b"third"]


@pytest.mark.parametrize("rename", [1, 2, 3])
def test_killed_reset_loses_no_data(workspace, run_cli, rename):
    workspace.get_start_path(P2).write_bytes(b"my work")
    killed = subprocess.run([sys.executable, "-c", EXIT_AT_RENAME_SCRIPT, str(rename)], cwd=workspace.root)
    assert killed.returncode == 9
    assert workspace.get_start_path(P2).read_bytes() in (b"my work", build_starter(P2).encode())
    assert run_cli("reset", "p2").returncode == 0
    assert b"my work" in read_backups(workspace)


def test_init_after_upgrade_updates_only_unmodified_files(workspace, monkeypatch):
    workspace.get_start_path(P2).write_text("my work")
    upgraded = installer.build_course_files() | {
        "start/agent.py": "new",
        "finish/agent.py": "new",
        "start/extra.py": "new",
    }
    monkeypatch.setattr(installer, "build_course_files", lambda: upgraded)
    installed = installer.install_course(workspace, pytest.fail)
    assert (installed.added, installed.updated, installed.skipped) == (
        ["start/extra.py"],
        ["finish/agent.py"],
        ["start/agent.py"],
    )
    assert workspace.get_start_path(P2).read_text() == "my work"


def test_init_adds_part_two_and_keeps_progress(workspace, run_cli):
    part_two = [find_challenge(f"p{number}") for number in range(14, 19)]
    module_names = [*(challenge.file for challenge in part_two), "desk_validation.py", "trip_requests.py"]
    for directory in (workspace.root / "start", workspace.root / "finish"):
        shutil.rmtree(directory / "ticket_export")
        for name in module_names:
            (directory / name).unlink()
    solved_path = workspace.get_start_path(find_challenge("p1"))
    solved_path.write_text(find_challenge("p1").reference, encoding="utf-8")
    assert run_cli("check", "p1").returncode == 0

    document = json.loads(run_cli("init", ".", "--json").stdout)
    assert {f"start/{name}" for name in (*module_names, "ticket_export/training.csv")} <= set(document["added"])
    assert document["kept"] == ["start/chain.py"]
    for challenge in part_two:
        assert workspace.get_start_path(challenge).read_text(encoding="utf-8") == build_starter(challenge)
    challenges = json.loads(run_cli("list", "--json").stdout)["challenges"]
    assert [challenge["id"] for challenge in challenges if challenge["passed"]] == ["p1"]


def test_init_preserves_existing_files(tmp_path, run_cli):
    (tmp_path / "Makefile").write_text("mine")
    result = run_cli("init", tmp_path)
    assert (tmp_path / "Makefile").read_text() == "mine"
    assert "Makefile" in result.stdout


@pytest.mark.slow
def test_concurrent_backups_have_unique_names(workspace, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda _: "now")
    versions = [b"version %d" % number for number in range(8)]
    barrier = threading.Barrier(8)

    def create_backup(content):
        barrier.wait()
        workspace.create_backup(P2, content)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create_backup, versions))
    assert read_backups(workspace) == versions


def test_init_ignores_line_ending_changes(workspace, monkeypatch):
    workspace.get_start_path(P2).write_text(build_starter(P2), encoding="utf-8", newline="\r\n")
    upgraded = installer.build_course_files() | {"start/agent.py": "new"}
    monkeypatch.setattr(installer, "build_course_files", lambda: upgraded)
    assert installer.install_course(workspace, pytest.fail).updated == ["start/agent.py"]


@pytest.mark.parametrize("folder", ["start", pytest.param("~no-such-user/course", marks=POSIX_ONLY)])
def test_init_rejects_invalid_directory(workspace, run_cli, folder):
    before = set(workspace.root.rglob("*"))
    result = run_cli("init", folder)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert set(workspace.root.rglob("*")) == before
