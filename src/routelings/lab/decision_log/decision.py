"""One entry of the decision log, and the filters over entries."""

from dataclasses import dataclass
from datetime import UTC, datetime

from routelings.datasets.labels import label_key
from routelings.runner.record import CaseRecord, compute_total_cost


@dataclass(frozen=True, kw_only=True)
class Decision:
    time: datetime
    query: str
    routes: tuple[str, ...]  # empty if the router abstained
    reasoning: str = ""
    fallback: bool = False  # the router marked the route `(fallback)`, or printed it after a provider error
    confidence: float | None = None
    model: str = ""  # the classifier's model name
    cost: float | None = None  # US dollars for the whole query; None if unknown
    router: str = ""
    source: str = ""  # "run" or "play"


def build_decision(record: CaseRecord, *, router: str, source: str) -> Decision:
    reasons = [route.reasoning for route in record.routes if route.reasoning]
    is_after_provider_error = any(route.is_after_provider_error for route in record.routes)
    if is_after_provider_error:
        reasons.insert(0, "provider error before this route")
    is_fallback = is_after_provider_error or any(route.fallback for route in record.routes)
    return Decision(
        time=datetime.now(UTC),
        query=record.query,
        routes=record.all_labels,
        reasoning=" | ".join(reasons),
        fallback=is_fallback,
        confidence=None if is_after_provider_error else record.routes[0].classification.confidence,
        model=record.request_spans[0].name if record.request_spans else "",
        cost=compute_total_cost(record.request_spans),
        router=router,
        source=source,
    )


@dataclass(frozen=True, kw_only=True)
class DecisionFilter:
    """Matches a decision that satisfies every field that is set."""

    routes: tuple[str, ...] = ()  # matches any of these; "?" matches an abstention
    search: str = ""  # in the query or the reasoning
    model: str = ""
    router: str = ""  # the file name, without its directory
    since: datetime | None = None
    fallbacks_only: bool = False
    confidence_below: float | None = None

    def matches(self, decision: Decision) -> bool:
        if self.routes and set(map(label_key, self.routes)).isdisjoint(map(label_key, decision.routes or "?")):
            return False
        return (
            self.search.casefold() in f"{decision.query}\n{decision.reasoning}".casefold()
            and self.model.casefold() in decision.model.casefold()
            and self.router in ("", decision.router.rpartition("/")[2])
            and (self.since is None or decision.time >= self.since)
            and (decision.fallback or not self.fallbacks_only)
            and (
                self.confidence_below is None
                or (decision.confidence is not None and decision.confidence < self.confidence_below)
            )
        )
