"""The results of an unfinished run, appended one per line as they arrive, so that the run can be resumed."""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from routelings.core.errors import explain_os_error
from routelings.core.store import Document, NewerFormatError, StoredFormat, VersionedJsonLinesStore
from routelings.lab.experiments.context import ExperimentContext

MAX_JOURNAL_COUNT = 30


class JsonEncodable(Protocol):
    def to_json(self) -> Document: ...


class ResultJournal[Result: JsonEncodable]:
    """`name` must change with anything that could change a result."""

    def __init__(self, context: ExperimentContext, name: str, decode: Callable[[Document], Result]) -> None:
        stored_format = StoredFormat[tuple[str, Result]](
            version=1,
            encode=lambda entry: {"key": entry[0], "result": entry[1].to_json()},
            decode=lambda document: (str(document["key"]), decode(document["result"])),
        )
        self._store = VersionedJsonLinesStore(
            workspace=context.workspace,
            name=f"unfinished/{name}.jsonl",
            format=stored_format,
            on_notice=context.on_notice,
        )
        self.path = self._store.path
        self._on_notice = context.on_notice
        self._has_pruned = False
        self._is_writable = True

    def read_results(self) -> dict[str, Result]:
        """Return the results by task key. Damaged lines are quarantined, so their tasks run again."""
        content = self._store.read()
        if content.newer_line_count:
            raise NewerFormatError(self.path)
        return dict(content.values)

    def append_result(self, key: str, result: Result) -> None:
        """A write error is reported once and does not stop the run."""
        if not self._is_writable:
            return
        if not self._has_pruned:
            self._prune_old_journals()
        try:
            self._store.append_without_lock([(key, result)])  # `lock_run` excludes a second paid writer
        except OSError as error:
            self._is_writable = False
            self._on_notice(f"This run could not be resumed if it stops now. {explain_os_error(error).cause}")

    def delete_file(self) -> None:
        with suppress(OSError):
            self._store.delete()

    def _prune_old_journals(self) -> None:
        self._has_pruned = True
        with suppress(OSError):  # another process may be pruning too
            paths = sorted(self.path.parent.glob("*.jsonl"), key=lambda path: path.stat().st_mtime)
            for path in paths[:-MAX_JOURNAL_COUNT]:
                if path != self.path:
                    path.unlink()
