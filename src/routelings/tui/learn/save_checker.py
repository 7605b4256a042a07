"""Waits for a save and checks the challenge, in a background thread."""

from collections.abc import Callable

from routelings.core.errors import SetupError
from routelings.core.file_watcher import FileWatcher
from routelings.course.catalog import Challenge
from routelings.course.check_report import CheckReport
from routelings.course.checker import ChallengeChecker
from routelings.runner.events import ErrorReport, EventHandler, JobEvent
from routelings.runner.jobs import JobCancelledError
from routelings.tui.shell.services import AppServices


class CheckStarted(JobEvent):
    """Emitted when a check starts."""


class SaveChecker:
    def __init__(self, services: AppServices, challenge: Challenge) -> None:
        self._services = services
        self._challenge = challenge
        self._watcher: FileWatcher | None = None

    def check_next_save(self, emit: EventHandler, is_cancelled: Callable[[], bool]) -> CheckReport | None:
        """Wait for a save, except on the first call, and run the check.

        Return None if `is_cancelled()` becomes true or another save supersedes the check.
        """
        services = self._services
        if self._watcher and not self._watcher.wait_for_save(is_cancelled):
            return None
        watcher = self._watcher or services.workspace.create_challenge_watcher(self._challenge)
        self._watcher = watcher
        emit(CheckStarted())
        checker = ChallengeChecker(
            worker=services.interactive_worker,
            workspace=services.workspace,
            settings=services.settings,
            progress=services.progress,
        )
        try:
            report = checker.check_challenge(
                self._challenge, on_event=emit, is_cancelled=lambda: is_cancelled() or watcher.has_changed()
            )
        except JobCancelledError:
            return None
        except (SetupError, OSError) as error:
            return CheckReport(challenge=self._challenge.id, problem=ErrorReport.from_setup_error(error))
        return None if watcher.has_changed() else report
