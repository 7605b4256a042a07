import json
from itertools import count

import pytest
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelAuthenticationError, ModelTimeoutError, OutputRetriesExceeded
from pydantic_ai.models.test import TestModel as FixedModel

from tests.support.references import load_reference, read_printed_routes, use_matcher_with_stub_chat, use_stub_models

TASKS = {"Fly.": "booking", "Rain?": "weather", "Eat.": "general"}


@pytest.fixture
def router():
    return load_reference("p13")


def use_stub_agents(**replies):
    """Stub the agents for a three-part request. `replies` overrides an agent with an error or a script."""

    def script(call):
        if isinstance(reply := replies.get(call.agent), Exception):
            raise reply
        if reply:
            return reply(call)
        if call.agent == "triage":
            offered = call.get_allowed_labels("routes")
            return {"routes": [TASKS[call.prompt]] if TASKS.get(call.prompt) in offered else offered}
        if call.schema:
            return {"tasks": list(TASKS) if call.agent == "planner" else json.loads(call.prompt)}
        return f"Did {call.prompt}"

    return use_stub_models(script)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "routes"),
    [
        ("Is Oslo cold in May? Then book me a hotel.", ["weather", "booking"]),
        (
            "What's the weather in Paris, find me a hotel, and tell me about the Louvre",
            ["weather", "booking", "general"],
        ),
        ("Find a flight to Cairo and reserve a rental car.", ["booking"]),
        ("???", ["general"]),
    ],
)
async def test_request_routes_on_matcher(router, capsys, query, routes):
    with use_matcher_with_stub_chat():
        await router.handle(query)
    assert read_printed_routes(capsys) == routes


def test_failed_flight_search_revises_plan_only_in_reference(run_live):
    (unplanned, _), (long, short) = run_live("p13")
    assert len(unplanned.all_labels) == 1
    assert not [line for line in unplanned.printed_lines if line.startswith("[plan]")]
    assert long.all_labels == ("booking", "booking", "weather", "general")
    plan, failure, revised_plan = long.printed_lines
    assert len(set(long.answer.split("\n\n"))) >= 4
    assert "train" not in plan
    assert failure.startswith("[unavailable] The airport of Rome is closed (scripted).")
    assert revised_plan.startswith("[plan] Find and reserve a train to Rome. | ")
    assert short.agent_names == ["triage", "weather_expert"]


@pytest.mark.slow
async def test_refused_task_is_rerouted_as_in_lesson(router, capsys):
    router.specialists["weather"] = Agent(FixedModel(custom_output_text=router.HAND_BACK))
    with use_matcher_with_stub_chat():
        assert await router.handle(router.QUERIES[1]) == "An answer."
    assert read_printed_routes(capsys) == ["weather", "general"]


async def test_later_specialists_receive_earlier_results(router):
    with use_stub_agents() as calls:
        assert await router.handle("All of it") == "Did Fly.\n\nDid Rain?\n\nDid Eat."
    (last,) = [call for call in calls if call.agent == "general_expert"]
    assert "Did Fly." in last.text
    assert "Did Rain?" in last.text


async def test_endless_revisions_stop_at_step_limit(router):
    numbers = count()
    with use_stub_agents(reviser=lambda call: {"tasks": [f"Task {next(numbers)}."]}):
        *done, left = (await router.handle("All of it")).split("\n\n")
    assert len(done) == router.MAX_STEPS
    assert left == "Not done within 8 steps: Task 7."


async def test_completed_tasks_are_not_repeated(router):
    with use_stub_agents(reviser=lambda call: {"tasks": list(TASKS)}, weather_expert=ModelTimeoutError("m", "late")):
        assert await router.handle("All of it") == "Did Fly.\n\nDid Eat.\n\nNot done: Rain?"


async def test_empty_revision_ends_loop(router):
    with use_stub_agents(reviser=lambda call: {"tasks": []}):
        assert await router.handle("All of it") == "Did Fly."


@pytest.mark.parametrize("refusal", ["NOT MINE", "**Not mine.**", ' "NOT MINE": ask the guide'])
async def test_refused_task_is_rerouted_mid_plan(router, capsys, refusal):
    with use_stub_agents(weather_expert=lambda call: refusal):
        assert await router.handle("All of it") == "Did Fly.\n\nDid Rain?\n\nDid Eat."
    assert read_printed_routes(capsys) == ["booking", "weather", "booking", "general"]


@pytest.mark.parametrize(
    ("agent", "answer"),
    [
        ("planner", "Did All of it"),
        ("reviser", "Did Fly.\n\nDid Rain?\n\nDid Eat."),
        ("booking_expert", "Did Rain?\n\nDid Eat.\n\nNot done: Fly."),
    ],
)
async def test_agent_timeout_preserves_other_results(router, agent, answer):
    with use_stub_agents(**{agent: ModelTimeoutError("m", "late")}):
        assert await router.handle("All of it") == answer


async def test_invalid_triage_output_falls_back_to_general(router, capsys):
    with use_stub_agents(triage=OutputRetriesExceeded("invalid", None, 1, "validation_error")):
        assert await router.handle("All of it") == "Did All of it"
    assert "[route] general (fallback)" in capsys.readouterr().out


async def test_error_propagates_if_no_task_completed(router):
    error = ModelAuthenticationError("m", "wrong key")
    with (
        use_stub_agents(**{f"{label}_expert": error for label in TASKS.values()}),
        pytest.raises(ModelAuthenticationError),
    ):
        await router.handle("All of it")
