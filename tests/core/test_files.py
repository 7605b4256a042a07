import os
from pathlib import Path

import pytest
from routelings.core.files import write_atomically


def test_only_stale_temporary_files_are_deleted(tmp_path):
    stale = tmp_path / ".a[1].py.0123abcd.tmp"
    in_use = tmp_path / ".a[1].py.4567abcd.tmp"
    unrelated = tmp_path / ".a[1].py.mine.tmp"
    for path in (stale, in_use, unrelated):
        path.touch()
    for path in (stale, unrelated):
        os.utime(path, (0, 0))
    write_atomically(tmp_path / "a[1].py", "new")
    assert set(tmp_path.iterdir()) == {in_use, unrelated, tmp_path / "a[1].py"}


@pytest.mark.parametrize(
    ("failure_count", "expected_content"), [(2, "new"), pytest.param(99, "old", marks=pytest.mark.slow)]
)
def test_replace_is_retried_after_a_permission_error(tmp_path, monkeypatch, failure_count, expected_content):
    path = tmp_path / "file"
    attempts = []
    original_replace = Path.replace
    path.write_text("old")

    def replace_unless_locked(temporary_path, target):
        attempts.append(target)
        if len(attempts) <= failure_count:
            raise PermissionError(13, "Access is denied")
        return original_replace(temporary_path, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    if expected_content == "old":
        with pytest.raises(PermissionError):
            write_atomically(path, "new")
    else:
        write_atomically(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == [expected_content]
