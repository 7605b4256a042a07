import os
import subprocess
import sys
import time

import psutil
import pytest
from routelings.course.catalog import find_challenge
from routelings.models.settings import Settings
from routelings.runner.events import LinePrinted
from routelings.runner.jobs import JobCancelledError, RunQueriesJob
from routelings.runner.record import JobTranscript

from tests.support.routers import run_router


@pytest.fixture
def router_path(workspace, monkeypatch):
    monkeypatch.chdir(workspace.root)
    return workspace.root / "start" / "mine.py"


def test_a_trace_has_the_exact_prompts(worker, workspace):
    path = workspace.get_reference_path(find_challenge("p2"))
    (record,) = run_router(worker, workspace, path, "Is it raining in Oslo?", preview=True)
    (route,) = record.routes
    assert route.labels == ("weather",)
    assert route.classification.options == ("weather", "booking", "general")
    assert route.classification.confidence == pytest.approx(route.classification.probabilities["weather"], abs=0.01)
    (request_span,) = record.build_trace()[0].request_spans
    assert (request_span.name, request_span.prompt, request_span.cost) == ("matcher", "Is it raining in Oslo?", 0)
    assert "- booking: finding" in request_span.instructions
    assert '"weather"' in request_span.reply
    assert record.stopped


def test_sibling_module_with_an_unchanged_mtime_is_reloaded(worker, workspace, router_path):
    router_path.write_text("import sibling\nasync def handle(query): return sibling.WORD")
    for word in ("one", "two"):
        sibling_path = router_path.with_name("sibling.py")
        sibling_path.write_text(f"WORD = '{word}'")
        os.utime(sibling_path, (1, 1))
        assert run_router(worker, workspace, router_path, "q")[0].answer == word


def test_reference_has_its_own_modules_and_working_directory(worker, workspace, router_path):
    source = "async def handle(query):\n import side\n open('trail', 'a').write(side.NAME)\n return side.NAME"
    for directory_name in ("start", "finish"):
        (workspace.root / directory_name / "mine.py").write_text(source)
        (workspace.root / directory_name / "side.py").write_text(f"NAME = '{directory_name}'")
    transcript = JobTranscript()
    reference = workspace.root / "finish" / "mine.py"
    job = RunQueriesJob(
        root=workspace.root, settings=Settings(), path=router_path, reference=reference, queries=("a", "b")
    )
    worker.run_job(job, transcript.apply_event)
    assert [record.answer for record in transcript.get_records("reference")] == ["finish", "finish"]
    assert (workspace.root / "trail").read_text() == "startstart"


def test_history_contains_the_previous_turns(worker, workspace, router_path):
    router_path.write_text("async def handle(query, history=()):\n print('[route] x')\n return repr(history)")
    assert run_router(worker, workspace, router_path, "a", "b")[1].answer == "[('a', 'x', '[]')]"


@pytest.mark.parametrize("option", ["--strategy", "--profile"])
def test_unsupported_router_option_is_rejected(run_cli, router_path, option):
    router_path.write_text("QUERIES = ['q']\nasync def handle(query): return 'answered'")
    result = run_cli("run", router_path, option, "sales")
    assert result.returncode == 2
    assert "answered" not in result.stdout


@pytest.mark.parametrize("blocking_statement", ["await asyncio.sleep(999)", "while True: pass"])
def test_a_job_can_be_cancelled_and_the_next_one_runs(worker, workspace, router_path, blocking_statement):
    router_path.write_text(f"import asyncio\nasync def handle(query):\n print('going')\n {blocking_statement}")
    events = []
    job = RunQueriesJob(root=workspace.root, settings=Settings(), path=router_path, queries=("q",))
    with pytest.raises(JobCancelledError):
        worker.run_job(job, events.append, lambda: any(isinstance(event, LinePrinted) for event in events))
    router_path.write_text("async def handle(query): return 'next'")
    assert run_router(worker, workspace, router_path, "q")[0].answer == "next"


def test_a_worker_killed_while_idle_is_replaced(worker, workspace, router_path):
    router_path.write_text("import os\nasync def handle(query): return str(os.getpid())")
    process = psutil.Process(int(run_router(worker, workspace, router_path, "q")[0].answer))
    process.kill()
    while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
        time.sleep(0.01)
    assert int(run_router(worker, workspace, router_path, "q")[0].answer) != process.pid


