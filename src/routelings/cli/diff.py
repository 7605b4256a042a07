"""`routelings diff`"""

from argparse import ArgumentParser, Namespace

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.core.files import decode_text
from routelings.core.redaction import redact
from routelings.models.settings import read_env_file
from routelings.views.course import compute_diff_lines, render_diff


def add_arguments(parser: ArgumentParser) -> None:
    options.add_challenge_argument(parser)
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    challenge = session.resolve_challenge(args.challenge)
    paths = session.workspace.get_challenge_target(challenge).path, session.workspace.get_reference_path(challenge)
    read_env_file(session.workspace.root)  # registers its keys with `redact`
    learner_source, reference_source = (redact(decode_text(path.read_bytes())) for path in paths)
    lines = compute_diff_lines(learner_source, reference_source, challenge.file)
    if session.json:
        session.print_json({"challenge": challenge.id, "diff": "\n".join(lines)})
    else:
        session.console.print(
            render_diff(lines) if lines else "Your file is the same as the reference.", soft_wrap=True
        )
    return EXIT_OK
