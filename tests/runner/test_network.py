"""`NetworkPolicy.DENY` in checks, previews and inspection, against a loopback provider."""

import asyncio
import socket
from asyncio.proactor_events import BaseProactorEventLoop
from unittest.mock import Mock

import pytest
from routelings.course.catalog import find_challenge
from routelings.lab.experiments.consent import SpendingDeclinedError
from routelings.runner.jobs import JobFailedError
from routelings.runner.network import deny_network

from tests.support.lab import ExperimentHarness, build_billing_rows
from tests.support.provider_mock import ProviderMock
from tests.support.routers import run_challenge_checks, run_router

CLIENT = """
import json, urllib.request
body = json.dumps({{"model": "mock", "messages": [{{"role": "user", "content": "Hello"}}]}}).encode()
urllib.request.urlopen("{url}/v1/chat/completions", body).close()
"""
ROUTER = """
import asyncio, os, subprocess, sys, threading, time
COMMAND = [sys.executable, os.path.join(os.path.dirname(__file__), "client.py")]
{at_load}
async def handle(query):
    {per_query}
    print("[route] billing")
"""
PROCESS_CALLS = [
    "subprocess.run(COMMAND)",
    "await (await asyncio.create_subprocess_exec(*COMMAND)).wait()",
    "os.system(' '.join(f'\"{part}\"' for part in COMMAND))",
    "os.spawnv(os.P_WAIT, COMMAND[0], COMMAND)",
]


@pytest.fixture
def lab_harness(worker, workspace):
    return ExperimentHarness(worker, workspace)


@pytest.fixture
def provider(lab_harness):
    with ProviderMock() as mock:
        lab_harness.write_env(mock.build_environment() | {"ROUTELINGS_MODEL": "builtin"})
        for name in ("client.py", "start/client.py"):
            lab_harness.write_file(name, CLIENT.format(url=mock.url))
        yield mock


def write_router(lab_harness, *, at_load="", per_query="pass"):
    lab_harness.write_router(ROUTER.format(at_load=at_load, per_query=per_query), build_billing_rows(2))
    return lab_harness.workspace.root / "router.py"


@pytest.mark.parametrize("call", PROCESS_CALLS)
def test_a_child_process_runs_only_after_consent(lab_harness, provider, call):
    path = write_router(lab_harness, per_query=call)
    (preview,) = run_router(lab_harness.worker, lab_harness.workspace, path, "Hello", preview=True)
    assert "starts a program" in preview.problem.message
    verdict = run_challenge_checks(lab_harness.worker, lab_harness.workspace, find_challenge("p1"), path.read_text())
    assert not verdict.passed
    with pytest.raises(SpendingDeclinedError):
        lab_harness.run_eval(lab_harness.create_context(consent=False))
    assert provider.requests == []
    assert lab_harness.run_eval().scores.correct_count == len(provider.requests) == 2


@pytest.mark.parametrize(
    ("at_load", "action"), [("subprocess.run(COMMAND)", "start a program"), ("import client", "use the network")]
)
def test_a_request_at_load_is_made_only_after_consent(lab_harness, provider, at_load, action):
    path = write_router(lab_harness, at_load=at_load)
    assert run_router(lab_harness.worker, lab_harness.workspace, path, "Hello", preview=True) == []
    with pytest.raises(JobFailedError, match=f"Checks never {action}"):
        run_challenge_checks(lab_harness.worker, lab_harness.workspace, find_challenge("p1"), path.read_text())
    with pytest.raises(SpendingDeclinedError):
        lab_harness.run_eval(lab_harness.create_context(consent=False))
    assert provider.requests == []
    assert lab_harness.run_eval().scores.correct_count == 2
    assert provider.requests


def test_a_preview_does_not_call_the_configured_provider(lab_harness, provider):
    call = "await __import__('routelings').get_model('openai-chat:mock').request([], None, PARAMETERS)"
    at_load = (
        "from pydantic_ai.models import ModelRequestParameters\nPARAMETERS = ModelRequestParameters(output_mode='tool')"
    )
    path = write_router(lab_harness, at_load=at_load, per_query=call)
    (preview,) = run_router(lab_harness.worker, lab_harness.workspace, path, "Hello", preview=True)
    assert "No preview" in preview.problem.message
    assert (preview.routes, provider.requests) == ([], [])


def test_thread_that_outlives_a_preview_has_no_network_access(lab_harness, provider):
    at_load = f"""
sys.next_job_started = threading.Event()
def send_later():
    sys.next_job_started.wait(30)
    exec({CLIENT.format(url=provider.url)!r})
sys.late_thread = threading.Thread(target=send_later, daemon=True)
sys.late_thread.start()
"""
    run_router(
        lab_harness.worker, lab_harness.workspace, write_router(lab_harness, at_load=at_load), "Hello", preview=True
    )
    path = write_router(lab_harness, per_query="sys.next_job_started.set(); sys.late_thread.join()")
    assert run_router(lab_harness.worker, lab_harness.workspace, path, "Hello")[0].labels == ("billing",)
    assert provider.requests == []


def test_a_preview_cannot_reuse_a_connection_from_an_earlier_run(lab_harness, provider):
    provider.keep_alive = True
    at_load = f"import openai\nclient = vars(sys).setdefault('client_{provider.url}', openai.OpenAI())"
    path = write_router(
        lab_harness, at_load=at_load, per_query="client.chat.completions.create(model='mock', messages=[])"
    )
    run_router(lab_harness.worker, lab_harness.workspace, path, "Hello")
    (preview,) = run_router(lab_harness.worker, lab_harness.workspace, path, "Hello", preview=True)
    assert "No preview" in preview.problem.message
    assert len(provider.requests) == 1


def test_system_queries_by_libraries_require_no_consent(lab_harness, tmp_path):
    library_directory = tmp_path / "site-packages"
    library_directory.mkdir()
    (library_directory / "probing_library.py").write_text(
        "import subprocess, sys\nsubprocess.run([sys.executable, '-V'], capture_output=True, check=True)"
    )
    at_load = f"sys.path.append({str(library_directory)!r})\nimport probing_library, ctypes.util"
    write_router(lab_harness, at_load=at_load, per_query="ctypes.util.find_library('c')")
    assert lab_harness.run_eval(lab_harness.create_context(consent=False)).scores.correct_count == 2


def raise_denial(access):
    raise PermissionError(access)


def test_windows_socketpair_is_not_denied():
    with deny_network(raise_denial), socket.create_server(("127.0.0.1", 0)) as server:
        sender, receiver = socket._fallback_socketpair()
        with sender, receiver:
            sender.sendall(b"x")
            assert receiver.recv(1) == b"x"
        with pytest.raises(PermissionError, match="connection"):
            socket.create_connection(server.getsockname())


def test_windows_event_loop_connection_is_denied():
    loop = Mock()
    with (
        deny_network(raise_denial),
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.socket() as client,
        pytest.raises(PermissionError, match="connection"),
    ):
        asyncio.run(BaseProactorEventLoop.sock_connect(loop, client, server.getsockname()))
    assert loop.mock_calls == []
