"""In a clone, the learner can edit finish/, from which the starters are derived."""

import shutil
import subprocess

import pytest
from routelings.core.errors import SetupError
from routelings.course import catalog, starters
from routelings.course.installer import install_course
from routelings.course.workspace import Workspace

pytestmark = pytest.mark.slow

P2 = catalog.find_challenge("p2")
REFERENCE = P2.reference
STARTER = starters.build_starter(P2)
EDITS = {
    "a reworded prompt": REFERENCE.replace(
        P2.todos[0].replacements[0].reference, '    instructions="Sort it.",\n'
    ).encode(),
    "a typo elsewhere": f"{REFERENCE}print(".encode(),
    "saved as UTF-16": REFERENCE.encode("utf-16"),
}


@pytest.fixture
def clone(workspace, monkeypatch):
    for name in ("challenges", "finish"):
        shutil.copytree(catalog.COURSE_DIRECTORY / name, workspace.root / name, dirs_exist_ok=True)
    for module in (catalog, starters):
        monkeypatch.setattr(module, "COURSE_DIRECTORY", workspace.root)
    workspace.get_start_path(P2).write_text("my work")
    return workspace


@pytest.fixture
def committed(clone):
    if not shutil.which("git"):
        pytest.skip("needs git")
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"
    for arguments in (["init"], ["add", "finish"], ["commit", "-m", "The course"]):
        subprocess.run(["git", *author, *arguments], cwd=clone.root, check=True, capture_output=True)
    return clone


@pytest.mark.parametrize("edit", EDITS)
def test_reset_and_init_use_committed_reference_and_preserve_edit(committed, tmp_path, edit):
    committed.get_reference_path(P2).write_bytes(EDITS[edit])
    assert committed.reset_challenge(P2).read_text() == "my work"
    other = Workspace(tmp_path / "other")
    install_course(other, pytest.fail)
    assert [each.get_start_path(P2).read_text(encoding="utf-8") for each in (committed, other)] == [STARTER] * 2
    assert other.get_reference_path(P2).read_text(encoding="utf-8") == REFERENCE
    assert committed.get_reference_path(P2).read_bytes() == EDITS[edit]


def test_reset_without_git_explains_error_and_restore_still_works(clone):
    clone.reset_challenge(P2)
    clone.get_reference_path(P2).write_bytes(EDITS["a reworded prompt"])
    with pytest.raises(SetupError, match=r"agent\.py, whose lines for TODO 1 .* Restore them .*challenge\.toml"):
        clone.reset_challenge(P2)
    clone.restore_backup(P2)
    assert clone.get_start_path(P2).read_text() == "my work"
