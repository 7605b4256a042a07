"""Submit a challenge's checks to the worker on behalf of a front end."""

from collections.abc import Callable
from dataclasses import dataclass

from routelings.core.errors import SetupError
from routelings.course.catalog import Challenge
from routelings.course.check_report import CheckReport, RunChecksJob
from routelings.course.progress import ProgressStore
from routelings.course.workspace import Workspace
from routelings.models.settings import Settings
from routelings.runner.events import EventHandler, ignore_event
from routelings.runner.jobs import JobFailedError
from routelings.runner.worker import WorkerClient


@dataclass(frozen=True, kw_only=True)
class ChallengeChecker:
    worker: WorkerClient
    workspace: Workspace
    settings: Settings
    progress: ProgressStore

    def check_challenge(
        self,
        challenge: Challenge,
        *,
        finish: bool = False,
        live: bool = False,
        on_event: EventHandler = ignore_event,
        is_cancelled: Callable[[], bool] = bool,
    ) -> CheckReport:
        """Run the checks without saving progress. A broken file gives a failed report; only setup errors raise."""
        job = RunChecksJob(
            root=self.workspace.root,
            settings=self.settings,
            challenge=challenge,
            path=self.workspace.get_challenge_target(challenge, finish=finish).path,
            live=live,
            live_passes=self.progress.read_progress().get_challenge_progress(challenge).live_passes,
        )
        try:
            return self.worker.run_job(job, on_event, is_cancelled)
        except JobFailedError as failure:
            if failure.problem.kind == "setup":
                raise SetupError(failure.problem.summary) from failure
            return CheckReport(challenge=challenge.id, problem=failure.problem)
