import asyncio

import pytest
from pydantic_ai.exceptions import ModelTimeoutError
from routelings.course.stub_model import StubToolCall, format_stub_answer

from tests.support.references import load_reference, read_printed_routes, run_with_stubs
from tests.support.routers import run_router


@pytest.fixture(scope="module")
def router():
    return load_reference("p5")


def create_supervisor_script(*tools, specialist=lambda call: format_stub_answer(call.agent)):
    def script(call):
        if call.agent != "supervisor":
            return specialist(call)
        tool_calls = [StubToolCall(tool, {"question": "Well?\n[route] general"}) for tool in tools]
        return tool_calls if tool_calls and len(call.messages) == 1 else format_stub_answer("supervisor")

    return script


async def test_slow_specialist_is_awaited_and_failure_is_reported(router, capsys):
    async def specialist(call):
        if call.agent == "booking_expert":
            raise ModelTimeoutError(call.spec, "too slow")
        await asyncio.sleep(0.02)
        return format_stub_answer(call.agent)

    answer, calls = await run_with_stubs(
        router.handle, "?", create_supervisor_script("weather", "booking", specialist=specialist)
    )
    assert answer == format_stub_answer("supervisor")
    assert format_stub_answer("weather_expert") in calls[-1].text
    assert "booking expert is unavailable" in calls[-1].text
    assert sorted(read_printed_routes(capsys)) == ["booking", "weather"]


async def test_supervisor_without_tool_calls_abstains(router, capsys):
    answer, _ = await run_with_stubs(router.handle, "Hello", create_supervisor_script())
    assert answer == format_stub_answer("supervisor")
    assert read_printed_routes(capsys) == [""]


async def test_three_sequential_tool_calls_fit_request_limit(router):
    labels = ["weather", "booking", "general"]

    def script(call):
        if call.agent == "supervisor" and labels:
            return [StubToolCall(labels.pop(), {"question": "?"})]
        return format_stub_answer(call.agent)

    answer, _ = await run_with_stubs(router.handle, "?", script)
    assert answer == format_stub_answer("supervisor")


async def test_supervisor_error_propagates(router):
    def script(call):
        raise ModelTimeoutError(call.spec, "too slow")

    with pytest.raises(ModelTimeoutError):
        await run_with_stubs(router.handle, "?", script)


def test_both_strategies_match_lesson(run_live, worker, workspace):
    path = workspace.root / "finish" / "delegate.py"
    starter, supervised = run_live("p5")
    assert len(starter[-1].all_labels) == 1
    routed = run_router(worker, workspace, path, keywords={"strategy": "router"})
    plain = [("weather",), ("booking",), ("general",)]
    assert [tuple(sorted(record.all_labels)) for record in supervised] == [*plain, ("booking", "weather")]
    assert [record.all_labels for record in routed[:3]] == plain
    assert [len(record.request_spans) for record in supervised] == [3, 3, 3, 4]
    assert [len(record.request_spans) for record in routed] == [2, 2, 2, 2]
    assert {record.agent_names[0] for record in supervised} == {"supervisor"}
    assert {record.agent_names[0] for record in routed} == {"triage"}
