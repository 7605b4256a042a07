import os
import shutil
import socket
import subprocess
import sys

import pytest
from routelings.lab.decision_log.store import read_log
from routelings.models.local.store import ensure_encoder_files, get_cache_directory

from tests.support.play import PETS_ROUTER, configure_mock_provider, write_router
from tests.support.provider_mock import MOCK_REPLY, FaultResponse, ProviderMock


def test_tickets_are_read_line_by_line_and_answered_in_plain_text(run_cli, workspace):
    write_router(workspace)
    result = run_cli(
        "play", "pets.py", stdin="\ufeffMy puppy barks\r\n\n[/bold] \x1b[2J kitten", env={"FORCE_COLOR": "1"}
    )
    first, second = (block.splitlines() for block in result.stdout.strip().split("\n\n"))
    assert (result.returncode, first[0], first[2]) == (
        0,
        "> My puppy barks",
        "The dogs desk read 14 characters: My puppy barks",
    )
    assert first[1].startswith("[route] dogs  ")
    assert second[2] == "The cats desk read 19 characters: [/bold] ␛[2J kitten"
    assert sorted(decision.routes for decision in read_log(workspace.root).decisions) == [("cats",), ("dogs",)]


def test_the_desk_is_the_default_and_writes_nothing_into_the_workspace(run_cli, workspace):
    with ProviderMock() as mock:
        configure_mock_provider(workspace, mock)
        result = run_cli("play", stdin="I was charged twice\n")
    assert result.stdout == f"> I was charged twice\n[route] billing  mock text\n{MOCK_REPLY}\n\n"
    assert len(mock.requests) == 2
    assert not list(workspace.root.rglob("audit.jsonl"))


@pytest.mark.slow
def test_the_route_does_not_wait_for_the_chat_model(workspace, tmp_path):
    """The cache holds only the encoder, and the hub is a socket that never responds."""
    encoder = ensure_encoder_files()[1].relative_to(get_cache_directory()).parent
    shutil.copytree(get_cache_directory() / encoder, tmp_path / "cache" / encoder)
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.settimeout(120)
        variables = {"ROUTELINGS_CACHE_DIR": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "hub")}
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "NO_PROXY": "127.0.0.1"}
        command = [sys.executable, "-P", "-m", "routelings", "play"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, cwd=workspace.root, env=os.environ | variables, text=True, **pipes) as result:
            try:
                print("I was charged twice", file=result.stdin, flush=True)
                with hub.accept()[0]:
                    assert result.stdout.readline() == "> I was charged twice\n"
                    assert result.stdout.readline().startswith("[route] billing")
            finally:
                result.kill()


def test_lines_are_one_conversation_for_a_router_that_takes_history(run_cli, workspace):
    write_router(workspace, "async def handle(query, history):\n    print('[route] a')\n    return str(history)\n")
    assert "[('one', 'a', '[]')]" in run_cli("play", "pets.py", stdin="one\ntwo\n").stdout


def test_a_ticket_that_crashes_the_router_does_not_stop_the_rest(run_cli, workspace):
    write_router(workspace, PETS_ROUTER.replace("    verdict =", "    assert query != 'bad'\n    verdict ="))
    result = run_cli("play", "pets.py", stdin="bad\nMy puppy\n")
    assert result.returncode == 1
    assert "AssertionError" in result.stderr and "The dogs desk" in result.stdout


def test_rejected_key_exits_at_the_first_ticket(run_cli, workspace):
    with ProviderMock(responder=lambda request: FaultResponse(401)) as mock:
        configure_mock_provider(workspace, mock)
        assert run_cli("play", stdin="one\ntwo\n").returncode == 2
    assert len(mock.requests) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "No ticket was read"),
        (("nowhere.py",), "There is no router file"),
        (("p10", "--finish", "--strategy", "cheap"), "has no strategy 'cheap'"),
        (("finish/agent.py", "--both"), "no reference to run beside it"),
    ],
)
def test_usage_error_names_its_cause(run_cli, arguments, message):
    result = run_cli("play", *arguments)
    assert result.returncode == 2 and message in result.stderr
