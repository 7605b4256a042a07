"""Aggregate a job's events into one record per case."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from routelings.runner.events import (
    LOADING_CASE_INDEX,
    CaseEnded,
    CaseEvent,
    CaseId,
    CaseStarted,
    ErrorReport,
    JobEvent,
    LinePrinted,
    Route,
    RouteSelected,
    Span,
    SpanUpdated,
    TokenStreamed,
    sum_costs,
)


@dataclass(frozen=True, kw_only=True)
class TraceStep:
    """One row of a trace: an agent run or a tool call, with its direct model requests."""

    span: Span
    depth: int
    request_spans: tuple[Span, ...]


def compute_total_cost(request_spans: Iterable[Span]) -> float | None:
    return sum_costs(request_span.cost for request_span in request_spans)


@dataclass(kw_only=True)
class CaseRecord:
    """The accumulated events of one query through one router."""

    query: str = ""
    routes: list[Route] = field(default_factory=list)
    printed_lines: list[str] = field(default_factory=list)
    route_line_offsets: list[int] = field(default_factory=list)  # per route, its position in `printed_lines`
    spans: dict[int, Span] = field(default_factory=dict)
    streams: dict[int, str] = field(default_factory=dict)  # the streamed text by span ID
    answer: str | None = None
    problem: ErrorReport | None = None
    seconds: float = 0.0
    done: bool = False
    stopped: bool = False

    def apply_event(self, event: CaseEvent) -> None:
        match event:
            case CaseStarted():
                self.query = event.query
            case LinePrinted():
                self.printed_lines.append(event.line)
            case RouteSelected():
                self.routes.append(event.route)
                self.route_line_offsets.append(len(self.printed_lines))
            case TokenStreamed():
                self.streams[event.span_id] = self.streams.get(event.span_id, "") + event.text
            case SpanUpdated():
                self.spans[event.span.id] = event.span
            case CaseEnded():
                self.answer = event.answer
                self.problem = event.problem
                self.seconds = event.seconds
                self.done = True
                self.stopped = event.stopped

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of the first route."""
        return self.routes[0].labels if self.routes else ()

    @property
    def all_labels(self) -> tuple[str, ...]:
        return tuple(label for route in self.routes for label in route.labels)

    @property
    def text(self) -> str:
        """The answer, whether `handle` returned it or printed it."""
        return "\n".join(self.printed_lines) if self.answer is None else self.answer

    @property
    def agent_names(self) -> list[str]:
        return [span.name for span in self.spans.values() if span.kind == "agent"]

    @property
    def request_spans(self) -> list[Span]:
        return [span for span in self.spans.values() if span.kind == "chat"]

    def build_trace(self, parent_id: int | None = None, depth: int = 0) -> list[TraceStep]:
        """Return the steps under the span `parent_id` in depth-first order."""
        steps: list[TraceStep] = []
        for span in self.spans.values():
            if span.parent_id == parent_id and span.kind != "chat":
                request_spans = tuple(request for request in self.request_spans if request.parent_id == span.id)
                steps.append(TraceStep(span=span, depth=depth, request_spans=request_spans))
                steps += self.build_trace(span.id, depth + 1)
        return steps

    def to_history_turn(self) -> tuple[str, str, str]:
        """Return this case as an item of `history`: (query, route, answer)."""
        return self.query, ",".join(self.labels), self.text


@dataclass
class JobTranscript:
    """The records of all cases of a job."""

    cases: dict[CaseId, CaseRecord] = field(default_factory=dict)

    def apply_event(self, event: JobEvent) -> None:
        if isinstance(event, CaseEvent):
            self.cases.setdefault(event.case, CaseRecord()).apply_event(event)

    def get_records(self, side: str) -> list[CaseRecord]:
        return [
            record for case, record in self.cases.items() if case.side == side and case.number != LOADING_CASE_INDEX
        ]
