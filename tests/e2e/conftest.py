import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest
from routelings.models.local.store import ensure_encoder_files

from tests.support.terminal import EmulatedTerminal

INSTALLED_COMMAND = Path(sysconfig.get_path("scripts"), "routelings")


def pytest_addoption(parser):
    parser.addoption("--update-snapshots", action="store_true", help="rewrite the files in tests/e2e/snapshots")


@pytest.fixture
def start_app(workspace, monkeypatch):
    """`start_app(*arguments, size=(columns, rows))` runs the installed command in the workspace."""
    ensure_encoder_files()
    for name in ("NO_COLOR", "TEXTUAL_THEME", "TERM_PROGRAM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTHONUTF8", "1")
    with ExitStack() as terminals:

        def start_terminal(*arguments, size=(120, 36)):
            command = [str(INSTALLED_COMMAND), *arguments]
            return terminals.enter_context(EmulatedTerminal(command, workspace.root, *size))

        yield start_terminal
