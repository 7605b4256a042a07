"""The worker jobs of an experiment, with their results and events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from routelings.core.errors import SetupError
from routelings.core.suggestions import Suggestion
from routelings.lab.experiments.task import BatchTask
from routelings.lab.scaffold.job import ClassifierInfo
from routelings.models.specs import is_local
from routelings.models.trained.mismatch import describe_route_mismatch
from routelings.runner.events import ErrorReport, JobEvent, RouterInfo
from routelings.runner.jobs import STUB_MODELS, FreeTextPolicy, NetworkAccess, PipelineJob

_ACTIONS: dict[NetworkAccess, str] = {
    "model": "calls a provider",
    "connection": "uses the network",
    "process": "starts a program",
}


def build_consent_error(access: NetworkAccess, when: str = "for some queries") -> SetupError:
    return SetupError(f"The router {_ACTIONS[access]} {when}.", Suggestion.APPROVE_SPENDING)


@dataclass(frozen=True, kw_only=True)
class BenchTicket:
    text: str
    routes: tuple[str, ...] = ()  # the expected routes
    facts: tuple[str, ...] = ()  # expected in the answer; "a|b" accepts either alternative


@dataclass(frozen=True, kw_only=True)
class RequestEstimate:
    """The estimated size and cost of one model request."""

    spec: str
    is_free_text: bool
    input_tokens: int
    output_tokens: int
    cost: float | None


@dataclass(frozen=True, kw_only=True)
class RouterMetadata:
    """The result of inspecting a router on a stub model, without paid requests."""

    info: RouterInfo
    fingerprint: str  # of its code, its prompts and its models
    requests: Mapping[str | None, Sequence[RequestEstimate]]  # by variant
    has_own_provider: bool = False  # calls a provider without routelings' models, so the price is unknown
    uses_network: bool = False  # opens connections or starts subprocesses, so its calls cannot be counted
    routes: tuple[str, ...] = ()
    lists_routes: bool = False
    free_text_policy: FreeTextPolicy = FreeTextPolicy.BEFORE_ROUTE
    undescribed_routes: tuple[str, ...] = ()
    example_only_routes: tuple[str, ...] = ()
    example_indices: frozenset[int] = frozenset()  # indices of the job's `texts` that the prompt quotes
    tickets: Sequence[BenchTicket] = ()  # the file's own, or the demo tickets if it is a support desk
    uses_demo_tickets: bool = False
    classifier: ClassifierInfo | None = None  # the first trained classifier that the router calls
    threshold: float | None = None  # the file's THRESHOLD, if it has a trained classifier
    handle_name: str = "handle"  # the key of `handle` in VARIANTS, if it is one of them
    matcher_specs: frozenset[str] = frozenset()  # of the requests in which the matcher selects a label or a tool
    matcher_prompts: frozenset[str] = field(default=frozenset(), repr=False)  # of the same requests

    @property
    def specs(self) -> list[str]:
        return sorted({request.spec for requests in self.requests.values() for request in requests})

    @property
    def route_mismatch(self) -> str:
        """Empty unless the routes differ from the trained classifier's labels."""
        if self.classifier is None:
            return ""
        return describe_route_mismatch(self.classifier.path, self.classifier.labels, self.routes)

    @property
    def notes(self) -> list[str]:
        notes = [self.route_mismatch] if self.route_mismatch else []
        if self.uses_network:
            notes.append(
                "The router uses the network or starts programs itself. Those calls are not counted or priced."
            )
        if self.classifier and not all(
            is_local(request.spec)
            for requests in self.requests.values()
            for request in requests
            if not request.is_free_text
        ):
            notes.append("The estimate is an upper bound: it assumes that the classifier is unsure of every case.")
        return notes


@dataclass(frozen=True, kw_only=True)
class InspectRouterJob(PipelineJob[RouterMetadata]):
    """`network_policy` applies only while the file loads: the trial queries never reach the network.

    A file that cannot load under `DENY` fails with a problem whose suggestion is `APPROVE_SPENDING`.
    """

    handler = "routelings.lab.experiments.inspection:inspect_router"
    traced = False

    path: Path
    model_override: str | None = STUB_MODELS
    texts: Sequence[str] = field(default=(), repr=False)
    compares_variants: bool = False  # run the file's VARIANTS beside its `handle`


@dataclass(frozen=True, kw_only=True)
class BatchJob(PipelineJob[None]):
    """Emits `TaskCompleted` for each task. Raises `SetupError` if a task is left without a result."""

    traced = False

    tasks: Sequence[BatchTask] = field(default=(), repr=False)

    def describe_denial(self, access: NetworkAccess) -> ErrorReport:
        return ErrorReport.from_setup_error(build_consent_error(access, "without approval"))


@dataclass(frozen=True, kw_only=True)
class RunTasksJob(BatchJob):
    handler = "routelings.lab.experiments.handlers:run_tasks"

    path: Path
    metadata: RouterMetadata
    labels: Sequence[str] = ()  # the dataset's labels
    compares_variants: bool = False
    is_scored: bool = True  # if set, a trained classifier predicts its training rows out of fold


@dataclass(frozen=True)
class AttemptFailed(JobEvent):
    """An attempt that a provider error invalidated. Its requests count as spending, but it is never scored."""

    result: Any


@dataclass(frozen=True)
class TaskCompleted(JobEvent):
    key: str
    result: Any


@dataclass(frozen=True)
class BatchPaused(JobEvent):
    """The scheduler is backing off after a rate limit or an outage."""

    cause: str
    seconds: float
