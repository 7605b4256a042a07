import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from routelings.course.installer import install_course
from routelings.course.workspace import Workspace
from routelings.models.current import override_models
from routelings.models.local.store import ensure_encoder_files
from routelings.models.settings import Settings
from routelings.runner.worker import WorkerClient

SLOW_FIXTURES = frozenset({"worker", "run_cli"})
E2E_DIRECTORY = Path(__file__).parent / "e2e"


def pytest_configure(config):
    """Register the `slow` marker, and isolate the tests from the developer's settings, keys and terminal."""
    config.addinivalue_line("markers", "slow: starts a process, loads a model, opens the app or waits for a timeout")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore Ctrl+C
    for name in list(os.environ):
        is_setting = name.startswith("ROUTELINGS_") and name != "ROUTELINGS_CACHE_DIR"
        if (
            is_setting
            or name.endswith("_API_KEY")
            or name in ("MAKELEVEL", "MAKEFLAGS", "ARGS", "Q", "FORCE_COLOR", "COLUMNS")
        ):
            del os.environ[name]


def pytest_itemcollected(item):
    """Mark end-to-end tests, and tests that depend directly or indirectly on one of `SLOW_FIXTURES`, as slow."""
    if SLOW_FIXTURES.intersection(item.fixturenames) or item.path.is_relative_to(E2E_DIRECTORY):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """pytest inspects every imported object, and inspecting `model` would load the repository's .env."""
    with override_models(Settings()):
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def isolate_log_file(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def isolate_working_directory(tmp_path, monkeypatch):
    """In the repository root, `model` would load the learner's .env into `os.environ`."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def workspace(tmp_path):
    """A new workspace with unmodified starters. Its path contains a space and a non-ASCII character."""
    workspace = Workspace((tmp_path / "my café").resolve())
    install_course(workspace, pytest.fail)
    return workspace


@pytest.fixture(scope="session")
def worker():
    ensure_encoder_files()
    with WorkerClient() as worker:
        yield worker


@pytest.fixture
def run_cli(workspace):
    """A function that runs `routelings ARGUMENTS` as a subprocess in the workspace."""

    def run_command(*arguments, cwd=None, env=None, stdin=""):
        return subprocess.run(
            [sys.executable, "-P", "-m", "routelings", *map(str, arguments)],
            cwd=cwd or workspace.root,
            env=os.environ | {"PYTHONUTF8": "1"} | (env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=900,
        )

    return run_command
