"""Suspends the app to run `$VISUAL` or `$EDITOR`."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.tui.shell.base_app import BaseApp
from textual.app import SuspendNotSupported

_DEFAULT_EDITORS = ("notepad",) if sys.platform == "win32" else ("nano", "vim", "vi")
_VI_EXIT_STEPS = "press `Esc`, type `:wq` and press `Enter`"
_EXIT_STEPS_BY_EDITOR = {"nano": "press `Ctrl+X`", "vim": _VI_EXIT_STEPS, "vi": _VI_EXIT_STEPS}
_EDITORS_WITH_LINE_ARGUMENT = {"vi", "vim", "nvim", "nano", "emacs", "micro", "kak"}
_EDITOR_ADVICE = "Set EDITOR to your editor's command, or open the file yourself: the app detects every save."


def build_editor_command(editor: str, path: Path, line_number: int) -> list[str]:
    try:
        arguments = [editor] if shutil.which(editor) else shlex.split(editor, posix=sys.platform != "win32")
    except ValueError:
        arguments = []
    program = shutil.which(arguments[0].strip('"')) if arguments else None
    if not program:
        raise SetupError(
            f"The editor {editor} was not found." if editor else "Neither VISUAL nor EDITOR is set.", _EDITOR_ADVICE
        )
    line_arguments = [f"+{line_number}"] if Path(program).stem in _EDITORS_WITH_LINE_ARGUMENT else []
    return [program, *arguments[1:], *line_arguments, str(path)]


async def run_external_editor(app: BaseApp, path: Path, line_number: int = 1) -> None:
    """Open `path` at `line_number`, and block until the editor exits. Raises `SetupError`.

    Await this in a Textual worker: a default editor needs confirmation.
    """
    configured_editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    editor = configured_editor or next(filter(shutil.which, _DEFAULT_EDITORS), "")
    command = build_editor_command(editor, path, line_number)
    if not configured_editor:
        exit_steps = _EXIT_STEPS_BY_EDITOR.get(editor, "close its window")
        question = f"Neither VISUAL nor EDITOR is set. To return from {editor}, {exit_steps}.\n\n{_EDITOR_ADVICE}"
        if not await app.ask_confirmation(f"Open {path.name} in {editor}?", question, f"Open {editor}"):
            return
    failure = ""
    try:
        with app.suspend():
            try:  # `suspend` does not resume the app if an exception propagates through it
                if exit_code := subprocess.run(command, check=False).returncode:
                    failure = f"exit code {exit_code}"
            except OSError as error:
                failure = str(error.strerror)
    except SuspendNotSupported:
        failure = "this terminal does not support suspending the app"
    if failure:
        raise SetupError(f"{Path(command[0]).name} failed: {failure}.", _EDITOR_ADVICE)
