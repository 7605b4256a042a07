"""The jobs that a front end submits to the worker. Other layers define subclasses too."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from routelings.models.settings import Settings
from routelings.runner.events import ErrorReport

USER_SIDE = "yours"
REFERENCE_SIDE = "reference"


class JobFailedError(Exception):
    """The job ended with the error that `problem` describes."""

    def __init__(self, problem: ErrorReport) -> None:
        super().__init__(problem)
        self.problem = problem


class JobCancelledError(Exception):
    """The front end cancelled the job or closed the worker."""


@dataclass(frozen=True, kw_only=True)
class Job[Result]:
    """A picklable request. The worker imports `handler` and awaits `handler(job, emit)` for the result."""

    handler: ClassVar[str]  # "module:function"; a string, so that front ends do not import its dependencies
    traced: ClassVar[bool] = True  # whether spans cover agents and tools, and hold prompts and responses

    root: Path
    settings: Settings
    path: Path | None = None  # the router file, if the job has one
    timeout_seconds: float = 60.0  # the longest time that a router may run without a model request

    @property
    def uses_temporary_directory(self) -> bool:
        """Whether the working directory is a temporary one, so that the router's relative writes are discarded."""
        return True


class StopAt(StrEnum):
    """How far a case runs. The values are part of the names of stored journals."""

    LOADED = "loaded"  # no case runs
    FIRST_ROUTE = "first route"
    ALL_ROUTES = "every route"  # to the end, with a placeholder for each text response after the first route
    ANSWER = "answer"


class NetworkPolicy(Enum):
    ALLOW = auto()
    DENY = auto()  # no provider request, connection or child process; routelings' model downloads are exempt


class FreeTextPolicy(Enum):
    """Whether a request for free text is sent, unless `stop_at` is `ANSWER`. A blocked request stops its case."""

    BEFORE_ROUTE = auto()  # it may be a classification request
    BEFORE_STRUCTURED_OUTPUT = auto()
    NEVER = auto()


type NetworkAccess = Literal["model", "connection", "process"]

STUB_MODELS = "routelings.runner.model_overrides:build_stub_model"
MATCHER_ONLY = "routelings.runner.model_overrides:build_matcher_only_model"


@dataclass(frozen=True, kw_only=True)
class PipelineJob[Result](Job[Result]):
    """The options of the execution pipeline. A subclass adds its inputs, and its handler the post-processing."""

    stop_at: StopAt = StopAt.ANSWER
    network_policy: NetworkPolicy = NetworkPolicy.DENY
    model_override: str | None = None  # "module:function" that builds a spec's model instead of `build_model`
    concurrency: int = 1
    free_text_policy: FreeTextPolicy = FreeTextPolicy.BEFORE_ROUTE

    def describe_denial(self, access: NetworkAccess) -> ErrorReport:
        """Build the error report for an `access` that `NetworkPolicy.DENY` blocked."""
        action = "starts a program" if access == "process" else "uses the network"
        return ErrorReport(
            message=f"No preview: the file {action}, which may cost money.",
            fix="Send the ticket to run the file in full.",
        )


@dataclass(frozen=True, kw_only=True)
class RunQueriesJob(PipelineJob[None]):
    """Run queries through a router, and through its reference if there is one."""

    handler = "routelings.runner.handlers:run_queries"

    path: Path
    network_policy: NetworkPolicy = NetworkPolicy.ALLOW
    source: str | None = None  # unsaved text to run in place of the file
    reference: Path | None = None
    queries: tuple[str, ...] | None = None  # None: the file's QUERIES
    keywords: Mapping[str, Any] = field(default_factory=dict)

    @property
    def uses_temporary_directory(self) -> bool:
        return self.stop_at is not StopAt.ANSWER

    def to_preview(self) -> Self:
        """Return a copy that denies network access and stops each case at its first request for free text."""
        return replace(
            self, stop_at=StopAt.ALL_ROUTES, network_policy=NetworkPolicy.DENY, free_text_policy=FreeTextPolicy.NEVER
        )


@dataclass(frozen=True, kw_only=True)
class DownloadModelsJob(Job[None]):
    """Download the main model's chat weights, or with `matcher_only` the matcher's encoder."""

    handler = "routelings.runner.handlers:download_models"

    matcher_only: bool = False


@dataclass(frozen=True, kw_only=True)
class ValidateProviderJob(Job[None]):
    """Fail if pydantic-ai cannot create the provider's model for `spec`. Sends no request."""

    handler = "routelings.runner.handlers:validate_provider"

    spec: str
