"""Versioned JSON and JSON Lines files in a workspace's state directory.

Writes are atomic, and read-modify-write cycles hold an inter-process lock. Damaged content is quarantined, never
deleted. An older version is migrated when it is read, and a newer version is never overwritten.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from routelings.core.errors import SetupError
from routelings.core.files import create_quarantine_path, quarantine_file, write_atomically
from routelings.core.text import format_count
from routelings.core.workspace import WorkspacePaths

LOCK_TIMEOUT_SECONDS = 10

type Document = dict[str, Any]


class DamagedContentError(Exception):
    """The content is not JSON, or does not match its format."""


class NewerFormatError(SetupError):
    """A later release wrote the file."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was written by a newer routelings.", "Upgrade routelings to open it.")
        self.path = path


@dataclass(frozen=True, kw_only=True)
class StoredFormat[Value]:
    """The mapping between a value and its JSON object. The version is stored under the key "format".

    `encode` and `decode` spell out every key, so that renaming a field cannot change the format. `decode` rejects a
    document by raising `ValueError`, `LookupError`, `TypeError` or `AttributeError`.
    """

    version: int
    encode: Callable[[Value], Document]
    decode: Callable[[Document], Value]
    migrations: Mapping[int, Callable[[Document], Document]] = field(default_factory=dict)  # from version N to N + 1

    def __post_init__(self) -> None:
        if missing := [version for version in range(1, self.version) if version not in self.migrations]:
            raise ValueError(f"version={self.version} requires migrations from the versions {missing}")

    def serialize(self, value: Value, *, indent: int | None = None) -> bytes:
        text = json.dumps({"format": self.version, **self.encode(value)}, ensure_ascii=False, indent=indent)
        return text.encode(errors="backslashreplace")  # a lone surrogate becomes its JSON escape

    def parse(self, content: bytes, path: Path) -> Value:
        """Decode `content`, which was read from `path`. Raises `DamagedContentError` or `NewerFormatError`."""
        try:
            document = json.loads(content)
            if document["format"] > self.version:
                raise NewerFormatError(path)
            for version in range(document["format"], self.version):
                document = self.migrations[version](document)
            return self.decode(document)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise DamagedContentError(path) from error


def create_state_lock(workspace: WorkspacePaths) -> AbstractContextManager[object]:
    """Return the lock that all stores of `workspace` share. Entering it can raise `TimeoutError`; do not nest two."""
    from filelock import FileLock  # slow to import, and most commands only read

    return FileLock(workspace.prepare_state_path("store.lock"), timeout=LOCK_TIMEOUT_SECONDS)


@dataclass(frozen=True, kw_only=True)
class _StateFile[Value]:
    workspace: WorkspacePaths
    name: str  # relative to the state directory
    format: StoredFormat[Value]
    on_notice: Callable[[str], None]  # receives a message when content is quarantined

    @cached_property
    def path(self) -> Path:
        return self.workspace.state_directory / self.name

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)


@dataclass(frozen=True, kw_only=True)
class VersionedJsonStore[Value, Default](_StateFile[Value]):
    """One JSON document. Methods raise `OSError` or `NewerFormatError`."""

    default: Default  # the value of a missing or damaged file

    def read(self) -> Value | Default:
        try:
            return self._parse_file()
        except DamagedContentError:
            with create_state_lock(self.workspace):  # another process may have replaced the file since
                return self._parse_or_quarantine_file()

    def update(self, transform: Callable[[Value | Default], Value]) -> Value:
        """Store and return `transform(current value)`. `transform` must be pure, since it may be called twice."""
        current = self.read()
        if (value := transform(current)) == current:
            return value
        with create_state_lock(self.workspace):
            value = transform(self._parse_or_quarantine_file())
            self.overwrite(value)
        return value

    def overwrite(self, value: Value) -> None:
        """Write without locking or checking the existing version: only for a file that has a single writer."""
        write_atomically(self.workspace.prepare_state_path(self.name), self.format.serialize(value, indent=1))

    def _parse_file(self) -> Value | Default:
        try:
            return self.format.parse(self.path.read_bytes(), self.path)
        except FileNotFoundError:
            return self.default

    def _parse_or_quarantine_file(self) -> Value | Default:
        try:
            return self._parse_file()
        except DamagedContentError:
            quarantine_path = quarantine_file(self.path)
            self.on_notice(
                f"{self.workspace.format_path(self.path)} was damaged and has been moved to {quarantine_path.name}."
            )
            return self.default


