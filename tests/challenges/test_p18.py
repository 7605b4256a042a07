import re

import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter

from tests.support.references import load_cases, load_reference, read_printed_routes, use_matcher_with_stub_chat


@pytest.fixture(scope="module")
def reference():
    return load_reference("p18")


@pytest.fixture(scope="module")
def starter():
    return load_reference("p18", build_starter(find_challenge("p18")))


async def run_report(router, command, capsys):
    with use_matcher_with_stub_chat():
        await router.handle(command)
    return capsys.readouterr().out


async def read_comparison(router, capsys):
    """Return the (correct, misrouted, abstained) counts by strategy."""
    rows = re.findall(r"(\w+) +(\d+) +(\d+) +(\d+)", await run_report(router, "/compare", capsys))
    return {strategy: tuple(map(int, counts)) for strategy, *counts in rows}


def test_no_ticket_is_in_two_splits(reference):
    rows = [*reference.TRAINING_ROWS, *reference.HELD_OUT_ROWS, *reference.HARDWARE_ROWS, *load_cases("p18")]
    assert len({text.casefold().rstrip(".?") for text, _ in rows}) == len(rows)
    assert (len(reference.TRAINING_ROWS), len(reference.HELD_OUT_ROWS)) == (200, 80)


@pytest.mark.slow
async def test_training_beats_the_prompt_and_cascade_halves_misroutes(reference, capsys):
    counts = await read_comparison(reference, capsys)
    assert counts["trained"][0] >= counts["prompt"][0] + 4
    assert counts["cascade"][1] <= counts["trained"][1] / 2
    assert counts["cascade"][2] < 20


@pytest.mark.slow
async def test_leak_gives_starter_a_perfect_score(starter, capsys):
    assert (await read_comparison(starter, capsys))["trained"] == (40, 0, 0)


@pytest.mark.slow
async def test_unknown_kind_of_ticket_goes_to_a_person(reference, capsys):
    with use_matcher_with_stub_chat():
        for query in reference.QUERIES[:2]:
            await reference.handle(query)
    assert read_printed_routes(capsys) == ["billing", ""]


@pytest.mark.slow
async def test_only_the_new_kind_of_ticket_raises_the_alarm(reference, capsys):
    usual, launch = re.findall(r"(\d\.\d\d) (ok|ALARM)", await run_report(reference, "/drift", capsys))
    assert (usual[1], launch[1]) == ("ok", "ALARM")
    assert float(usual[0]) + 0.05 <= reference.MAX_DRIFT <= float(launch[0]) - 0.05


@pytest.mark.slow
async def test_gate_refuses_only_the_change_that_breaks_a_route(reference, capsys):
    report = await run_report(reference, "/gate", capsys)
    harmless, harmful = re.findall(r"(accepted|REFUSED), accuracy (\d+)% -> (\d+)%", report)
    ((route, recall_before, recall_after),) = re.findall(r"(\w+) recall (\d+)% -> (\d+)%", report)
    assert (harmless[0], harmful[0], route) == ("accepted", "REFUSED", "general")
    assert int(harmful[1]) - int(harmful[2]) <= 10
    assert int(recall_before) - int(recall_after) >= 35


@pytest.mark.slow
async def test_lower_target_precision_trades_abstentions_for_misroutes(reference, capsys, monkeypatch):
    _, misroute_count, abstention_count = (await read_comparison(reference, capsys))["cascade"]
    monkeypatch.setattr(reference, "TARGET_PRECISION", 0.85)
    _, new_misroute_count, new_abstention_count = (await read_comparison(reference, capsys))["cascade"]
    assert new_misroute_count > misroute_count
    assert new_abstention_count <= abstention_count - 3


@pytest.mark.slow
async def test_hardware_ticket_in_lesson_is_confidently_misrouted(reference):
    ticket = "The stand wobbles on my desk"
    assert ticket in find_challenge("p18").lesson
    router = await reference.train_router(reference.TRAINING_ROWS)
    prediction = await router.classifier.classify(ticket)
    assert prediction.route == "technical"
    assert prediction.confidence >= router.threshold
