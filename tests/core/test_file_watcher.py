import os
import time

import pytest
from routelings.core import file_watcher
from routelings.core.file_watcher import FileWatcher


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(file_watcher, "_LISTING_INTERVAL_SECONDS", -1)
    path = tmp_path / "router.py"
    path.write_text("a = 1")
    return path


def create_deadline_predicate(seconds):
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() > deadline


def test_change_is_reported_until_it_is_consumed(path):
    watcher = FileWatcher(path)
    assert not watcher.has_changed()
    path.write_text("a = 2")
    assert watcher.has_changed()
    assert watcher.consume_change()
    assert not watcher.consume_change()


def test_new_content_with_the_same_size_and_modification_time_is_a_change(path):
    mtime_ns = path.stat().st_mtime_ns
    watcher = FileWatcher(path)
    path.write_text("a = 2")
    os.utime(path, ns=(mtime_ns, mtime_ns))
    assert watcher.has_changed()


def test_same_content_saved_again_is_a_change(path):
    watcher = FileWatcher(path)
    os.utime(path, (1, 1))
    assert watcher.has_changed()


@pytest.mark.parametrize(("name", "expected"), [("helper.py", True), ("excluded.py", False), ("notes.txt", False)])
def test_only_matching_files_are_watched(path, name, expected):
    watcher = FileWatcher(path, pattern="*.py", excluded_paths=[path.with_name("excluded.py")])
    path.with_name(name).touch()
    assert watcher.has_changed() is expected


def test_save_is_incomplete_while_the_file_is_missing(path):
    watcher = FileWatcher(path)
    path.unlink()
    assert not watcher.wait_for_save(create_deadline_predicate(0.05))
    path.write_text("a = 2")
    assert watcher.wait_for_save(create_deadline_predicate(5))
    assert not watcher.has_changed()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="requires named pipes")
def test_named_pipe_is_not_read(tmp_path):
    os.mkfifo(tmp_path / ".env")
    assert not FileWatcher(tmp_path / ".env").has_changed()
