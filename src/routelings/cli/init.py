"""`routelings init`"""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.session import CommandSession
from routelings.core.errors import SetupError
from routelings.core.files import expand_user_path
from routelings.core.text import format_count
from routelings.course.installer import install_course
from routelings.course.workspace import Workspace
from routelings.views.formatting import render_inline_code, render_plain


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", type=Path, help="a new directory, or a workspace to update")
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    directory = expand_user_path(args.directory)
    if str(directory).startswith("~") and not Path(directory.parts[0]).exists():
        raise SetupError(
            f"There is no home directory {directory.parts[0]}.", "For a path in your home directory, use ~/NAME."
        )
    workspace = Workspace(directory.resolve())
    installed = install_course(workspace, session.print_notice)
    if session.json:
        files = {"added": installed.added, "updated": installed.updated, "kept": installed.skipped}
        session.print_json({"folder": str(workspace.root), **files})
        return EXIT_OK
    added = format_count(len(installed.added), "file")
    updated = len(installed.updated)
    session.console.print(render_plain(f"{workspace.root}: {added} added, {updated} updated."), soft_wrap=True)
    if installed.skipped:
        session.console.print(render_plain(f"Modified files left unchanged: {', '.join(installed.skipped)}"))
    cd_step = "" if workspace.root == Path.cwd() else f"`cd {shlex.quote(str(args.directory))}`, then "
    has_make_targets = b"include course.mk" in (workspace.root / "Makefile").read_bytes()
    first_command = "`make p2` or `routelings run p2`" if has_make_targets else "`routelings run p2`"
    session.console.print(render_inline_code(f"Next: {cd_step}{first_command}."), soft_wrap=True)
    return EXIT_OK
