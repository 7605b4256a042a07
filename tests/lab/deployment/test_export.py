"""A trained router is exported, built as a wheel, and run where routelings cannot be imported."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import psutil
import pytest
from hatchling.builders.wheel import WheelBuilder
from routelings.core.errors import SetupError
from routelings.course.catalog import COURSE_DIRECTORY, find_challenge
from routelings.datasets.cases import read_cases
from routelings.lab.deployment.export import export_router
from routelings.lab.scaffold.create import ScaffoldOptions, create_router
from routelings.models.settings import Settings
from routelings.runner.jobs import JobFailedError
from routelings.runner.process import kill_process_tree

from tests.support.markdown import extract_fenced_blocks
from tests.support.routers import run_router

TEXTS = ["Will it snow in Oslo tomorrow?", "Reserve me a room in Turin", "", "zzqx 0x1f", "¿Dónde está mi maleta?"]

CLIENT = """
import json, os, sys
from concurrent.futures import ThreadPoolExecutor

def deny_network(event, arguments):
    assert not event.startswith("socket."), event

sys.addaudithook(deny_network)
sys.modules.update(dict.fromkeys(["routelings", "pydantic", "pydantic_ai", "textual", "sklearn", "scipy", "xllamacpp"]))
import desk

texts = json.loads(sys.argv[1])
results = desk.classify_batch(texts)
with ThreadPoolExecutor(4) as executor:
    threaded_results = executor.map(desk.classify, texts * 20)
    if (pid := os.fork()) == 0:
        os._exit(desk.classify_batch(texts) != results)
    assert list(threaded_results) == results * 20
assert os.waitpid(pid, 0)[1] == 0
print(json.dumps([[result.route, result.confidence, result.below_threshold] for result in results]))
"""

ROUTER_CLIENT = """
async def handle(query):
    decisions = [await classify(text) for text in json.loads(query)]
    return json.dumps([[decision.route, decision.confidence, decision.unsure] for decision in decisions])
"""


@pytest.fixture(scope="module")
def router(worker, tmp_path_factory):
    path = tmp_path_factory.mktemp("router") / "desk.py"
    dataset = read_cases(find_challenge("p2").cases_path)
    create_router(ScaffoldOptions(router=path, dataset=dataset, root=path.parent, settings=Settings()), worker.run_job)
    path.write_text(re.sub(r"(?m)^THRESHOLD = \S+", "THRESHOLD = 0.625", path.read_text()))
    return path


@pytest.fixture(scope="module")
def installed_environment(router, tmp_path_factory):
    """The environment of a process that can import the exported wheel's contents."""
    directory = tmp_path_factory.mktemp("export")
    (directory / ".gitignore").write_text("*.onnx\n")
    command = [sys.executable, "-m", "routelings", "export", router.name, directory, "--json"]
    result = subprocess.run(command, cwd=router.parent, capture_output=True, text=True)
    assert json.loads(result.stdout).items() >= {"package": "desk", "threshold": 0.625}.items(), result.stderr
    (wheel,) = WheelBuilder(str(directory)).build(versions=["standard"])
    site_packages = tmp_path_factory.mktemp("site-packages")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site_packages)
    return os.environ | {"PYTHONPATH": str(site_packages), "ROUTELINGS_CACHE_DIR": str(directory / "missing")}


def copy_router(router, source):
    Path("desk.classifier").write_bytes(router.with_suffix(".classifier").read_bytes())
    Path("desk.py").write_text(source)
    return Path("desk.py").absolute()


def test_the_package_decides_as_the_router_does_in_threads_and_after_a_fork(
    router, installed_environment, worker, workspace
):
    command = [sys.executable, "-c", CLIENT, json.dumps(TEXTS)]
    result = subprocess.run(command, env=installed_environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    path = copy_router(router, router.read_text() + ROUTER_CLIENT)
    (record,) = run_router(worker, workspace, path, json.dumps(TEXTS))
    decisions = json.loads(result.stdout)
    assert decisions == json.loads(record.answer)
    assert ([route for route, _, _ in decisions[:2]], decisions[2][1:]) == (["weather", "booking"], [0, True])


def test_the_documented_service_answers_from_several_workers(installed_environment):
    page = (COURSE_DIRECTORY / "docs/production.md").read_text(encoding="utf-8")
    (source,) = [block for language, block in extract_fenced_blocks(page) if "FastAPI(" in block]
    Path("service.py").write_text(source)
    (command,) = re.findall(r"(?m)^\$ (uvicorn .*--workers 2.*)", page)
    with socket.create_server(("127.0.0.1", 0)) as listener:  # it queues requests until a worker is ready
        server = subprocess.Popen(
            [sys.executable, "-m", *shlex.split(command), "--fd", str(listener.fileno())],
            env=installed_environment,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/classify"

    def post_ticket(text):
        return httpx2.post(url, json={"text": text}, timeout=90, trust_env=False).json()

    try:
        with ThreadPoolExecutor(4) as executor:
            replies = list(executor.map(post_ticket, TEXTS[:3] * 2))
        assert len([child for child in psutil.Process(server.pid).children() if child.num_threads() > 1]) >= 2
    finally:
        kill_process_tree(server.pid)
        server.wait()
    assert replies[:3] == replies[3:]
    assert ([reply["route"] for reply in replies[:2]], replies[2]["needs_review"]) == (["weather", "booking"], True)


def test_routers_that_cannot_be_exported_write_nothing(router, worker, tmp_path):
    def export(source, directory="out"):
        export_router(copy_router(router, source), Path(directory), tmp_path, worker.run_job)

    with pytest.raises(SetupError, match='no route "weather", and the classifier was not trained on "climate"'):
        export(router.read_text().replace('"weather"', '"climate"'))
    with pytest.raises(SetupError, match="no trained classifier"):
        export("async def handle(query):\n    return query\n")
    with pytest.raises(SetupError, match="would hide"):
        export(router.read_text(), ".")
    Path("desk.classifier").write_bytes(b"damaged")
    with pytest.raises(JobFailedError, match="damaged"):
        export_router(Path("desk.py"), Path("out"), tmp_path, worker.run_job)
    assert not Path("out").exists()
