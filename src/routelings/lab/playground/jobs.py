"""The playground's worker job and its result types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from routelings.lab.playground.edits import EditsByPart
from routelings.runner.events import RouterInfo
from routelings.runner.jobs import USER_SIDE, PipelineJob, StopAt
from routelings.runner.record import CaseRecord


class PlaygroundQuery(NamedTuple):
    text: str
    keywords: Mapping[str, Any]


@dataclass(kw_only=True)
class QueryResult:
    """One query's record, and the data extracted from its model requests."""

    record: CaseRecord = field(default_factory=CaseRecord)
    is_blocked: bool = False  # the preview stopped at a chat model or a paid model
    options: tuple[str, ...] = ()
    classifiers: list[str] = field(default_factory=list)
    prompt_parts: dict[str, str] = field(default_factory=dict)  # the unedited text, by part name


@dataclass(frozen=True, kw_only=True)
class PlaygroundResult:
    info: RouterInfo
    default_strategy: str | None
    specialists: tuple[str, ...]  # the labels in the file's `specialists` or `ROUTES`, if defined
    query_results: list[QueryResult]


@dataclass(frozen=True, kw_only=True)
class PlaygroundJob(PipelineJob[PlaygroundResult]):
    """Emits case events only if `stop_at` is `StopAt.ANSWER`."""

    handler = "routelings.lab.playground.handlers:run_tickets"

    path: Path
    queries: tuple[PlaygroundQuery, ...]
    side: str = USER_SIDE
    edits: EditsByPart = field(default_factory=dict)
    is_reference: bool = False

    @property
    def uses_temporary_directory(self) -> bool:
        return self.is_reference or self.stop_at is not StopAt.ANSWER
