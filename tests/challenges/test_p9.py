import json

import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter
from routelings.course.stub_model import create_script
from routelings.lab.experiments.bench.results import compute_fact_recall

from tests.support.live_variants import measure_variants
from tests.support.provider_mock import ProviderMock
from tests.support.references import load_cases, load_reference, run_on_matcher, run_with_stubs
from tests.support.routers import apply_replacements


@pytest.fixture(scope="module")
def router():
    return load_reference("p9")


@pytest.fixture(scope="module")
def without_examples():
    return load_reference("p9", apply_replacements(find_challenge("p9").reference, [(", worlds.DESK_EXAMPLES", "")]))


async def count_input_words(handler):
    _, calls = await run_with_stubs(handler, "Where is my invoice?", create_script(category="billing"))
    return sum(len(call.text.split()) for call in calls)


async def test_examples_make_routing_input_longer_than_generalist(router, without_examples):
    routing = await count_input_words(router.handle)
    generalist = await count_input_words(router.handle_alone)
    assert await count_input_words(without_examples.handle) < generalist < routing


@pytest.mark.slow
async def test_examples_improve_accuracy(router, without_examples):
    async def count_correct(module):
        module.triage.model = module.model
        return sum([(await run_on_matcher(module.triage, text)).category == label for text, label in load_cases("p9")])

    assert await count_correct(router) > await count_correct(without_examples)


@pytest.mark.slow
async def test_only_small_classifier_costs_less_than_generalist_without_losing_quality(router):
    subjects = ("403 from the REST API", "Getting a report out", "Working with you")
    tickets = [ticket for ticket in router.worlds.TICKETS if ticket.subject in subjects]
    generalist, routing, small_classifier = await measure_variants(router.VARIANTS, tickets)
    assert small_classifier.quality == routing.quality >= max(generalist.quality, 0.3)
    assert small_classifier.cost < 0.85 * generalist.cost < generalist.cost < 0.5 * routing.cost


def test_starter_has_nothing_to_compare():
    assert len(load_reference("p9", build_starter(find_challenge("p9"))).VARIANTS) == 1


def test_articles_contain_every_expected_fact(router):
    for ticket in router.worlds.TICKETS:
        articles = " ".join(router.ARTICLES[label] for label in ticket.routes)
        assert compute_fact_recall(ticket, articles) in (1, None), ticket.subject


def test_bench_uses_small_model_for_one_classifier_only(run_cli):
    with ProviderMock() as mock:
        environment = mock.build_environment("openai-chat:large") | {"ROUTELINGS_SMALL_MODEL": "openai-chat:small"}
        result = run_cli("bench", "p9", "--finish", "--sample", 1, "--yes", "--json", env=environment)
    assert result.returncode == 0, result.stderr
    assert len(json.loads(result.stdout)["variants"]) == 3
    requests = sorted((request.body["model"], bool(request.schema or request.tools)) for request in mock.requests)
    assert requests == [("large", False)] * 3 + [("large", True), ("small", True)]