def test_keys_are_redacted_in_output_answers_and_errors(worker, workspace, router_path):
    key = "sk-test-0123456789abcdefghij"
    (workspace.root / ".env").write_text(f"OPENAI_API_KEY={key}")
    router_path.write_text(
        "import os\nasync def handle(query):\n key = os.environ['OPENAI_API_KEY']\n print('[route] a ', key)\n"
        " if query == 'raise': raise ValueError(key)\n return key"
    )
    answered, raised = run_router(worker, workspace, router_path, "answer", "raise")
    assert answered.answer
    assert "ValueError" in raised.problem.message
    assert key not in repr([answered, raised])


def test_imports_reset_the_timeout(worker, workspace, router_path):
    for index in range(6):
        router_path.with_name(f"slow{index}.py").write_text("import time; time.sleep(0.6)")
    router_path.write_text("import slow0, slow1, slow2, slow3, slow4, slow5\nasync def handle(query): return 'loaded'")
    assert run_router(worker, workspace, router_path, "q", timeout_seconds=2)[0].answer == "loaded"


SLOW_MODEL_ROUTER = """
import time
from collections import OrderedDict
from pathlib import Path
from unittest.mock import Mock, patch
from routelings.models.local import engine

async def handle(query):
    slow_model = Mock(side_effect=lambda *_: time.sleep(3))
    with patch.multiple(engine, LlamaRuntime=slow_model, store=Mock(), _loaded_models=OrderedDict()):
        engine._load_model("gguf:large.gguf", Path("large.gguf"))
    return f"{slow_model.call_count} loaded"
"""


def test_model_loading_pauses_the_timeout(worker, workspace, router_path):
    """The engine's own loading code blocks the event loop for longer than the timeout."""
    router_path.write_text(SLOW_MODEL_ROUTER)
    assert run_router(worker, workspace, router_path, "q", timeout_seconds=2)[0].answer == "1 loaded"


STREAMING_ROUTER = """
from typing import Literal
from pydantic_ai import Agent
from routelings import model

triage = Agent(model, output_type=Literal["cats", "ships"], instructions="cats: kittens. ships: boats, sails.")

async def handle(query):
    async with triage.run_stream(query) as result:
        print("[route]", await result.get_output())
    async with Agent(model).run_stream(query) as result:
        return await result.get_output()
"""


def test_streaming_requests_are_intercepted(worker, workspace, router_path):
    router_path.write_text(STREAMING_ROUTER)
    (record,) = run_router(worker, workspace, router_path, "My kitten is hungry", preview=True)
    assert (record.labels, record.routes[0].classification.options) == (("cats",), ("cats", "ships"))
    assert record.routes[0].classification.confidence > 0.5
    assert record.stopped and not record.answer


THREADED_ROUTER = """
import asyncio, threading
from concurrent.futures import ThreadPoolExecutor
from routelings.models.current import get_current_settings

pool = ThreadPoolExecutor(1)

def print_route(query):
    print("[route]", query, "", get_current_settings().model)

async def handle(query):
    {}
"""


@pytest.mark.parametrize(
    "call",
    [
        "await asyncio.get_running_loop().run_in_executor(None, print_route, query)",
        "pool.submit(print_route, query=query).result()",
        "thread = threading.Thread(target=print_route, args=[query]); thread.start(); thread.join()",
    ],
)
def test_thread_inherits_the_context_of_the_submitting_case(worker, workspace, router_path, call):
    router_path.write_text(THREADED_ROUTER.format(call))
    records = run_router(worker, workspace, router_path, "a", "b", settings=Settings(model="builtin:small"))
    routes = [(route.labels, route.reasoning) for record in records for route in record.routes]
    assert routes == [(("a",), "builtin:small"), (("b",), "builtin:small")]


@pytest.mark.parametrize(
    "logging_setup", ["logging.basicConfig(stream=sys.stdout)", "log.addHandler(logging.StreamHandler())"]
)
def test_reloading_does_not_duplicate_logged_routes(worker, workspace, router_path, logging_setup):
    router_path.write_text(
        f"import logging, sys\nlog = logging.getLogger('desk')\nlog.setLevel('INFO')\n{logging_setup}\n"
        "async def handle(query): log.info('[route] %s', query)"
    )
    assert [run_router(worker, workspace, router_path, query)[0].all_labels for query in "ab"] == [("a",), ("b",)]


@pytest.mark.slow
def test_standalone_run_accepts_a_synchronous_handler(router_path):
    router_path.write_text("from routelings import run\nrun(str.upper, ['hello'])")
    result = subprocess.run([sys.executable, router_path], capture_output=True, text=True, timeout=120)
    assert result.stdout.endswith("> hello\nHELLO\n")
