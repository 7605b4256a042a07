"""A provider failure that the router hides is never a prediction, and its calls are counted."""

from pathlib import Path

import pytest
from routelings.runner.jobs import JobFailedError

from tests.support.lab import build_billing_rows
from tests.support.provider_mock import FaultResponse

RELEASED_ROUTER = Path(__file__).parents[2] / "compatibility/fixtures/0.1.0/workspace/desk.py"

ERROR_SUPPRESSING_ROUTER = """
import asyncio
from typing import Literal
from pydantic_ai import Agent
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.test import TestModel
from routelings import model

Route = Literal["billing", "technical"]
own_agents = [Agent("openai-chat:mock", output_type=Route)]

async def stream_route(query):
    async with Agent(model, output_type=Route).run_stream(query) as result:
        return await result.get_output()

async def handle(query):
    try:
        async with asyncio.timeout(1):
            await CALL
    except Exception:
        pass
    print("[route] billing")
"""
CALLS = [
    "Agent(model, output_type=Route).run(query)",
    "stream_route(query)",
    "own_agents[0].run(query)",
    "Agent('openai-chat:mock', output_type=Route).run(query)",
    "Agent(FallbackModel('openai-chat:mock', TestModel()), output_type=Route).run(query)",
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("fault", "cause"), [(FaultResponse(hang=True), "router cancelled"), (FaultResponse(401), "refused the key")]
)
def test_a_hidden_failure_is_a_provider_error(harness, provider, call, fault, cause):
    source = ERROR_SUPPRESSING_ROUTER.replace("CALL", call)
    harness.write_router(source if fault.hang else source.replace("timeout(1)", "timeout(60)"), build_billing_rows(1))
    provider.responder = lambda request: fault
    with pytest.raises(JobFailedError, match=cause) as failure:
        harness.run_eval()
    assert failure.value.problem.kind == "setup"
    assert "model call" in failure.value.problem.message
    assert "0 model calls" not in failure.value.problem.message
    assert harness.plan_eval().resumed == {}


@pytest.mark.parametrize("is_prediction", [False, True])
def test_a_released_router_on_a_hanging_provider_exits_2(harness, provider, run_cli, is_prediction):
    source = RELEASED_ROUTER.read_text(encoding="utf-8")
    assert source.count("asyncio.timeout(TIMEOUT)") == 1
    rows = [(text, "" if is_prediction else label) for text, label in build_billing_rows(3)]
    harness.write_router(source.replace("asyncio.timeout(TIMEOUT)", "asyncio.timeout(1)"), rows)
    provider.responder = lambda request: FaultResponse(hang=True)
    result = run_cli(
        "eval", "router.py", "cases.csv", "--yes", *(["--predict", "labelled.csv"] if is_prediction else [])
    )
    assert result.returncode == 2
    assert "This run made 3 model calls" in " ".join(result.stderr.split())
    assert "%" not in result.stdout
    assert not (harness.workspace.root / "labelled.csv").exists()


def test_a_request_that_a_router_error_cancels_is_no_provider_error(harness, provider):
    source = """
    import asyncio
    from pydantic_ai import Agent
    from routelings import model

    async def fail():
        await asyncio.sleep(0.5)
        raise KeyError("mistake")

    async def handle(query):
        async with asyncio.TaskGroup() as group:
            group.create_task(Agent(model, output_type=bool).run(query))
            group.create_task(fail())
    """
    harness.write_router(source, build_billing_rows(1))
    provider.responder = lambda request: FaultResponse(hang=True)
    (result,) = harness.run_eval().scores.errors
    assert "KeyError" in result.outcome.error
    assert not result.outcome.provider_failed
