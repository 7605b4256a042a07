"""`routelings log`"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.files import expand_user_path
from routelings.core.text import format_count
from routelings.course.catalog import is_challenge_id
from routelings.datasets.export import check_export_path
from routelings.lab.decision_log.decision import DecisionFilter
from routelings.lab.decision_log.store import COLUMNS, build_decision_row, export_decisions, get_log_path, read_log
from routelings.views.formatting import render_inline_code, render_plain
from routelings.views.log import render_decisions

_DEFAULT_DISPLAY_LIMIT = 20
_AGE_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", help="filter by challenge or router file")
    parser.add_argument("--route", action="append", metavar="LABEL", help="repeatable; ? for not routed")
    parser.add_argument("--search", metavar="TEXT", default="", help="in the query or the reasoning")
    parser.add_argument("--model", dest="chosen_by", metavar="NAME", default="", help="part of the classifier's name")
    parser.add_argument("--since", metavar="WHEN", type=_parse_since, help="such as 30m, 2h, 7d or 2026-05-04")
    parser.add_argument("--fallback", action="store_true", help="only fallbacks to the default route")
    parser.add_argument("--below", metavar="P", type=float, help="only decisions with confidence below P (0 to 1)")
    parser.add_argument(
        "-n", "--limit", metavar="N", type=int, help=f"the newest N (on screen: {_DEFAULT_DISPLAY_LIMIT}); 0: all"
    )
    parser.add_argument(
        "--export", metavar="FILE", type=expand_user_path, help="write a .csv, .tsv, .json or .jsonl file"
    )
    options.add_json_option(parser)


def _parse_since(text: str) -> datetime:
    try:
        if age_match := re.fullmatch(r"(\d+) ?([mhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{_AGE_UNITS[age_match[2]]: int(age_match[1])})
        return datetime.fromisoformat(text).astimezone()
    except ValueError, OverflowError, OSError:
        raise ArgumentTypeError(f"{text} is neither an age (30m, 2h, 7d) nor a date (2026-05-04)") from None


def main(args: Namespace, session: CommandSession) -> int:
    root = session.workspace.root
    if args.limit is not None and args.limit < 0:
        raise SetupError(f"--limit is {args.limit}.", "Give a number of decisions, or 0 for all.")
    if args.below is not None and not 0 <= args.below <= 1:
        raise SetupError(f"--below is {args.below:g}.", "Give a confidence between 0 and 1, such as 0.6.")
    if args.export:
        check_export_path(args.export, source=get_log_path(root))
    decision_filter = DecisionFilter(
        routes=tuple(args.route or ()),
        search=args.search,
        model=args.chosen_by,
        router=_resolve_router_file_name(args.target, session),
        since=args.since,
        fallbacks_only=args.fallback,
        confidence_below=args.below,
    )
    prints_list = not (args.export or session.json)
    result = read_log(
        root,
        decision_filter,
        limit=_DEFAULT_DISPLAY_LIMIT if prints_list and args.limit is None else args.limit or None,
    )
    for note in result.notes:
        session.print_notice(note)
    if args.export:
        session.back_up_export(args.export)
        export_decisions(args.export, result.decisions)
        session.console.print(
            render_plain(f"Wrote {format_count(len(result.decisions), 'decision')} to {args.export}.")
        )
    if session.json:
        session.print_json(
            {
                "decisions": [
                    dict(zip(COLUMNS, build_decision_row(decision), strict=True)) for decision in result.decisions
                ]
            }
        )
    elif prints_list and result.decisions:
        session.console.print(render_decisions(result.decisions))
        if result.has_more:
            session.console.print(
                render_inline_code(f"\nThese are the newest {len(result.decisions)}; `-n 0` shows all.", "dim")
            )
    elif prints_list:
        empty_message = "No decisions yet. `routelings run` and the playground log every decision."
        session.console.print(
            render_inline_code(empty_message if decision_filter == DecisionFilter() else "No decision matches.")
        )
    return EXIT_OK


def _resolve_router_file_name(target: str | None, session: CommandSession) -> str:
    """Return the file name that decisions for `target` were logged under. The file may have been deleted."""
    if not target:
        return ""
    return session.resolve_challenge(target).file if is_challenge_id(target) else f"{Path(target).stem}.py"
