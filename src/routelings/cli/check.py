"""`routelings check`"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text
from routelings.cli import options
from routelings.cli.dispatch import EXIT_FAILURE, EXIT_OK
from routelings.cli.live import LiveArea
from routelings.cli.session import CommandSession
from routelings.course.catalog import Challenge, load_challenges
from routelings.course.check_report import CheckReport
from routelings.models.specs import uses_matcher
from routelings.runner.events import ErrorReport
from routelings.views.checklist import find_first_open_todo, render_check_mark, render_checklist
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_plain

_FOOTER_HEIGHT = 4  # the lines below a checklist: the status and legend of `watch`, and the cursor


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("challenge", nargs="?", help="such as p2 (default: all)")
    options.add_finish_option(parser)
    parser.add_argument("--live", action="store_true", help="score your prompt on the configured provider")
    options.add_model_options(parser)
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    if args.live and uses_matcher(session.settings.model):
        session.print_notice("--live has no effect on the built-in model. Set another in .env, or with --model.")
    if args.challenge is None:
        return _check_all(session, finish=args.finish, live=args.live)
    verdict = check_and_print(session, session.resolve_challenge(args.challenge), finish=args.finish, live=args.live)
    if session.json:
        session.print_json(verdict.to_json())
    return EXIT_OK if verdict.passed else EXIT_FAILURE


def check_and_print(
    session: CommandSession,
    challenge: Challenge,
    *,
    finish: bool = False,
    live: bool = False,
    printed_problems: Sequence[ErrorReport] = (),
) -> CheckReport:
    with LiveArea(session.console) as area:
        verdict = session.checker.check_challenge(challenge, finish=finish, live=live, on_event=area.on_event)
    if not session.json:
        is_problem_printed = any(verdict.problem and old.summary == verdict.problem.summary for old in printed_problems)
        session.console.print(
            render_verdict(session, challenge, verdict, with_problem=not is_problem_printed, with_next=not finish)
        )
    if not finish:
        record_progress(session, challenge, verdict)
    return verdict


def record_progress(session: CommandSession, challenge: Challenge, verdict: CheckReport, *, visit: bool = True) -> None:
    with session.progress.suppress_write_errors():
        session.progress.save_report(challenge, verdict, make_current=visit)


def render_verdict(
    session: CommandSession,
    challenge: Challenge,
    verdict: CheckReport,
    *,
    with_problem: bool = True,
    with_next: bool = True,
) -> RenderableType:
    """Render the checklist and the next step, in compact form if the full one does not fit the terminal."""
    title = f"{challenge.id} checklist"
    if verdict.loaded:
        title += f": {len(verdict.completed_todos)} of {len(challenge.todos)} done"
    next_step = ["", _render_next_step(session, challenge, verdict)] if with_next else []
    heading = Rule(render_plain(title, "bold"), align="left", style="green" if verdict.passed else "dim")
    view = Group(heading, render_checklist(challenge, verdict, with_problem=with_problem), *next_step)
    console = session.console
    if console.is_terminal and len(console.render_lines(view, pad=False)) > console.height - _FOOTER_HEIGHT:
        return Group(heading, render_checklist(challenge, verdict, with_problem=with_problem, compact=True), *next_step)
    return view


def _render_next_step(session: CommandSession, challenge: Challenge, verdict: CheckReport) -> RenderableType:
    todo = find_first_open_todo(challenge, verdict)
    if todo is None:
        next_challenge = session.progress.read_progress().find_next_challenge(after=challenge)
        suggestion = (
            f"Next: {next_challenge.title}, with `{session.format_command('run', next_challenge)}`."
            if next_challenge
            else ""
        )
        return Text.assemble(
            (f"{challenge.id} is solved. ", "bold green"), render_inline_code(suggestion or "So is the whole course.")
        )
    step = "fix the error above" if verdict.problem else f"TODO {todo.number}"
    return Text.assemble(
        ("Next: ", "bold"),
        render_inline_code(
            f"{step} in start/{challenge.file}. The lesson: `{session.format_command('lesson', challenge)}`. "
            f"A hint: `{session.format_command('hint', challenge)}`."
        ),
    )


def _check_all(session: CommandSession, *, finish: bool, live: bool) -> int:
    session.workspace.require_course()
    verdicts = []
    with LiveArea(session.console) as area:
        for challenge in load_challenges():
            if finish or session.workspace.get_start_path(challenge).is_file():
                verdict = session.checker.check_challenge(challenge, finish=finish, live=live, on_event=area.on_event)
            else:
                missing = ErrorReport(message=f"start/{challenge.file} is missing.", fix="`routelings init .` adds it.")
                verdict = CheckReport(challenge=challenge.id, problem=missing)
            verdicts.append(verdict)
            if not session.json:
                session.console.print(_render_summary_row(challenge, verdict))
            if not finish:
                record_progress(session, challenge, verdict, visit=False)
    solved_count = sum(verdict.passed for verdict in verdicts)
    if session.json:
        documents = [verdict.to_json() for verdict in verdicts]
        checks = [
            {"challenge": document["challenge"], **check} for document in documents for check in document["checks"]
        ]
        by_challenge = {verdict.challenge: verdict.passed for verdict in verdicts}
        session.print_json({"passed": solved_count == len(verdicts), "challenges": by_challenge, "checks": checks})
    else:
        session.console.print(Text(f"\n{solved_count} of {len(verdicts)} solved", "bold"))
    return EXIT_OK if solved_count == len(verdicts) else EXIT_FAILURE


def _render_summary_row(challenge: Challenge, verdict: CheckReport) -> RenderableType:
    state = (
        verdict.problem.summary
        if verdict.problem
        else f"{len(verdict.completed_todos)} of {len(challenge.todos)} TODOs"
    )
    row = Text.assemble((f"{challenge.id:<4}", "bold"), challenge.title, "  ", render_inline_code(state, "dim"))
    return render_hanging_indent(render_check_mark(verdict.passed), row)
