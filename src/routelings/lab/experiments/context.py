"""Dependencies and callbacks that a front end passes to an experiment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from routelings.course.workspace import Workspace
from routelings.lab.experiments.estimate import CostEstimate
from routelings.models.settings import Settings
from routelings.runner.events import EventHandler, JobEvent, ignore_event
from routelings.runner.worker import WorkerClient


@dataclass(frozen=True, kw_only=True)
class ConsentRequest:
    description: str
    estimates: Sequence[CostEstimate]  # empty if no paid request is expected


@dataclass(frozen=True, kw_only=True)
class ExperimentContext:
    """Functions that take it block. They raise `SetupError`, `JobFailedError` or `JobCancelledError`."""

    worker: WorkerClient
    workspace: Workspace
    settings: Settings
    has_model_flag: bool = False  # whether `settings.model` came from --model or the app's model dialog
    on_notice: Callable[[str], None]
    # Called before every run; returns whether paid requests are allowed. False with an estimate stops the run.
    request_consent: Callable[[ConsentRequest], bool] = lambda request: False
    before_export: Callable[[Path], None] = lambda path: None
    on_event: EventHandler = ignore_event
    is_cancelled: Callable[[], bool] = bool


@dataclass(frozen=True, kw_only=True)
class BatchProgress(JobEvent):
    title: str
    done_count: int
    total_count: int
    remaining_seconds: float | None = None
    pause_reason: str = ""  # the reason for a pause in progress, if any
