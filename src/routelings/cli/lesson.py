"""`routelings lesson`"""

from argparse import ArgumentParser, Namespace

from rich.markdown import Markdown
from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.course.catalog import Challenge


def add_arguments(parser: ArgumentParser) -> None:
    options.add_challenge_argument(parser)
    parser.add_argument("--answer", action="store_true", help="the answer to the lesson's question instead")


def main(args: Namespace, session: CommandSession) -> int:
    challenge = session.resolve_challenge(args.challenge)
    text = _format_quiz_answer(challenge) if args.answer else _format_lesson(challenge, session)
    session.console.print(Markdown(text, code_theme="ansi_dark"), width=min(session.console.width, 100))
    return EXIT_OK


def _format_lesson(challenge: Challenge, session: CommandSession) -> str:
    option_list = "\n".join(f"{number}. {option.text}" for number, option in enumerate(challenge.options, 1))
    command = session.format_command("lesson", challenge)
    answer_hint = f"`{command} {'ARGS=' if command.startswith('make') else ''}--answer` says which."
    return f"{challenge.lesson}\n---\n\n**{challenge.question}**\n\n{option_list}\n\n{answer_hint}"


def _format_quiz_answer(challenge: Challenge) -> str:
    lines = (f"- {'✓' if option.right else '✗'} {option.text} *{option.why.strip()}*" for option in challenge.options)
    return f"**{challenge.question}**\n\n" + "\n".join(lines)
