"""Save a misroute, and re-route stale turns. Await these in a Textual worker."""

from collections.abc import Callable

from routelings.core.errors import SetupError
from routelings.core.text import format_count
from routelings.lab.playground.playground import Playground, PlaygroundTurn
from routelings.lab.playground.saved_cases import save_misroute
from routelings.runner.jobs import JobFailedError
from routelings.tui.play.selection_dialogs import ask_expected_labels
from routelings.tui.play.session import PlaySession
from routelings.tui.shell.base_app import BaseApp


async def ask_and_save_misroute(app: BaseApp, playground: Playground, text: str) -> PlaygroundTurn | None:
    """Ask for the expected labels of `text` and save the case. Return its turn, or None if it was not saved."""
    turn = next((turn for turn in reversed(playground.turns) if turn.query.text == text), None)
    if not (labels := await ask_expected_labels(app, playground, text, (turn and turn.current_labels) or ())):
        return None
    try:
        message = await app.run_task(lambda *_: save_misroute(playground.workspace, playground.target, text, labels))
    except (SetupError, OSError) as error:
        app.report_error(error, "The case was not saved")
        return None
    app.notify(message, timeout=15)
    turn = turn or playground.add_unsent_turns([text])[0]
    turn.saved_labels = tuple(labels)
    return turn


async def reroute_stale_turns(app: BaseApp, session: PlaySession, on_update: Callable[[], None]) -> None:
    """Re-route the turns that the previewer cannot, because they need a model other than the matcher."""
    playground = session.playground
    settings = session.settings
    if not (turns := [turn for turn in reversed(playground.turns) if turn.is_stale]):
        app.notify("The earlier tickets' routes are up to date.")
        return
    question = f"This runs {format_count(len(turns), 'ticket')} again, up to the route. The model may cost money."
    if settings.is_paid and not await app.ask_confirmation("Re-route?", question, "Re-route"):
        return
    app.notify(f"Re-routing {format_count(len(turns), 'ticket')}. Esc stops it.", timeout=3)
    try:
        for turn in turns:
            job = playground.build_job(settings, [turn.query], "route")
            query_result = (await app.run_job(job)).query_results[0]
            if query_result.record.problem:
                raise JobFailedError(query_result.record.problem)
            if (job.edits, settings) != (playground.edits, session.settings):
                return  # the result is already stale
            playground.apply_reroute(turn, query_result)
            on_update()
            if not query_result.record.routes:  # every further ticket would also run to its answer
                app.notify("The file printed no [route] line.", title="Re-routing stopped", severity="warning")
                return
    except JobFailedError as failure:
        app.notify(failure.problem.summary, title="Re-routing stopped", severity="error", timeout=12)
