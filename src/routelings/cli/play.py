"""`routelings play`"""

import io
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from routelings.cli import options
from routelings.cli.app import has_terminal, open_app
from routelings.cli.dispatch import EXIT_FAILURE, EXIT_OK, EXIT_USAGE
from routelings.cli.router_model import apply_router_model
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.text import escape_control_characters, truncate_to_line
from routelings.course.catalog import find_default_challenge
from routelings.lab.playground.jobs import PlaygroundJob
from routelings.lab.playground.playground import Playground, PlaygroundTurn
from routelings.runner.events import CaseEnded, DownloadProgress, JobEvent, LinePrinted, RouteSelected
from routelings.runner.jobs import USER_SIDE


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", metavar="TARGET", help="a challenge or a router file (default: the desk)")
    sides = parser.add_mutually_exclusive_group()
    sides.add_argument("--finish", action="store_true", help="the challenge's reference instead of your file")
    sides.add_argument("--both", action="store_true", help="your file, with the reference beside it")
    parser.add_argument("--strategy", help="for a router whose handle takes one")
    parser.add_argument("--profile", action="append", help="for a router whose handle takes profiles; repeatable")
    options.add_model_options(parser)


def main(args: Namespace, session: CommandSession) -> int:
    name = args.target or find_default_challenge("play").id
    target = session.workspace.resolve_target(name, finish=args.finish or not (args.target or args.both))
    if args.both and (target.is_reference or not target.challenge):
        raise SetupError(f"{args.target} has no reference to run beside it.", "Omit --both.")
    if not has_terminal():  # the Play screen applies ROUTER_MODEL to each router that it opens
        apply_router_model(session, target)
    playground = Playground(session.workspace, target)
    playground.runs_reference = args.both
    playground.strategy = args.strategy
    playground.profiles = args.profile or []
    if has_terminal() and not (args.strategy or args.profile):
        return open_app(session, "play", playground=playground)
    playground.info = session.worker.run_job(playground.build_job(session.settings, [], "load")).info
    playground.info.validate_options(target.path.name, playground.build_query("").keywords)
    return open_app(session, "play", playground=playground) if has_terminal() else _run_line_mode(session, playground)


def _read_tickets() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding=None if sys.stdin.isatty() else "utf-8-sig", errors="replace")
    return filter(None, map(str.strip, sys.stdin or ()))


def _run_line_mode(session: CommandSession, playground: Playground) -> int:
    from routelings.lab.decision_log.store import log_cases
    from routelings.views.case import used_builtin_chat_model
    from routelings.views.formatting import render_builtin_model_caveat, render_models_line

    session.error_console.print(
        f"{escape_control_characters(playground.name)} · {render_models_line(session.settings).plain}",
        style="dim",
        soft_wrap=True,
    )
    if sys.stdin and sys.stdin.isatty():
        session.print_notice("Type one ticket per line. Ctrl+C exits.")
    exit_status = EXIT_OK
    for text in _read_tickets():
        _print_line(f"> {truncate_to_line(text, 200)}")
        turn, jobs = playground.start_turn(text, session.settings)
        try:
            for job in jobs:
                _run_turn_job(session, playground, turn, job)
        finally:
            if warning := log_cases(
                playground.workspace.root, playground.target.path, [turn.get_record()], source="play"
            ):
                session.print_notice(warning)
        _print_line("")
        for problem in filter(None, (turn.get_record(side).problem for side in turn.sides)):
            session.report_error(problem)
            if problem.kind == "setup":
                return EXIT_USAGE
            exit_status = EXIT_FAILURE
    if not playground.turns:
        raise SetupError(
            "No ticket was read from stdin.", 'Give one per line: echo "I was charged twice" | routelings play'
        )
    if used_builtin_chat_model(turn.get_record() for turn in playground.turns):
        session.error_console.print(render_builtin_model_caveat(), soft_wrap=True)
    return exit_status


def _run_turn_job(session: CommandSession, playground: Playground, turn: PlaygroundTurn, job: PlaygroundJob) -> None:
    from routelings.views.case import render_provider_warning

    announced_downloads: set[str] = set()

    def on_event(event: JobEvent) -> None:
        playground.apply_events(turn, [event])
        match event:
            case RouteSelected():
                _print_line(event.route.line)
                if event.route.provider_error:
                    _print_line(render_provider_warning(event.route).plain)
            case LinePrinted():
                _print_line(event.line)
            case CaseEnded(answer=str(answer)):
                _print_line(answer.strip())
            case DownloadProgress() if event.label not in announced_downloads:
                announced_downloads.add(event.label)
                session.print_notice(f"{event.label} ({event.total_bytes / 1e6:.0f} MB)…")

    if playground.runs_reference:
        _print_line("yours:" if job.side == USER_SIDE else "reference:")
    session.worker.run_job(job, on_event)


def _print_line(text: str) -> None:
    print(escape_control_characters(text), flush=True)
