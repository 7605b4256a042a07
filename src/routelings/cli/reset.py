"""`routelings reset`"""

from argparse import ArgumentParser, Namespace

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.views.formatting import render_inline_code


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("challenge", help="such as p2")
    parser.add_argument("--undo", action="store_true", help="restore the newest backup")
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    challenge = session.resolve_challenge(args.challenge)
    workspace = session.workspace
    if args.undo:
        restored = workspace.restore_backup(challenge)
        document = {"restored": str(restored)}
        message = f"Restored start/{challenge.file} from {workspace.format_path(restored)}."
    else:
        backup = workspace.reset_challenge(challenge)
        with session.progress.suppress_write_errors():
            session.progress.reset_challenge(challenge)
        document = {"backup": str(backup)} if backup else {}
        message = f"start/{challenge.file} was reset to the starter."
        if backup:
            undo = f"routelings reset {challenge.id} --undo"
            message += f"\nYour version is backed up in {workspace.format_path(backup)}; `{undo}` restores it."
    if session.json:
        session.print_json({"challenge": challenge.id, **document})
    else:
        session.console.print(render_inline_code(message), soft_wrap=True)
    return EXIT_OK
