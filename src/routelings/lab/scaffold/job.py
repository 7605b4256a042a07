"""The worker jobs of `new` and `train`, with their results and events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from routelings.datasets.cases import Case
from routelings.lab.training.options import TrainingProgress
from routelings.lab.training.report import TrainingReport
from routelings.runner.events import JobEvent
from routelings.runner.jobs import Job, PipelineJob, StopAt


class JobRunner(Protocol):
    def __call__[Result](self, job: Job[Result], /) -> Result:
        """Submit `job` to the worker and return its result."""


@dataclass(frozen=True, kw_only=True)
class ExampleSelection:
    indices: Mapping[str, Sequence[int]]  # into each label's candidates
    long_text_count: int  # how many of `longest_texts` exceed `max_tokens`
    max_tokens: int


@dataclass(frozen=True, kw_only=True)
class SelectExamplesJob(Job[ExampleSelection]):
    handler = "routelings.lab.scaffold.example_selection:select_route_examples"
    traced = False

    candidates: Mapping[str, Sequence[str]]
    example_count: int
    longest_texts: Sequence[str]


@dataclass(frozen=True)
class SelectionProgress(JobEvent):
    done_count: int
    total_count: int


@dataclass(frozen=True, kw_only=True)
class RouterExports:
    """A file's CLASSIFIER, THRESHOLD and the keys of its ROUTES."""

    classifier_path: Path | None
    threshold: float | None
    routes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ReadRouterJob(PipelineJob[RouterExports]):
    handler = "routelings.lab.scaffold.handlers:read_router"
    traced = False

    path: Path
    stop_at: StopAt = StopAt.LOADED


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
    """The user's choices. The artifact stores them as the defaults of the next training."""

    encoder: str | None = None
    precision: float | None = None
    deleted_routes: tuple[str, ...] = ()  # labels that the user removed from ROUTES


@dataclass(frozen=True, kw_only=True)
class ClassifierInfo:
    path: Path
    labels: tuple[str, ...]
    threshold: float  # the recommended one
    learning_curve: Sequence[tuple[int, float]]  # (training row count, accuracy)
    request: TrainingRequest


@dataclass(frozen=True, kw_only=True)
class ReadClassifierJob(Job[ClassifierInfo | None]):
    """The result is None if the file is missing or damaged."""

    handler = "routelings.lab.scaffold.handlers:read_classifier"

    classifier: Path


@dataclass(frozen=True, kw_only=True)
class TrainedArtifact:
    artifact: bytes = field(repr=False)
    labels: tuple[str, ...]
    report: TrainingReport


@dataclass(frozen=True, kw_only=True)
class TrainJob(Job[TrainedArtifact]):
    handler = "routelings.lab.scaffold.handlers:train_artifact"

    cases: Sequence[Case] = field(repr=False)
    request: TrainingRequest
    timeout_seconds: float = 3600.0  # a solver may hold the GIL, and so block the event loop


@dataclass(frozen=True)
class TrainingProgressed(JobEvent):
    progress: TrainingProgress
