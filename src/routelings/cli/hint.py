"""`routelings hint`"""

from argparse import ArgumentParser, Namespace

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.views.course import render_hints
from routelings.views.formatting import render_inline_code

_NEXT_STAGE_MESSAGES = {
    "nudge": "Run it again for the API.",
    "api": "Run it again for the reference's lines.",
    "solution": "Run it again for the next open TODO.",
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_challenge_argument(parser)
    parser.add_argument("--todo", type=int, metavar="N", help="default: the first that was open at your last check")
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    challenge = session.resolve_challenge(args.challenge)
    hints = session.progress.reveal_next_hint(challenge, args.todo)
    if session.json:
        hint_documents = [{"stage": hint.stage, "text": hint.text} for hint in hints]
        session.print_json({"challenge": challenge.id, "todo": hints[0].todo.number, "hints": hint_documents})
    else:
        check_reminder = f" Done with this one? `{session.format_command('check', challenge)}` advances the hints."
        session.console.print(
            render_hints(hints),
            "",
            render_inline_code(_NEXT_STAGE_MESSAGES[hints[-1].stage] + check_reminder, "dim"),
            sep="\n",
        )
    return EXIT_OK
