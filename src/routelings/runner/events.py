"""The events that the worker emits while a job runs, and their payloads."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, Self

from routelings.core.errors import SetupError, to_setup_error
from routelings.core.redaction import redact
from routelings.core.suggestions import Suggestion


class CaseId(NamedTuple):
    side: str  # which router ran the case: USER_SIDE or REFERENCE_SIDE
    number: int


LOADING_CASE_INDEX = -1  # `CaseId.number` of the case that executes a file's top level
ABSTAIN_LABEL = "?"  # represents a route with no labels


@dataclass(frozen=True, kw_only=True)
class ErrorReport:
    """A picklable description of a failure: its message, a suggested fix and its source location."""

    message: str
    fix: str = ""
    file: str | None = None
    line: int | None = None
    source: str = ""
    # "setup": the cause is outside the router. "runaway": the router exceeded a limit or crashed the worker.
    kind: Literal["error", "setup", "runaway"] = "error"
    suggestion: Suggestion | None = None  # the typed form of `fix`, if it has one

    @classmethod
    def from_setup_error(cls, error: SetupError | OSError) -> Self:
        setup_error = to_setup_error(error)
        return cls(
            message=redact(setup_error.cause),
            fix=redact(setup_error.fix),
            kind="setup",
            suggestion=setup_error.suggestion,
        )

    @property
    def location(self) -> str:
        """The last two path components and the line number, such as "start/agent.py, line 40"."""
        file = "/".join(PurePath(self.file or "").parts[-2:])
        return f"{file}, line {self.line}" if self.line else file

    @property
    def summary(self) -> str:
        return f"{self.location}{': ' if self.file else ''}{self.message} {self.fix}".strip()


@dataclass(frozen=True, kw_only=True)
class ClassificationDetails:
    """The candidate labels and scores of one classifier response."""

    options: tuple[str, ...] = ()
    confidence: float | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    explanation: Any = None  # the matcher's explanation of how it parsed the prompt
    top_words: tuple[str, ...] | None = None  # the words that weighed most; None unless the classifier is trained


@dataclass(frozen=True, kw_only=True)
class Route:
    """A parsed `[route]` line. Empty `labels` means that the router abstained."""

    labels: tuple[str, ...]
    reasoning: str = ""
    fallback: bool = False
    line: str = ""
    classification: ClassificationDetails = field(default_factory=ClassificationDetails)
    provider_error: str = ""  # the cause of a provider error that the router caught before it printed this line

    @property
    def is_after_provider_error(self) -> bool:
        return bool(self.provider_error)


@dataclass(frozen=True, kw_only=True)
class Span:
    """An agent's run, a tool call or a model request. Times are seconds from the start of the case."""

    id: int
    parent_id: int | None
    kind: Literal["agent", "tool", "chat"]
    name: str  # the agent's or tool's name; for a model request, the model name
    start: float
    end: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # US dollars; None if unknown
    stand_in_cost: float | None = None  # US dollars at a built-in model's stand-in price; None for any other model
    cached: bool = False
    is_placeholder: bool = False  # no model was called: the job needs only routes
    instructions: str = ""
    prompt: str = ""
    reply: str = ""
    error: str = ""


def sum_costs(costs: Iterable[float | None]) -> float | None:
    """Return the sum in US dollars, or None if any cost is unknown."""
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total


@dataclass(frozen=True, kw_only=True)
class RouterInfo:
    """The metadata of a router file: its exports and the options that its `handle` accepts."""

    queries: tuple[str, ...] = ()
    accepts_history: bool = False
    profiles: tuple[str, ...] = ()
    strategies: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    declared_model: str | None = None  # a standalone file's ROUTER_MODEL

    def validate_options(self, file_name: str, keywords: Mapping[str, Any]) -> None:
        """Raise `SetupError` if `keywords` selects a strategy or a profile that the router does not define."""
        strategy = keywords.get("strategy")
        for kind, selected_names, valid_names in (
            ("strategy", [strategy] if strategy else [], self.strategies),
            ("profile", keywords.get("profiles") or [], self.profiles),
        ):
            for name in selected_names:
                if name not in valid_names:
                    fix = (
                        f"Choose from: {', '.join(valid_names)}."
                        if valid_names
                        else f"The file defines no {kind} options."
                    )
                    raise SetupError(f"{file_name} has no {kind} {name!r}.", fix)


class JobEvent:
    """Base class of the events that a job emits. Other layers define subclasses too."""


@dataclass(frozen=True)
class RouterLoaded(JobEvent):
    side: str
    metadata: RouterInfo


@dataclass(frozen=True)
class DownloadProgress(JobEvent):
    label: str
    downloaded_bytes: int
    total_bytes: int


@dataclass(frozen=True)
class CaseEvent(JobEvent):
    case: CaseId


@dataclass(frozen=True)
class CaseStarted(CaseEvent):
    query: str


@dataclass(frozen=True)
class LinePrinted(CaseEvent):
    line: str


@dataclass(frozen=True)
class RouteSelected(CaseEvent):
    route: Route


@dataclass(frozen=True)
class TokenStreamed(CaseEvent):
    span_id: int
    text: str


@dataclass(frozen=True)
class SpanUpdated(CaseEvent):
    """Emitted when a span starts, and again when it ends."""

    span: Span


@dataclass(frozen=True, kw_only=True)
class CaseEnded(CaseEvent):
    answer: str | None
    seconds: float
    problem: ErrorReport | None = None
    stopped: bool = False  # ended early by `stop_at`, at its route or before its first answer


EventHandler = Callable[[JobEvent], None]


def ignore_event(event: JobEvent) -> None:
    """A no-op `EventHandler`."""
