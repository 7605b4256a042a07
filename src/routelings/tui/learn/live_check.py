"""`check --live` in the app: scores the learner's prompt on the selected model."""

from collections.abc import Callable

from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.course.catalog import Challenge
from routelings.course.check_report import CheckReport
from routelings.course.checker import ChallengeChecker
from routelings.models.specs import uses_matcher
from routelings.runner.events import EventHandler
from routelings.tui.shell.base_app import BaseApp


async def confirm_live_check(app: BaseApp) -> bool:
    """Return whether to run a live check. Opens a dialog for a paid model, so await it in a Textual worker."""
    settings = app.services.settings
    if uses_matcher(settings.model):
        app.notify("Every save scores your prompt on the matcher. To score it on another model, select one with F9.")
        return False
    question = (
        f"This scores your prompt on `{redact(settings.model)}`, with one call for each labelled case, which may cost "
        "money. A pass remains valid until you change the prompt."
    )
    return not settings.is_paid or await app.ask_confirmation("Check live?", question, "Check")


async def run_live_check(app: BaseApp, challenge: Challenge) -> CheckReport | None:
    """Run the check on the batch worker, so that saves are still checked. Return None after a reported error."""
    services = app.services
    checker = ChallengeChecker(
        worker=services.batch_worker,
        workspace=services.workspace,
        settings=services.settings,
        progress=services.progress,
    )

    def check_challenge(emit: EventHandler, is_cancelled: Callable[[], bool]) -> CheckReport:
        return checker.check_challenge(challenge, live=True, on_event=emit, is_cancelled=is_cancelled)

    try:
        return await app.run_task(check_challenge)
    except (SetupError, OSError) as error:
        app.report_error(error, "Your prompt was not scored")
        return None
