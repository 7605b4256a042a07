"""`routelings list`"""

from argparse import ArgumentParser, Namespace

from rich.console import Group, RenderableType
from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.course.catalog import load_challenges
from routelings.views.course import render_course
from routelings.views.formatting import render_inline_code


def add_arguments(parser: ArgumentParser) -> None:
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    if session.json:
        challenges = load_challenges()
        progress = session.progress.read_progress()
        next_challenge = progress.find_next_challenge()
        rows = [
            {
                "id": challenge.id,
                "title": challenge.title,
                "file": f"start/{challenge.file}",
                "todos": len(challenge.todos),
                "done": progress.get_challenge_progress(challenge).completed_todos,
                "passed": progress.get_challenge_progress(challenge).passed,
            }
            for challenge in challenges
        ]
        session.print_json({"challenges": rows, "next": next_challenge and next_challenge.id})
    else:
        session.console.print(render_progress(session))
    return EXIT_OK


def render_progress(session: CommandSession) -> RenderableType:
    challenges = load_challenges()
    progress = session.progress.read_progress()
    next_challenge = progress.find_next_challenge()
    solved_count = sum(progress.get_challenge_progress(challenge).passed for challenge in challenges)
    suggestion = f" Next: `{session.format_command('run', next_challenge)}`" if next_challenge else ""
    return Group(
        render_course(challenges, progress),
        render_inline_code(f"\n{solved_count} of {len(challenges)} solved, as of their last checks.{suggestion}"),
    )
