"""`routelings doctor`"""

import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib.metadata import version

from rich.console import Group
from rich.text import Text
from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK, EXIT_USAGE
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.logging import get_log_path
from routelings.core.redaction import redact
from routelings.course.catalog import load_challenges
from routelings.models.diagnostics import DiagnosticResult, run_diagnostics
from routelings.views.checklist import render_check_mark
from routelings.views.formatting import render_hanging_indent, render_inline_code


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model_options(parser)
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    results = list(_run_diagnostics(session))
    is_healthy = all(finding.ok is not False for finding in results)
    if session.json:
        documents = [
            {"subject": finding.subject, "ok": finding.ok, "detail": finding.detail, "fix": finding.fix}
            for finding in results
        ]
        session.print_json({"ok": is_healthy, "findings": documents})
    else:
        for finding in results:
            line = Text.assemble((f"{finding.subject}: ", "bold"), render_inline_code(finding.detail))
            mark = Text("•", "yellow") if finding.ok is None else render_check_mark(finding.ok)
            body = Group(line, render_inline_code(finding.fix, "dim")) if finding.fix else line
            session.console.print(render_hanging_indent(mark, body))
    return EXIT_OK if is_healthy else EXIT_USAGE


def _run_diagnostics(session: CommandSession) -> Iterator[DiagnosticResult]:
    system = f"{version('routelings')} on Python {platform.python_version()}, {platform.system()}"
    yield DiagnosticResult(subject="routelings", ok=True, detail=system)
    yield DiagnosticResult(subject="log file", ok=True, detail=f"{get_log_path()} (attach it to a bug report)")
    workspace = session.workspace
    try:
        workspace.require_course()
        session.progress.read_progress()
        missing = [
            f"start/{challenge.file}"
            for challenge in load_challenges()
            if not workspace.get_start_path(challenge).is_file()
        ]
        if missing:
            raise SetupError(f"Missing: {', '.join(missing)}.", "`routelings init .` adds them, and keeps your work.")
        yield DiagnosticResult(subject="workspace", ok=True, detail=str(workspace.root))
    except SetupError as error:
        yield DiagnosticResult(subject="workspace", ok=None, detail=error.cause, fix=error.fix)
    try:
        yield from run_diagnostics(workspace.root, session.settings)
    except SetupError as error:
        yield DiagnosticResult(subject="settings", ok=False, detail=redact(error.cause), fix=redact(error.fix))
