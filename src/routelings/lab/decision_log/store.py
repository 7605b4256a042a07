"""The decision log's store: one JSON line per decision, so that corruption is limited to a line."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from types import NoneType

from routelings.core.errors import SetupError
from routelings.core.redaction import create_redactor, redact
from routelings.core.store import Document, StoredFormat, VersionedJsonLinesStore
from routelings.core.text import format_count, truncate_text
from routelings.core.workspace import WorkspacePaths
from routelings.datasets.export import Value, export_rows
from routelings.lab.decision_log.decision import Decision, DecisionFilter, build_decision
from routelings.runner.record import CaseRecord

MAX_TEXT_LENGTH = 20_000

_FILE_NAME = "decisions.jsonl"
_TYPES_BY_KEY: dict[str, tuple[type, ...]] = {
    "query": (str,),
    "reasoning": (str,),
    "fallback": (bool,),
    "confidence": (float, int, NoneType),
    "model": (str,),
    "cost": (float, int, NoneType),
    "router": (str,),
    "source": (str,),
}
COLUMNS = ("time", "query", "route", "reasoning", "fallback", "confidence", "model", "cost", "router", "source")


@dataclass(frozen=True, kw_only=True)
class LogQueryResult:
    decisions: Sequence[Decision] = ()  # oldest first
    has_more: bool = False  # whether older decisions also match
    notes: Sequence[str] = ()


def get_log_path(root: Path) -> Path:
    return WorkspacePaths(root).state_directory / _FILE_NAME


def log_cases(root: Path, router: Path, records: Iterable[CaseRecord], *, source: str) -> str | None:
    """Log each case that printed a route. A write error is returned as a warning, not raised."""
    name = (router.relative_to(root) if router.is_relative_to(root) else router).as_posix()
    decisions = [build_decision(record, router=name, source=source) for record in records if record.routes]
    notices: list[str] = []
    try:
        if append_decisions(root, decisions):
            _open_store(root, notices.append).repair()
    except OSError as error:
        return f"Not added to the decision log, {get_log_path(root)}: {error.strerror or 'it is locked'}."
    return " ".join(notices) or None


def append_decisions(root: Path, decisions: Sequence[Decision]) -> bool:
    """Return whether the log ended in a partial line, as a killed writer leaves it."""
    return _open_store(root, on_notice=lambda _: None).append(decisions)


def read_log(root: Path, decision_filter: DecisionFilter | None = None, *, limit: int | None = None) -> LogQueryResult:
    """Return the newest `limit` decisions that match `decision_filter`. Damaged lines are quarantined."""
    notes: list[str] = []
    try:
        content = _open_store(root, notes.append).read(
            predicate=decision_filter.matches if decision_filter else None,
            limit=None if limit is None else limit + 1,  # the extra decision determines `has_more`
        )
    except OSError as error:
        raise SetupError(f"Cannot read {get_log_path(root)}: {error.strerror}.") from None
    if content.newer_line_count:
        skipped = format_count(content.newer_line_count, "decision")
        notes.append(f"Skipped {skipped} that a newer routelings wrote. Upgrade to see all.")
    has_more = limit is not None and len(content.values) > limit
    return LogQueryResult(decisions=content.values[1:] if has_more else content.values, has_more=has_more, notes=notes)


def build_decision_row(decision: Decision) -> list[Value]:
    """Return the values in the order of `COLUMNS`."""
    return [
        decision.time.isoformat(timespec="seconds"),
        decision.query,
        decision.routes,
        decision.reasoning,
        decision.fallback,
        decision.confidence,
        decision.model,
        decision.cost,
        decision.router,
        decision.source,
    ]


def export_decisions(path: Path, decisions: Iterable[Decision]) -> None:
    """Write labelled data. A fallback is not a prediction, so its `route` is left blank."""
    labelled = (replace(decision, routes=()) if decision.fallback else decision for decision in decisions)
    export_rows(path, COLUMNS, map(build_decision_row, labelled))


def _open_store(root: Path, on_notice: Callable[[str], None]) -> VersionedJsonLinesStore[Decision]:
    decode = partial(_decode_decision, redact_text=create_redactor())
    stored_format = StoredFormat(version=1, encode=_encode_decision, decode=decode)
    return VersionedJsonLinesStore(
        workspace=WorkspacePaths(root), name=_FILE_NAME, format=stored_format, on_notice=on_notice
    )


def _replace_surrogates(text: str) -> str:
    """The log is exported as UTF-8, which cannot encode a lone surrogate."""
    return text.encode(errors="replace").decode()


def _sanitize_text(text: str) -> str:
    return _replace_surrogates(truncate_text(redact(text), MAX_TEXT_LENGTH))


def _encode_decision(decision: Decision) -> Document:
    return {
        "time": decision.time.isoformat(),
        "query": _sanitize_text(decision.query),
        "routes": [_sanitize_text(route) for route in decision.routes],
        "reasoning": _sanitize_text(decision.reasoning),
        "fallback": decision.fallback,
        "confidence": decision.confidence,
        "model": _sanitize_text(decision.model),
        "cost": decision.cost,
        "router": _replace_surrogates(decision.router),
        "source": decision.source,
    }


def _decode_decision(document: Document, *, redact_text: Callable[[str], str]) -> Decision:
    """Redact again, because the release that wrote the line may have recognized fewer secrets."""
    for key, types in _TYPES_BY_KEY.items():
        if not isinstance(document[key], types):
            raise TypeError(f"{key} has the type {type(document[key]).__name__}")
    if not all(isinstance(route, str) for route in document["routes"]):
        raise TypeError("routes contains a value that is not a string")
    time = datetime.fromisoformat(document["time"])
    if time.tzinfo is None:
        raise ValueError("time has no UTC offset")
    return Decision(
        time=time,
        query=redact_text(document["query"]),
        routes=tuple(map(redact_text, document["routes"])),
        reasoning=redact_text(document["reasoning"]),
        fallback=document["fallback"],
        confidence=document["confidence"],
        model=document["model"],
        cost=document["cost"],
        router=document["router"],
        source=document["source"],
    )
