"""The control messages between a front end and the worker. Pickle is safe here: the worker is a child process."""

from dataclasses import dataclass
from typing import Any

from routelings.runner.events import ErrorReport
from routelings.runner.jobs import Job


@dataclass(frozen=True)
class StartJob:
    job: Job[Any]
    working_directory: str


@dataclass(frozen=True)
class CancelJob:
    pass


@dataclass(frozen=True)
class WorkerReady:
    pass


@dataclass(frozen=True, kw_only=True)
class JobFinished:
    result: Any = None
    problem: ErrorReport | None = None
    needs_restart: bool = False  # one of the router's tasks survived cancellation
