"""`routelings export`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from routelings.cli import options
from routelings.cli.dispatch import EXIT_OK
from routelings.cli.live import LiveArea
from routelings.cli.session import CommandSession
from routelings.core.files import expand_user_path
from routelings.lab.deployment.export import export_router
from routelings.views.deployment import render_exported_package


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("router", metavar="NAME.py", type=Path, help="a trained router")
    parser.add_argument("directory", metavar="DIR", type=Path, help="a new directory, or that of an earlier export")
    options.add_json_option(parser)


def main(args: Namespace, session: CommandSession) -> int:
    with LiveArea(session.console) as area:
        package = export_router(
            expand_user_path(args.router),
            expand_user_path(args.directory),
            session.workspace.root,
            lambda job: session.worker.run_job(job, area.on_event),
        )
    if session.json:
        session.print_json(
            {
                "package": package.name,
                "version": package.version,
                "directory": str(package.directory),
                "routes": list(package.routes),
                "threshold": package.threshold,
                "bytes": package.size_bytes,
            }
        )
    else:
        session.console.print(render_exported_package(package))
    return EXIT_OK
