"""Estimate a run's cost, and select its concurrency."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from routelings.lab.experiments.jobs import RequestEstimate, RouterMetadata
from routelings.models.settings import Settings
from routelings.models.specs import GGUF_PREFIX, get_trained_path, is_local, uses_matcher
from routelings.runner.events import sum_costs
from routelings.runner.jobs import FreeTextPolicy

PAID_SAMPLE_SIZE = 200
DEFAULT_CONCURRENCY = 4
MATCHER_CONCURRENCY = 16  # amortizes the event loop's overhead over many agent runs
_SEQUENTIAL_SPEC_PREFIXES = (GGUF_PREFIX, "ollama:")  # concurrent requests would queue on the server and time out


@dataclass(frozen=True, kw_only=True)
class CostEstimate:
    models: tuple[str, ...]  # empty if the router configures its own provider
    call_count: int
    token_count: int | None
    cost: float | None
    unknown_reason: str = ""  # set if `call_count` cannot be estimated either


def may_cost_money(metadata: RouterMetadata, settings: Settings) -> bool:
    return settings.is_paid or metadata.has_own_provider or not all(map(is_local, metadata.specs))


def estimate_requests(requests: Iterable[tuple[RequestEstimate, int]]) -> CostEstimate:
    """Sum the paid `requests`, given as (estimate, request count) pairs."""
    paid_requests = [
        (request, request_count) for request, request_count in requests if request_count and not is_local(request.spec)
    ]
    return CostEstimate(
        models=tuple(sorted({request.spec for request, _ in paid_requests})),
        call_count=sum(request_count for _, request_count in paid_requests),
        token_count=sum(
            (request.input_tokens + request.output_tokens) * request_count for request, request_count in paid_requests
        ),
        cost=sum_costs(
            None if request.cost is None else request.cost * request_count for request, request_count in paid_requests
        ),
    )


def estimate_run(
    metadata: RouterMetadata, settings: Settings, query_counts: Mapping[str | None, int]
) -> CostEstimate | None:
    """Return None if the run is certain to be free. `query_counts` is keyed by variant."""
    if not may_cost_money(metadata, settings) or not any(query_counts.values()):
        return None
    observed = estimate_requests(
        (request, request_count) for name, request_count in query_counts.items() for request in metadata.requests[name]
    )
    if observed.call_count and not metadata.has_own_provider:
        return observed
    # The stub model received no paid request, but other queries may take another code path.
    models = () if metadata.has_own_provider else {settings.model, settings.small_model}
    paid_models = tuple(sorted(spec for spec in models if not is_local(spec)))
    return CostEstimate(
        models=paid_models, call_count=observed.call_count + sum(query_counts.values()), token_count=None, cost=None
    )


def select_routing_concurrency(metadata: RouterMetadata, settings: Settings) -> int:
    needs_text = metadata.free_text_policy is FreeTextPolicy.BEFORE_ROUTE
    only_encoders = all(uses_matcher(spec) or get_trained_path(spec) for spec in metadata.specs)
    if metadata.specs and only_encoders and not needs_text and not may_cost_money(metadata, settings):
        return MATCHER_CONCURRENCY
    return select_default_concurrency(metadata.specs)


def select_default_concurrency(specs: Iterable[str]) -> int:
    return 1 if any(spec.startswith(_SEQUENTIAL_SPEC_PREFIXES) for spec in specs) else DEFAULT_CONCURRENCY
