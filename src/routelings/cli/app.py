"""`routelings`, with no command: the app."""

import gc
import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.logging import defer_stderr_logging, format_bug_report_hint

logger = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_challenge_argument(parser)
    options.add_model_options(parser)


def main(args: Namespace, session: CommandSession) -> int:
    if not has_terminal():
        from routelings.cli import list as course_list

        session.print_notice("The app needs a terminal; listing the course instead. See `routelings --help`.")
        return course_list.main(args, session)
    session.workspace.require_course()
    return open_app(session, "learn", challenge=session.resolve_challenge(args.challenge) if args.challenge else None)


def has_terminal() -> bool:
    # Textual draws on stderr.
    streams = sys.stdin, sys.stdout, sys.stderr
    return all(stream and stream.isatty() for stream in streams) and os.environ.get("TERM") != "dumb"


def _enable_infrequent_gc() -> None:
    """Re-enable garbage collection with high thresholds: a full collection delays several keystrokes."""
    gc.freeze()
    gc.set_threshold(10_000, 10, 30)
    gc.enable()


def open_app(session: CommandSession, mode: str, **screen_options: Any) -> int:
    """Run the app until the user quits, and return the exit status. `screen_options` go to the screen of `mode`."""
    gc.disable()  # until the first frame: imports create few collectable cycles
    from routelings.tui.app import RoutelingsApp
    from routelings.tui.shell.services import AppServices

    sys.setswitchinterval(0.001)  # rendering must not starve the threads that read worker events
    services = AppServices(session.workspace, session.worker, **session.model_flags)
    try:
        app = RoutelingsApp(services, mode, **screen_options)
        app.call_after_first_frame(app, _enable_infrequent_gc)
        with defer_stderr_logging():
            app.run()
    finally:
        services.close()
        gc.freeze()  # skips the full collection at interpreter shutdown
    if isinstance(app.failure, SetupError | MemoryError):
        raise app.failure
    if app.failure:
        logger.error("Internal error in the app", exc_info=app.failure)
        session.error_console.print(format_bug_report_hint(), soft_wrap=True)
    return app.return_code or EXIT_OK
