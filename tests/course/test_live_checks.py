import json

import pytest
from routelings.course.catalog import find_challenge
from routelings.course.progress import ProgressStore
from routelings.course.prompt_check import load_labelled_cases

from tests.support.provider_mock import FaultResponse, ProviderMock
from tests.support.routers import apply_replacements

P2 = find_challenge("p2")
LABELS = dict(load_labelled_cases(P2.cases_path))
BASIC_CASE_COUNT = 48  # the hard cases do not decide the check, so --live does not pay for them


def write_prompt(workspace, prompt):
    swap = P2.todos[0].replacements[0].reference, f"    instructions={prompt!r},\n"
    workspace.get_start_path(P2).write_text(apply_replacements(P2.reference, [swap]), encoding="utf-8")


def reply_with_expected_label(request):
    assert "Use your judgement." in json.dumps(request.body)
    return {"category": LABELS[request.body["messages"][-1]["content"]], "reasoning": "-"}


def test_live_pass_is_cached_until_prompt_changes(workspace, run_cli):
    write_prompt(workspace, "Use your judgement.")
    with ProviderMock(reply_with_expected_label) as mock:
        assert run_cli("check", "p2", env=mock.build_environment()).returncode == 1
        assert mock.requests == []
        assert run_cli("check", "p2", "--live", env=mock.build_environment()).returncode == 0
        assert run_cli("check", "p2", env=mock.build_environment()).returncode == 0
        assert len(mock.requests) == BASIC_CASE_COUNT
        assert mock.requests[0].schema  # a self-hosted server is asked for JSON, not for a tool call
    write_prompt(workspace, "Use your best judgement.")
    assert run_cli("check", "p2").returncode == 1


def test_live_flag_on_builtin_model_prints_notice(run_cli):
    assert "--live has no effect" in run_cli("check", "p2", "--live").stderr


def test_provider_error_preserves_earlier_pass(workspace, run_cli):
    workspace.get_start_path(P2).write_text(P2.reference, encoding="utf-8")
    assert run_cli("check", "p2").returncode == 0
    with ProviderMock(lambda request: FaultResponse(401)) as mock:
        result = run_cli("check", "p2", "--live", env=mock.build_environment())
    assert result.returncode == 2 and "refused the key" in result.stderr
    assert ProgressStore(workspace, pytest.fail).read_progress().get_challenge_progress(P2).passed
    assert len(mock.requests) < len(LABELS)


def test_inaccurate_prompt_fails_live_check(workspace, run_cli):
    write_prompt(workspace, "Always say weather.")
    with ProviderMock() as mock:
        result = run_cli("check", "p2", "--live", "--json", env=mock.build_environment())
    assert "16 of 48" in json.loads(result.stdout)["checks"][0]["message"]


@pytest.mark.parametrize("agent", ["triage", "weather_expert"])
def test_hard_coded_provider_is_blocked(workspace, run_cli, agent):
    swap = f'    model,\n    name="{agent}"', f'    "openai-chat:mock",\n    name="{agent}"'
    workspace.get_start_path(P2).write_text(apply_replacements(P2.reference, [swap]), encoding="utf-8")
    with ProviderMock() as mock:
        result = run_cli("check", "p2", env=mock.build_environment())
    assert (result.returncode, mock.requests) == (1, [])
    assert "Checks never call a provider" in result.stdout


CLIENT_CALL = "lambda client: client.chat.completions.create(model='mock', messages=[])"


@pytest.mark.parametrize(
    "call",
    [
        "ask(openai.OpenAI())",
        "await ask(openai.AsyncOpenAI())",
        "await asyncio.get_running_loop().run_in_executor(None, ask, openai.OpenAI())",
    ],
)
def test_provider_sdk_client_is_blocked(workspace, run_cli, call):
    source = f"{P2.reference}\nimport asyncio, openai\nask = {CLIENT_CALL}\nsolved = handle\n"
    source += f"async def handle(query):\n    {call}\n    return await solved(query)\n"
    workspace.get_start_path(P2).write_text(source, encoding="utf-8")
    with ProviderMock() as mock:
        result = run_cli("check", "p2", env=mock.build_environment())
    assert result.returncode == 1 and "Checks never use the network" in result.stdout
    assert mock.requests == []


def test_import_time_request_is_blocked_with_line_number(workspace, run_cli):
    source = f"{P2.reference}\nimport openai\n({CLIENT_CALL})(openai.OpenAI())\n"
    workspace.get_start_path(P2).write_text(source, encoding="utf-8")
    with ProviderMock() as mock:
        result = run_cli("check", "p2", env=mock.build_environment())
    assert mock.requests == [] and f"line {len(source.splitlines())}" in result.stdout
