from contextlib import asynccontextmanager

import pytest
from routelings.lab.playground.playground import Playground
from routelings.runner.worker import WorkerClient
from routelings.tui.app import RoutelingsApp
from routelings.tui.shell.services import AppServices

from tests.support.play import PETS_ROUTER, write_router
from tests.support.screens import wait_for_text


@pytest.fixture(scope="session")
def batch_worker(worker):
    with WorkerClient() as second_worker:
        yield second_worker


@pytest.fixture
def open_app(workspace, worker, batch_worker, monkeypatch):
    """`async with open_app("learn", size=(80, 24), **screen_options) as pilot`, in the test's workspace."""
    monkeypatch.chdir(workspace.root)
    monkeypatch.delenv("NO_COLOR", raising=False)

    @asynccontextmanager
    async def run_app(mode="learn", *, size=(120, 40), model=None, small_model=None, **options):
        services = AppServices(workspace, worker, batch_worker=batch_worker, model=model, small_model=small_model)
        async with RoutelingsApp(services, mode, **options).run_test(size=size, notifications=True) as pilot:
            await pilot.pause()
            yield pilot

    return run_app


@pytest.fixture
def play(open_app, workspace):
    """`async with play(router) as pilot`, where `router` is source code or a challenge id."""

    @asynccontextmanager
    async def run_playground(router=PETS_ROUTER, *, finish=True, both=False, **options):
        is_source_code = "\n" in router
        playground = Playground(
            workspace,
            write_router(workspace, router) if is_source_code else workspace.resolve_target(router, finish=finish),
        )
        playground.runs_reference = both
        async with open_app("play", playground=playground, **options) as pilot:
            await wait_for_text(pilot, " ▾")
            yield pilot

    return run_playground