@dataclass(frozen=True, kw_only=True)
class JsonLinesContent[Value]:
    values: list[Value]  # in file order
    newer_line_count: int = 0  # skipped lines that a later release wrote; they stay in the file


@dataclass(frozen=True, kw_only=True)
class VersionedJsonLinesStore[Value](_StateFile[Value]):
    """An append-only file with one versioned document per line, so that damage affects single lines."""

    def read(
        self, *, predicate: Callable[[Value], bool] | None = None, limit: int | None = None
    ) -> JsonLinesContent[Value]:
        """Return the last `limit` values that satisfy `predicate`, and repair the file if a parsed line is damaged."""
        values: list[Value] = []
        newer_line_count = 0
        is_damaged = False
        for line in reversed(self._read_lines()):
            if len(values) == limit:
                break
            try:
                value = self.format.parse(line, self.path)
            except NewerFormatError:
                newer_line_count += 1
            except DamagedContentError:
                is_damaged = True
            else:
                if predicate is None or predicate(value):
                    values.append(value)
        if is_damaged:
            self.repair()
        return JsonLinesContent(values=values[::-1], newer_line_count=newer_line_count)

    def append(self, values: Sequence[Value]) -> bool:
        """Append all of `values` or none. Return whether the file ended in a partial line, left by a killed writer."""
        if not values:
            return False
        with create_state_lock(self.workspace):
            return self.append_without_lock(values)

    def append_without_lock(self, values: Sequence[Value]) -> bool:
        """Like `append`, for a hot path. A concurrent `repair` can lose these lines."""
        content = b"".join(self.format.serialize(value) + b"\n" for value in values)
        with self._writable_path.open("a+b", buffering=0) as file:
            original_size = file.seek(0, os.SEEK_END)
            file.seek(max(original_size - 1, 0))
            if has_partial_line := file.read(1) not in (b"", b"\n"):
                content = b"\n" + content
            try:
                while content:
                    content = content[file.write(content) :]
            except OSError:
                file.truncate(original_size)
                raise
        return has_partial_line

    def repair(self) -> None:
        """Move the damaged lines to a quarantine file. An `OSError` is reported through `on_notice`, not raised."""
        display_path = self.workspace.format_path(self.path)
        quarantine_path = create_quarantine_path(self.path)
        intact_lines: list[bytes] = []
        damaged_lines: list[bytes] = []
        try:
            with create_state_lock(self.workspace):  # parse again: a partial line may have been an append in progress
                for line in self._read_lines():
                    (damaged_lines if self._is_damaged(line) else intact_lines).append(line + b"\n")
                if not damaged_lines:
                    return
                write_atomically(quarantine_path, b"".join(damaged_lines))
                write_atomically(self.path, b"".join(intact_lines))
        except OSError as error:
            reason = error.strerror or "it is locked"
            self.on_notice(f"Skipped damaged lines of {display_path}, and could not quarantine them: {reason}.")
        else:
            self.on_notice(
                f"Moved {format_count(len(damaged_lines), 'damaged line')} of {display_path} to {quarantine_path.name}."
            )

    @cached_property
    def _writable_path(self) -> Path:
        self.workspace.prepare_state_path(self.name).parent.mkdir(exist_ok=True)
        return self.path

    def _read_lines(self) -> list[bytes]:
        try:
            return [line for line in self.path.read_bytes().splitlines() if line]
        except FileNotFoundError, NotADirectoryError:
            return []

    def _is_damaged(self, line: bytes) -> bool:
        try:
            self.format.parse(line, self.path)
        except NewerFormatError:
            return False
        except DamagedContentError:
            return True
        return False
