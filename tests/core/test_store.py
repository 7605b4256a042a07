import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from routelings.core import store as store_module
from routelings.core.store import (
    NewerFormatError,
    StoredFormat,
    VersionedJsonLinesStore,
    VersionedJsonStore,
    create_state_lock,
)
from routelings.core.workspace import WorkspacePaths

# Version 1 stored the value as "a", version 2 as "b", and version 3 stores it as "value".
FORMAT = StoredFormat(
    version=3,
    encode=lambda value: {"value": value},
    decode=lambda document: document["value"],
    migrations={1: lambda document: {"b": document["a"]}, 2: lambda document: {"value": document["b"]}},
)
DAMAGED_CONTENTS = [b'{"format": 3, "val', b"\x00\xff", b"[]", b'{"format": 3}', b'{"format": 0}', b'{"format": "3"}']


@pytest.fixture
def notices():
    return []


@pytest.fixture
def document_store(tmp_path, notices):
    return VersionedJsonStore(
        workspace=WorkspacePaths(tmp_path), name="sub/a.json", format=FORMAT, default=0, on_notice=notices.append
    )


@pytest.fixture
def lines_store(tmp_path, notices):
    return VersionedJsonLinesStore(
        workspace=WorkspacePaths(tmp_path), name="sub/a.jsonl", format=FORMAT, on_notice=notices.append
    )


def write_content(store, content):
    store.path.parent.mkdir(parents=True, exist_ok=True)
    store.path.write_bytes(content)


def read_quarantined_contents(store):
    return [path.read_bytes() for path in sorted(store.path.parent.glob("*.damaged-*"))]


def test_reading_and_empty_changes_create_no_file(document_store, lines_store, tmp_path):
    assert document_store.update(lambda value: value) == 0
    assert lines_store.read().values == []
    lines_store.append([])
    assert list(tmp_path.iterdir()) == []


def test_any_text_round_trips(document_store, lines_store):
    text = "café\r\n\u2028\ud83d \\ud83d"
    document_store.update(lambda _: text)
    lines_store.append([text])
    assert document_store.read() == text
    assert lines_store.read().values == [text]


def test_older_versions_are_migrated_in_order(document_store, lines_store):
    write_content(document_store, b'{"format": 1, "a": 7}')
    assert document_store.update(lambda value: value + 1) == 8
    assert json.loads(document_store.path.read_bytes()) == {"format": 3, "value": 8}
    write_content(lines_store, b'{"format": 1, "a": 1}\n{"format": 2, "b": 2}\n')
    lines_store.append([3])
    assert lines_store.read().values == [1, 2, 3]


def test_version_without_a_migration_is_rejected():
    with pytest.raises(ValueError, match=r"version=2 requires migrations from the versions \[1\]"):
        StoredFormat(version=2, encode=dict, decode=dict)


def test_newer_document_is_not_overwritten(document_store):
    write_content(document_store, b'{"format": 4}')
    with pytest.raises(NewerFormatError):
        document_store.update(lambda _: 1)
    assert document_store.path.read_bytes() == b'{"format": 4}'


def test_each_damaged_document_is_quarantined_separately(document_store, notices):
    for content in DAMAGED_CONTENTS:
        write_content(document_store, content)
        assert document_store.read() == 0
    assert read_quarantined_contents(document_store) == DAMAGED_CONTENTS
    assert len(notices) == len(DAMAGED_CONTENTS)


@pytest.mark.parametrize("content", DAMAGED_CONTENTS)
def test_damaged_line_is_quarantined_and_a_newer_line_stays(lines_store, notices, content):
    write_content(lines_store, b'{"format": 4}\n' + content)
    assert lines_store.append([1]) is True
    result = lines_store.read()
    assert result.values == [1]
    assert result.newer_line_count == 1
    assert lines_store.read() == result
    assert read_quarantined_contents(lines_store) == [content + b"\n"]
    assert len(notices) == 1


def test_limit_selects_the_last_matching_values(lines_store):
    lines_store.append(range(10))
    assert lines_store.read(predicate=lambda value: value % 2 == 0, limit=2).values == [6, 8]


def test_failed_repair_returns_the_intact_lines_and_loses_nothing(lines_store, notices, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    content = b'broken\n{"format": 3, "value": 1}\n'
    lines_store.append([0])
    write_content(lines_store, content)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert lines_store.read().values == [1]
    assert lines_store.path.read_bytes() == content
    assert "No space left" in notices[0]


def test_concurrent_updates_are_all_applied(document_store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: document_store.update(lambda value: value + 1), range(12)))
    assert document_store.read() == 12


def test_held_lock_times_out(document_store, monkeypatch):
    monkeypatch.setattr(store_module, "LOCK_TIMEOUT_SECONDS", 0.01)
    with create_state_lock(document_store.workspace), pytest.raises(TimeoutError):
        document_store.update(lambda _: 1)
