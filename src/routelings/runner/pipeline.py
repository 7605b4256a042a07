"""The execution pipeline. Every job that runs a router or a model goes through it."""

import inspect
import pkgutil
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

from pydantic_ai.models import Model
from routelings.core.errors import SetupError
from routelings.models.current import override_models
from routelings.models.registry import build_model
from routelings.runner.capabilities import intercept_models
from routelings.runner.case import CaseOptions, RunningCase, get_current_case
from routelings.runner.error_reports import RouterViolationError, explain_provider_error
from routelings.runner.events import ABSTAIN_LABEL, LOADING_CASE_INDEX, CaseId, ErrorReport, RouterLoaded, sum_costs
from routelings.runner.jobs import USER_SIDE, JobFailedError, NetworkAccess, NetworkPolicy, PipelineJob, StopAt
from routelings.runner.network import deny_network, install_audit_hook, isolate_from_network
from routelings.runner.outcome import CaseOutcome
from routelings.runner.record import CaseRecord, compute_total_cost
from routelings.runner.router import LoadedRouter, load_router
from routelings.runner.supervisor import convert_answer, supervise_case

_DEFAULT_OPTIONS = CaseOptions()
_FIRST_CASE = CaseId(USER_SIDE, 0)


@dataclass(frozen=True, kw_only=True)
class CaseResult:
    """The worker-side result of a finished case."""

    record: CaseRecord
    stop_at: StopAt
    provider_error: Exception | None
    denied_access: NetworkAccess | None

    def to_outcome(self) -> CaseOutcome:
        record = self.record
        requests = [span for span in record.request_spans if not span.is_placeholder]
        outcome = CaseOutcome(
            seconds=record.seconds,
            calls=len(requests),
            input_tokens=sum(span.input_tokens for span in requests),
            output_tokens=sum(span.output_tokens for span in requests),
            cost=compute_total_cost(requests),
            stand_in_cost=sum_costs(span.stand_in_cost for span in requests if not span.error),
            models=tuple(span.name for span in requests if not span.error),
        )
        if self.provider_error:  # a route printed after a provider error is not a prediction
            problem = ErrorReport.from_setup_error(explain_provider_error(self.provider_error))
            return replace(outcome, error=problem.summary, provider_failed=True)
        routes = record.routes if self.stop_at is StopAt.ALL_ROUTES else record.routes[:1]
        labels = tuple(dict.fromkeys(label for route in routes for label in route.labels))
        return replace(
            outcome,
            labels=labels or ((ABSTAIN_LABEL,) if routes else ()),
            reasoning=" ".join(route.reasoning for route in routes),
            confidence=routes[0].classification.confidence if len(routes) == 1 and not routes[0].fallback else None,
            fallback=any(route.fallback for route in routes),
            error=record.problem.summary if record.problem else "",
            answer=record.text if self.stop_at is StopAt.ANSWER else "",
        )


class ExecutionPipeline:
    """Loads routers and runs cases with a job's options. Use it inside `open_pipeline`."""

    def __init__(self, job: PipelineJob[Any]) -> None:
        self.job = job
        self.denied_accesses: set[NetworkAccess] = set()  # of every case and thread

    async def load_router(
        self, path: Path, options: CaseOptions = _DEFAULT_OPTIONS, *, side: str = USER_SIDE, source: str | None = None
    ) -> LoadedRouter:
        """Raises `JobFailedError` if the file's top level fails. `source` replaces the file's content."""
        routers: list[LoadedRouter] = []

        async def execute_module() -> None:
            routers.append(load_router(path, source))

        case = RunningCase(CaseId(side, LOADING_CASE_INDEX), path.parent, self.job, options)
        await supervise_case(case, "", execute_module)
        if problem := case.record.problem:
            raise JobFailedError(problem if problem.file else replace(problem, file=str(path)))
        options.emit(RouterLoaded(side, routers[0].metadata))
        return routers[0]

    async def run_case(
        self,
        router: LoadedRouter,
        query: str,
        options: CaseOptions = _DEFAULT_OPTIONS,
        *,
        id: CaseId = _FIRST_CASE,
        keywords: Mapping[str, Any] | None = None,
        handle: Callable[..., Any] | None = None,
    ) -> CaseResult:
        """An exception in the router becomes the record's `problem`. `handle` replaces the file's own."""
        handle = handle or router.handle

        async def compute_answer() -> str | None:
            value = handle(query, **keywords or {})
            return convert_answer(await value if inspect.isawaitable(value) else value, handle, router.path.parent)

        router.imports.activate()
        return await self._supervise_case(RunningCase(id, router.path.parent, self.job, options), query, compute_answer)

    async def run_function(self, function: Callable[[], Awaitable[None]], options: CaseOptions) -> CaseResult:
        """Run routelings' own model requests, such as a judge's, as a case."""
        return await self._supervise_case(RunningCase(_FIRST_CASE, self.job.root, self.job, options), "", function)

    def deny_network(self) -> AbstractContextManager[None]:
        """Apply `NetworkPolicy.DENY` within the block, whatever the job's policy."""
        return deny_network(self.handle_denial)

    def handle_denial(self, access: NetworkAccess) -> NoReturn:
        self.denied_accesses.add(access)
        if case := get_current_case():
            case.denied_access = case.denied_access or access
        raise RouterViolationError(self.job.describe_denial(access))  # an SDK would retry after an ordinary exception

    async def _supervise_case(
        self, case: RunningCase, query: str, compute_answer: Callable[[], Awaitable[str | None]]
    ) -> CaseResult:
        await supervise_case(case, query, compute_answer)
        return CaseResult(
            record=case.record,
            stop_at=self.job.stop_at,
            provider_error=case.provider_error,
            denied_access=case.denied_access,
        )


@contextmanager
def open_pipeline(job: PipelineJob[Any]) -> Iterator[ExecutionPipeline]:
    """Apply the job's `network_policy` and `model_override`, and intercept every model request, within the block."""
    install_audit_hook()
    pipeline = ExecutionPipeline(job)
    builder = pkgutil.resolve_name(job.model_override) if job.model_override else build_model
    is_denied = job.network_policy is NetworkPolicy.DENY
    # An untraced offline job has no spans or paid requests to record; the audit hook blocks any that bypass it.
    is_untraced_offline = is_denied and not job.traced and not job.model_override
    with (
        isolate_from_network(pipeline.handle_denial) if is_denied else nullcontext(),
        override_models(builder=cache(partial(_build_model_or_record_error, builder))),
        intercept_models(traced=job.traced, only_own_models=is_untraced_offline),
    ):
        yield pipeline


def _build_model_or_record_error(builder: Callable[[str], Model], spec: str) -> Model:
    try:
        return builder(spec)
    except SetupError as error:
        if case := get_current_case():
            case.record_provider_error(error)
        raise
