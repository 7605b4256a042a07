"""The `routelings` command. A command's module is imported only when that command runs."""

import gc
import sys
from collections.abc import Sequence
from typing import NamedTuple


class CommandSpec(NamedTuple):
    """A command. Its module, `routelings.cli.NAME`, defines `add_arguments(parser)` and `main(args, session)`."""

    summary: str
    needs_worker: bool = False


COMMANDS = {
    "app": CommandSpec("open the app, optionally at a challenge", needs_worker=True),
    "run": CommandSpec("run your file beside the reference, then the checklist", needs_worker=True),
    "check": CommandSpec("run the checks of one challenge, or of all", needs_worker=True),
    "watch": CommandSpec("check on every save", needs_worker=True),
    "lesson": CommandSpec("read a challenge's lesson"),
    "hint": CommandSpec("show the next hint"),
    "diff": CommandSpec("compare your source with the reference"),
    "reset": CommandSpec("restore a challenge's starter, with a backup"),
    "list": CommandSpec("list the challenges and your progress"),
    "play": CommandSpec("send your own tickets through a router in the playground", needs_worker=True),
    "eval": CommandSpec("score a router on labelled cases", needs_worker=True),
    "bench": CommandSpec("compare approaches by quality, time and cost", needs_worker=True),
    "label": CommandSpec("label an export of tickets, most informative rows first", needs_worker=True),
    "new": CommandSpec("train a router on your own labelled data", needs_worker=True),
    "train": CommandSpec("retrain a router's classifier", needs_worker=True),
    "export": CommandSpec("write a trained router as a pip-installable package", needs_worker=True),
    "log": CommandSpec("list, filter or export logged routing decisions"),
    "doctor": CommandSpec("diagnose the setup and suggest fixes"),
    "init": CommandSpec("create or update a workspace"),
}


def _format_overview() -> str:
    commands = "\n".join(f"  {name:<8}{command.summary}" for name, command in COMMANDS.items())
    return (
        "usage: routelings [COMMAND] [OPTIONS]\n\n"
        "Learn and tune LLM routing. With no command, it opens the app.\n\n"
        f"commands:\n{commands}\n\n"
        "`routelings COMMAND --help` has a command's options; `routelings --version`, the version.\n"
        "Every command takes --verbose, which prints diagnostic log records on stderr."
    )


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help", "--version")):
        arguments.insert(0, "app")
    if arguments[0] in ("-h", "--help", "help"):  # before the imports that only a command needs
        sys.stdout.write(f"{_format_overview()}\n")  # one write, which `| head` cannot interrupt
        return 0
    gc.set_threshold(100_000)  # imports create few collectable cycles
    worker_process = None
    try:
        if arguments[0] in COMMANDS and COMMANDS[arguments[0]].needs_worker and not {"-h", "--help"} & {*arguments}:
            # Spawn first, so that both processes import their modules in parallel.
            from routelings.runner.process import spawn_worker_process

            worker_process = spawn_worker_process()
        from routelings.cli.dispatch import dispatch_command

        return dispatch_command(
            arguments, {name: command.summary for name, command in COMMANDS.items()}, worker_process
        )
    except KeyboardInterrupt:
        return 130
    finally:
        if worker_process and worker_process.poll() is None:
            from routelings.runner.process import kill_process_tree

            kill_process_tree(worker_process.pid)
            worker_process.wait()
