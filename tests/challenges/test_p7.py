from functools import partial

import pytest
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelHTTPError, OutputRetriesExceeded
from routelings import model
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter
from routelings.course.stub_model import create_script, format_stub_answer
from routelings.models.current import override_models
from routelings.models.settings import Settings

from tests.support.references import load_reference, read_printed_routes, run_with_stubs, use_stub_models


@pytest.fixture
def router():
    return load_reference("p7")


def create_failing_script(agent, error, route="itinerary"):
    def script(call):
        if call.agent == agent:
            raise error
        return create_script(route=route)(call)

    return script


async def classify_query(router, query):
    with override_models(Settings()):
        return (await router.classify(query, router.ROUTES))[0]


async def test_invalid_label_is_marked_as_fallback(router, capsys):
    answer, _ = await run_with_stubs(
        router.handle,
        "?",
        create_failing_script("triage", OutputRetriesExceeded("invalid", None, 1, "validation_error")),
    )
    assert (answer, read_printed_routes(capsys)) == (format_stub_answer("general_expert"), ["default*"])


async def test_predicted_default_is_not_marked_as_fallback(router, capsys):
    await run_with_stubs(router.handle, "?", create_script(route="default"))
    assert read_printed_routes(capsys) == ["default"]


@pytest.mark.parametrize(("agent", "hook_count"), [("triage", 0), ("scout", 0), ("planner", 1)])
async def test_outage_propagates_and_stops_route(router, capsys, agent, hook_count):
    with pytest.raises(ModelHTTPError):
        await run_with_stubs(router.handle, "?", create_failing_script(agent, ModelHTTPError(503, "scripted")))
    assert capsys.readouterr().out.count("[step]") == hook_count


async def test_hook_error_stops_route(router):
    def reject_step(route, step, output):
        raise PermissionError

    with use_stub_models(create_script()) as calls, pytest.raises(PermissionError):
        await router.follow(router.look_up("itinerary", router.ROUTES), "?", (), reject_step)
    assert [call.agent for call in calls] == ["scout"]


async def test_memory_holds_latest_turns_of_same_route_and_conversation(router):
    history = [(f"query {n}", ["booking", "weather"][n % 2], f"answer {n}") for n in range(8)]
    history.append(("failed", "booking", ""))
    _, calls = await run_with_stubs(partial(router.handle, history=history), "now", create_script(route="booking"))
    assert calls[-1].prompts == ["query 4", "query 6", "now"]
    assert "answer 6" in calls[-1].text
    _, calls = await run_with_stubs(router.handle, "somebody else", create_script(route="booking"))
    assert calls[-1].prompts == ["somebody else"]


async def test_route_name_may_contain_spaces(router, capsys):
    router.ROUTES.append(router.Route("weather warnings", "storms", [router.Step(Agent(model, name="warner"))]))
    answer, _ = await run_with_stubs(router.handle, "?", create_script(route="weather warnings"))
    assert (answer, read_printed_routes(capsys)) == (format_stub_answer("warner"), ["weather warnings"])


async def test_route_without_steps_is_rejected(router):
    with pytest.raises(ValueError, match="no steps"):
        router.Route("empty", "nothing", [])


@pytest.mark.slow
async def test_starter_misroutes_itinerary_query():
    starter_module = load_reference("p7", build_starter(find_challenge("p7")))
    assert await classify_query(starter_module, starter_module.QUERIES[0]) == "default"


@pytest.mark.slow
async def test_added_route_receives_lesson_query(router):
    query = "How do I say thank you in Greek?"
    description = "how to say a word or phrase in another language"
    assert all(text in find_challenge("p7").lesson for text in (query, description))
    assert await classify_query(router, query) == "default"
    router.ROUTES.append(router.Route("phrases", description, [router.Step(Agent(model))]))
    assert await classify_query(router, query) == "phrases"


def test_query_traces_match_lesson(run_live):
    starter, records = run_live("p7")
    assert starter[0].agent_names == ["triage", "general_expert"]
    day_plan, fare, rain, follow_up = records
    assert [record.labels for record in records] == [("itinerary",), ("booking",), ("weather",), ("booking",)]
    assert day_plan.agent_names == ["triage", "scout", "planner"]
    assert "fare_rules" in [span.name for span in fare.spans.values()]
    assert fare.query in follow_up.request_spans[-1].prompt
    assert rain.query not in follow_up.request_spans[-1].prompt
    assert rain.request_spans[-1].name != day_plan.request_spans[-1].name
