"""Parses the arguments, runs the command, and turns its errors into messages and an exit status."""

import argparse
import difflib
import io
import logging
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from importlib import import_module
from typing import NoReturn

from routelings.core.errors import SetupError
from routelings.core.logging import configure_logging, format_bug_report_hint
from routelings.core.memory import OutOfMemoryError, is_memory_error, is_memory_exhausted

logger = logging.getLogger(__name__)

EXIT_OK = 0
EXIT_FAILURE = 1
EXIT_USAGE = 2


class _CommandParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message[0].upper()}{message[1:]}.", f"See `{self.prog} --help`.")


def _build_unknown_command_error(name: str, summaries: Mapping[str, str]) -> SetupError:
    close_matches = difflib.get_close_matches(name, summaries, n=1)
    suggestion = (
        close_matches[0] if close_matches else f"run {name}" if name.endswith(".py") or name[1:].isdigit() else ""
    )
    return SetupError(
        f"There is no command {name}.", f"Did you mean `routelings {suggestion}`?" if suggestion else "See --help."
    )


def _log_command_start(name: str, parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Log the names of the given arguments. Their values may contain queries."""
    argument_names = [key for key, value in vars(args).items() if value != parser.get_default(key)]
    python_version = sys.version.partition(" ")[0]
    logger.info("Command %s started, arguments=%s, Python %s on %s", name, argument_names, python_version, sys.platform)


def dispatch_command(
    arguments: list[str], summaries: Mapping[str, str], worker_process: subprocess.Popen[bytes] | None
) -> int:
    name, *command_arguments = arguments
    if name == "--version":
        from importlib.metadata import version

        print(f"routelings {version('routelings')}")
        return EXIT_OK
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the encoding may lack ✓

    configure_logging(verbose=False)
    start_time = time.monotonic()
    exit_status = _run_command(name, command_arguments, summaries, worker_process)
    logger.info("Command finished in %.3f s, exit_status=%d", time.monotonic() - start_time, exit_status)
    return exit_status


def _run_command(
    name: str,
    command_arguments: list[str],
    summaries: Mapping[str, str],
    worker_process: subprocess.Popen[bytes] | None,
) -> int:
    from routelings.cli.session import CommandSession
    from routelings.runner.jobs import JobFailedError

    with CommandSession(worker_process, json="--json" in command_arguments) as session:
        try:
            if name not in summaries:
                raise _build_unknown_command_error(name, summaries)
            command = import_module(f"routelings.cli.{name}")
            parser = _CommandParser(prog=f"routelings {name}", description=summaries[name], allow_abbrev=False)
            command.add_arguments(parser)
            parser.add_argument("--verbose", action="store_true", help="print diagnostic log records on stderr")
            session.args = parser.parse_args(command_arguments)
            if session.args.verbose:
                configure_logging(verbose=True)
            _log_command_start(name, parser, session.args)
            return int(command.main(session.args, session))
        except BrokenPipeError:  # such as `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return EXIT_OK
        except JobFailedError as failure:
            session.report_error(failure.problem)
            return EXIT_USAGE if failure.problem.kind == "setup" else EXIT_FAILURE
        except Exception as error:
            reported_error = _explain_error(error)
        # Outside the handler, so that the traceback no longer references the command's data.
        session.report_error(reported_error)
        return EXIT_USAGE


def _explain_error(error: Exception) -> SetupError | OSError:
    if is_memory_error(error):
        return OutOfMemoryError()
    if isinstance(error, SetupError | OSError):
        logger.info("Setup error", exc_info=error)
        return error
    if is_memory_exhausted():
        return OutOfMemoryError()
    from importlib.metadata import version

    logger.error("Internal error in routelings %s", version("routelings"), exc_info=error)
    return SetupError(f"routelings itself failed with {type(error).__name__}: {error}", format_bug_report_hint())
