import os
from unittest.mock import patch

import pytest
from routelings.cli.dispatch import dispatch_command
from routelings.cli.main import COMMANDS
from routelings.cli.session import CommandSession

from tests.compatibility.driver import RELEASED, CommandDriver, copy_fixtures
from tests.support.provider_mock import ProviderMock


@pytest.fixture
def driver(workspace, worker, monkeypatch, capsys):
    """Runs the current commands in a new workspace, in this process and on the shared worker, to save start-up time."""
    monkeypatch.chdir(workspace.root)
    monkeypatch.setattr(CommandSession, "worker", worker)

    def run_command(arguments):
        capsys.readouterr()
        status = dispatch_command(arguments, dict.fromkeys(COMMANDS, ""), None)
        return status, capsys.readouterr().out

    with patch.dict(os.environ), ProviderMock() as provider:
        yield CommandDriver(workspace.root, provider, run_command)


@pytest.fixture
def upgraded_driver(driver):
    """The driver, in a workspace that holds the files that 0.1.0 stored. Fails if any of them gets quarantined."""
    copy_fixtures(RELEASED / "workspace", driver.root)
    yield driver
    assert list(driver.root.rglob("*.damaged*")) == []
