import csv

import pytest
from pydantic_ai.exceptions import ModelAuthenticationError
from routelings.course.catalog import find_challenge
from routelings.course.stub_model import create_script

from tests.support.references import load_reference, read_printed_routes, use_matcher_with_stub_chat, use_stub_models


@pytest.fixture
def router():
    return load_reference("p11")


async def run_conversation(router, capsys, queries):
    history = []
    with use_matcher_with_stub_chat():
        for query in queries:
            answer = await router.handle(query, history)
            history.append((query, *read_printed_routes(capsys), answer))
    return [route for _, route, _ in history]


@pytest.mark.slow
async def test_follow_up_keeps_route_only_with_history(router, capsys):
    assert await run_conversation(router, capsys, router.QUERIES) == ["weather", "weather", "booking", "booking"]
    for follow_up in router.QUERIES[1::2]:
        assert await run_conversation(router, capsys, [follow_up]) == ["general"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("queries", "routes"),
    [
        (["Is Oslo cold in May?", "and in June?"], ["weather", "weather"]),
        (["Any flights in May?", "and in June?"], ["booking", "booking"]),
        (["Will it rain in Bergen on Saturday?", "Find me a hotel there."], ["weather", "booking"]),
        (["Will it snow in Oslo?", *["and the day after?"] * 5, "and Friday?"], ["weather"] * 7),
    ],
)
async def test_conversation_routes_match_lesson(router, capsys, queries, routes):
    assert await run_conversation(router, capsys, queries) == routes


@pytest.mark.slow
async def test_accuracy_on_labelled_turns_is_at_least_75_percent(router):
    with find_challenge("p11").cases_path.open(encoding="utf-8", newline="") as file, use_matcher_with_stub_chat():
        correct_flags = [
            (await router.classify(row["text"], [(row["previous"], row["previous_route"], "")])).category
            == row["label"]
            for row in csv.DictReader(file)
        ]
    assert sum(correct_flags) / len(correct_flags) >= 0.75


async def test_new_specialist_receives_latest_turn(router):
    history = [("Rain in Oslo?", "weather", "No."), ("Rain in Bergen?", "weather", "Yes.")]
    with use_stub_models(create_script(category="booking")) as calls:
        await router.handle("A hotel there?", history)
    assert calls[1].prompts == ["Rain in Bergen?", "A hotel there?"]


async def test_failed_turns_and_unknown_routes_are_excluded(router):
    history = [("Rain?", "weather", "Yes."), ("Snow?", "weather", ""), ("Crashed", "", ""), ("Hm", "billing", "Pay.")]
    with use_stub_models(create_script(category="weather")) as calls:
        await router.handle("and Sunday?", history)
    assert [call.prompts for call in calls] == [["Snow?", "and Sunday?"], ["Rain?", "and Sunday?"]]


async def test_authentication_error_propagates(router):
    def script(call):
        raise ModelAuthenticationError(call.spec, "wrong key")

    with use_stub_models(script) as calls, pytest.raises(ModelAuthenticationError):
        await router.handle("Hello")
    assert len(calls) == 1


def test_follow_ups_keep_their_route_only_in_reference(run_live):
    starter, reference = run_live("p11")
    assert [record.labels[0] for record in starter] == ["weather", "general", "booking", "general"]
    assert [record.labels[0] for record in reference] == ["weather", "weather", "booking", "booking"]


@pytest.mark.slow
async def test_triage_tokens_do_not_grow_with_conversation(router, monkeypatch):
    usages = []
    run_triage = router.triage.run

    async def record_usage(*arguments, **options):
        result = await run_triage(*arguments, **options)
        usages.append(result.usage)
        return result

    monkeypatch.setattr(router.triage, "run", record_usage)
    history = [("Will it rain in Bergen on Saturday?", "weather", "Yes, all day.")] * 20
    with use_matcher_with_stub_chat():
        await router.classify("and on Sunday?", history[:1])
        await router.classify("and on Sunday?", history)
        await router.triage.run("and on Sunday?", message_history=router.as_messages(turn[:2] for turn in history))
    one_turn, twenty_turns, whole_history = (usage.input_tokens for usage in usages)
    assert one_turn == twenty_turns < whole_history / 2
