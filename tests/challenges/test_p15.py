import asyncio
import re

import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter

from tests.support.references import load_cases, load_reference, read_printed_routes, use_matcher_with_stub_chat

pytestmark = pytest.mark.slow


@pytest.fixture
def reference():
    return load_reference("p15")


async def route_texts(router, texts, capsys):
    """Return each text's route, with "?" for a rejection."""
    with use_matcher_with_stub_chat():
        for text in texts:
            await router.handle(text)
    return [route or "?" for route in read_printed_routes(capsys)]


async def test_reference_rejects_the_query_that_starter_sends_to_billing(reference, capsys):
    starter = load_reference("p15", build_starter(find_challenge("p15")))
    assert await route_texts(starter, starter.QUERIES, capsys) == ["billing"] * 3
    assert await route_texts(reference, reference.QUERIES, capsys) == ["billing", "product", "?"]


async def test_threshold_holds_on_held_out_cases(reference, capsys):
    cases = load_cases("p15")
    seen_texts = {text for text, _ in reference.desk_validation.ROWS}.union(*reference.EXAMPLES.values())
    assert not seen_texts & {text for text, _ in cases}
    for is_in_scope, min_accuracy in ((True, 0.85), (False, 0.7)):
        subset = [(text, label) for text, label in cases if (label != "?") == is_in_scope]
        routes = await route_texts(reference, [text for text, _ in subset], capsys)
        correct_count = sum(route == label for route, (_, label) in zip(routes, subset, strict=True))
        assert correct_count >= min_accuracy * len(subset) > 0


async def test_table_is_printed_once_and_trades_coverage_for_accuracy(reference, capsys):
    await asyncio.gather(reference.get_index(), reference.get_index())
    rows = re.findall(r"(\d\.\d\d) +(\d+)% +(\d+)%( \*)?", capsys.readouterr().out)
    ((_, coverage, accuracy, _),) = [row for row in rows if row[-1]]
    _, base_coverage, base_accuracy, _ = rows[0]
    assert int(accuracy) >= int(base_accuracy) + 15
    assert int(coverage) <= int(base_coverage) - 15


async def test_query_outcomes_match_lesson(reference, capsys):
    queries = ["Who painted the Mona Lisa?", "Why is my electricity bill so high?"]
    assert all(query in find_challenge("p15").lesson for query in queries)
    assert await route_texts(reference, queries, capsys) == ["?", "billing"]
