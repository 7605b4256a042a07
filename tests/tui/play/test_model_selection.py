"""A standalone router's ROUTER_MODEL in the Play screen."""

import pytest

from tests.support.play import PETS_ROUTER, select_option, send_ticket, wait_for_play_idle, write_router
from tests.support.provider_mock import ProviderMock
from tests.support.screens import get_screen_text, wait_for_text

MOCK_MODEL = "openai-chat:mock"
STANDALONE_ROUTER = PETS_ROUTER.replace(
    "from routelings import model",
    'import os\nmodel = ROUTER_MODEL = os.environ.get("ROUTER_MODEL", "openai-chat:default")',
).replace('name="triage"', 'name="triage", defer_model_check=True')


@pytest.fixture
def mock(workspace):
    with ProviderMock() as mock:
        write_env(workspace, mock, ROUTER_MODEL=MOCK_MODEL)
        yield mock


def write_env(workspace, mock, **variables):
    variables = mock.build_environment() | {"ROUTELINGS_MODEL": "builtin"} | variables
    (workspace.root / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))


async def switch_router(pilot, file_name):
    await pilot.press("ctrl+o")
    await select_option(pilot, "Router", file_name)
    await wait_for_play_idle(pilot)


async def test_router_model_applies_only_while_the_standalone_router_is_open(play, workspace, mock):
    write_router(workspace, STANDALONE_ROUTER, "standalone.py")
    async with play() as pilot:
        await switch_router(pilot, "standalone.py")
        await pilot.press(*"puppy")
        await wait_for_text(pilot, "No preview: this model")
        assert f"◆ {MOCK_MODEL}" in get_screen_text(pilot)
        assert not mock.requests
        await send_ticket(pilot, "My puppy")
        assert [request.body["model"] for request in mock.requests] == ["mock"]
        assert pilot.app.services.settings.model == "builtin"

        await switch_router(pilot, "pets.py")
        await send_ticket(pilot, "My puppy")
        assert "◆ builtin" in get_screen_text(pilot)
        assert "━▶ dogs" in get_screen_text(pilot)
        assert len(mock.requests) == 1


async def test_ticket_sent_while_the_router_loads_runs_on_router_model(play, workspace, mock):
    signal_path = workspace.root / "go"
    blocking_import = f"import os, time\nwhile not os.path.exists({str(signal_path)!r}):\n    time.sleep(0.01)\n"
    async with play(blocking_import + STANDALONE_ROUTER) as pilot:
        await pilot.press("x", "enter")
        signal_path.touch()
        await wait_for_play_idle(pilot)
        assert [request.body["model"] for request in mock.requests] == ["mock"]


async def test_model_flag_takes_precedence_over_router_model(play, mock):
    async with play(STANDALONE_ROUTER, model="builtin") as pilot:
        await send_ticket(pilot, "My puppy")
        assert "━▶ dogs" in get_screen_text(pilot)
        assert not mock.requests


async def test_router_model_applies_only_once_the_variable_is_set(play, workspace, mock):
    write_env(workspace, mock)
    async with play(STANDALONE_ROUTER) as pilot:
        await send_ticket(pilot, "My puppy")
        assert "◆ builtin" in get_screen_text(pilot)
        assert not mock.requests
        write_env(workspace, mock, ROUTER_MODEL=MOCK_MODEL)
        await wait_for_text(pilot, f"◆ {MOCK_MODEL}")


async def test_invalid_router_model_is_reported(play, mock):
    async with play(f"ROUTER_MODEL = 'gpt-6-luna'\n{PETS_ROUTER}") as pilot:
        await wait_for_text(pilot, "Using the workspace's model")
        assert "◆ builtin" in get_screen_text(pilot)
