"""Write docs/screenshot.svg: the app after a real run of a solved p2, on the built-in models."""

import asyncio
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from routelings.core.files import write_atomically
from routelings.course.catalog import find_challenge
from routelings.course.installer import install_course
from routelings.course.workspace import Workspace
from routelings.models.local.store import ensure_chat_model_file, ensure_encoder_files, get_cache_directory
from routelings.models.settings import CACHE_DIR_VARIABLE
from routelings.models.specs import BUILTIN
from routelings.runner.worker import WorkerClient
from routelings.tui.app import RoutelingsApp
from routelings.tui.learn.screen import LearnScreen
from routelings.tui.shell.services import AppServices

SCREENSHOT_PATH = Path(__file__).parents[1] / "docs" / "screenshot.svg"
TERMINAL_SIZE = 170, 46
TIMEOUT_SECONDS = 600


async def wait_until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while not condition():
            await asyncio.sleep(0.05)


async def capture_screenshot(services: AppServices) -> str:
    challenge = find_challenge("p2")
    write_atomically(services.workspace.get_start_path(challenge), challenge.reference)
    app = RoutelingsApp(services, challenge=challenge)
    async with app.run_test(size=TERMINAL_SIZE) as pilot:
        screen = app.screen
        assert isinstance(screen, LearnScreen)
        await wait_until(lambda: screen.workbench and screen.workbench.checklist.check_report)
        workbench = screen.workbench
        assert workbench
        await pilot.press("ctrl+r")
        await wait_until(lambda: workbench.run_pane.results.transcript.cases and not workbench.run_pane.has_active_run)
        if not workbench.checklist.has_passed or any(
            case.problem for case in workbench.run_pane.results.transcript.cases.values()
        ):
            raise SystemExit("p2's reference did not pass or did not run: see `make p2-finish`.")
        editor = workbench.code_pane.editor
        # Scroll past the solved TODOs, so that the README's screenshot reveals no solution.
        editor.move_cursor_to_row(next(row for row, line in enumerate(editor.document.lines) if '"booking": ' in line))
        await pilot.pause(0.5)
        workbench.run_pane.results.scroll_home(animate=False)
        await pilot.pause(0.5)
        return app.export_screenshot(title="routelings")


def main() -> None:
    os.environ.pop("NO_COLOR", None)
    ensure_encoder_files()
    ensure_chat_model_file(BUILTIN)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        workspace = Workspace(Path(directory).resolve())
        install_course(workspace, print)
        # The same models with no cached answers, so that the times are those of a first run.
        (workspace.root / "models").symlink_to(get_cache_directory().resolve() / "models", target_is_directory=True)
        os.environ[CACHE_DIR_VARIABLE] = str(workspace.root)
        with WorkerClient() as worker:
            svg = asyncio.run(
                capture_screenshot(
                    AppServices(workspace, worker, batch_worker=worker, model=BUILTIN, small_model=BUILTIN)
                )
            )
    # Viewers such as GitHub load no fonts from elsewhere.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    write_atomically(
        SCREENSHOT_PATH, svg.replace("Fira Code, monospace", "Menlo, DejaVu Sans Mono, Consolas, monospace")
    )
    print(f"Wrote {SCREENSHOT_PATH}")


if __name__ == "__main__":
    main()
