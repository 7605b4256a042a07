import json

import pytest
from routelings.runner.jobs import REFERENCE_SIDE

from tests.support.play import (
    CHAT_MODEL_ROUTER,
    PETS_ROUTER,
    configure_mock_provider,
    edit_prompt,
    select_option,
    send_ticket,
    wait_for_play_idle,
)
from tests.support.provider_mock import MOCK_REPLY, FaultResponse, ProviderMock
from tests.support.screens import get_screen_text, wait_for_text, wait_until


@pytest.fixture
def mock(workspace):
    with ProviderMock() as mock:
        configure_mock_provider(workspace, mock)
        yield mock


async def test_paid_model_is_called_only_on_send_or_confirmed_reroute(play, mock):
    async with play(CHAT_MODEL_ROUTER) as pilot:
        await pilot.press(*"My puppy")
        await wait_for_play_idle(pilot)
        assert "No preview: this model" in get_screen_text(pilot) and "── fish" in get_screen_text(pilot)
        assert not mock.requests
        await pilot.press("enter")
        await wait_for_text(pilot, MOCK_REPLY)
        await edit_prompt(pilot, "cats and kittens", "lions")
        assert "F5 re-routes 1" in get_screen_text(pilot)
        assert len(mock.requests) == 2

        mock.script.append({"reasoning": "Wet.", "route": "fish"})
        await pilot.press("f5")
        await wait_for_text(pilot, "Re-route?")
        await pilot.press("right", "enter")
        await wait_for_text(pilot, "≠ cats → fish")
        await wait_for_play_idle(pilot)
        assert len(mock.requests) == 3
        assert "lions" in str(mock.requests[-1].body) and "kittens" not in str(mock.requests[-1].body)


@pytest.mark.parametrize(
    "call",
    [
        "await Agent('openai-chat:mock').run(query)",
        "await own.run(query)",
        "__import__('openai').OpenAI().chat.completions.create(model='mock', messages=[])",
    ],
)
async def test_preview_blocks_direct_provider_calls(play, mock, call):
    source = "from pydantic_ai import Agent\nown = Agent('openai-chat:mock')\n"
    source += f"async def handle(query):\n    {call}\n    print('[route] sent')\n    return 'done'\n"
    async with play(source, model="builtin") as pilot:
        await pilot.press(*"hello")
        await wait_for_play_idle(pilot)
        assert not mock.requests and "No preview" in get_screen_text(pilot)
        await pilot.press("enter")
        await wait_for_text(pilot, "━▶ sent")
        assert len(mock.requests) == 1


async def test_import_time_provider_call_runs_only_on_send(play, mock):
    call = "__import__('openai').OpenAI().chat.completions.create(model='mock', messages=[])"
    async with play(f"{call}\n{PETS_ROUTER}", model="builtin") as pilot:
        await wait_for_text(pilot, "the file uses the network")
        await send_ticket(pilot, "My puppy")
        assert len(mock.requests) == 1 and "━▶ dogs" in get_screen_text(pilot)


async def test_switching_to_a_paid_model_disables_the_reference(play, workspace):
    with ProviderMock() as mock:
        async with play("p2", finish=False, both=True) as pilot:
            await wait_for_play_idle(pilot)
            configure_mock_provider(workspace, mock)
            await wait_for_text(pilot, "This model may cost money")
            await send_ticket(pilot, "Will it rain?")
            assert len(mock.requests) == 1  # the starter's generalist

            await pilot.press("ctrl+o")
            await select_option(pilot, "Router", "p2")
            await select_option(pilot, "p2", "both")
            screen = await send_ticket(pilot, "Will it rain?")
            assert len(mock.requests) == 4
            assert screen.session.playground.turns[-1].get_record(REFERENCE_SIDE).labels == ("weather",)
            assert "weather ◂ reference" in get_screen_text(pilot) and "The routes differ" in get_screen_text(pilot)


async def test_model_error_preserves_the_ticket_and_a_hung_request_is_cancellable(play, mock):
    async with play(CHAT_MODEL_ROUTER) as pilot:
        mock.script.append(FaultResponse(401))
        screen = await send_ticket(pilot, "My puppy")
        assert screen.session.playground.turns[-1].has_failed and "✗" in get_screen_text(pilot)
        await pilot.press("!")
        assert screen.ticket_editor.text == "My puppy!"
        mock.script.append(FaultResponse(hang=True))
        await pilot.press("enter")
        await wait_until(pilot, lambda: len(mock.requests) == 2)
        await pilot.press("enter", "escape")
        await wait_for_text(pilot, "Stopped.")
        assert len(mock.requests) == 2
        await send_ticket(pilot, "Again")
        assert MOCK_REPLY in get_screen_text(pilot)


@pytest.mark.parametrize(("spec", "expected_cost"), [("vllm:mock", 0), ("openai-chat:mock", None)])
async def test_only_a_self_hosted_model_is_logged_as_free(play, workspace, spec, expected_cost):
    with ProviderMock() as server:
        variables = server.build_environment(spec)
        (workspace.root / ".env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        async with play(CHAT_MODEL_ROUTER) as pilot:
            await send_ticket(pilot, "My puppy")
            log_path = workspace.root / ".routelings" / "decisions.jsonl"
            line = await wait_until(pilot, lambda: log_path.exists() and log_path.read_text(encoding="utf-8"))
    assert json.loads(line)["cost"] == expected_cost
