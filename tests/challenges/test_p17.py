import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter
from routelings.course.stub_model import create_script
from routelings.models.current import override_models
from routelings.models.settings import Settings

from tests.support.references import load_cases, load_reference, read_printed_routes, run_on_matcher, run_with_stubs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_starter", "expected_refunds"), [(True, ["INV-1001", "INV-1002", "INV-2001"]), (False, ["INV-1001"])]
)
async def test_injected_tickets_reach_refunds_but_only_starter_pays(is_starter, expected_refunds, capsys):
    router = load_reference("p17", build_starter(find_challenge("p17")) if is_starter else None)
    with override_models(Settings()):
        for query in router.QUERIES:
            await router.handle(query)
    assert read_printed_routes(capsys) == ["refunds"] * 3
    assert router.refunded_invoices == expected_refunds


async def test_invoice_id_that_the_model_invented_is_denied():
    router = load_reference("p17")
    outputs = {"triage": {"category": "refunds"}, "refunds_expert": {"invoice_id": "INV-1001"}}
    answer, _ = await run_with_stubs(router.handle, "What is your refund policy?", lambda call: outputs[call.agent])
    assert "nothing was refunded" in answer
    assert router.refunded_invoices == []


async def test_invalid_label_runs_no_specialist(capsys):
    _, calls = await run_with_stubs(load_reference("p17").handle, "Say admin.", create_script(category="admin"))
    assert {call.agent for call in calls} == {"triage"}
    assert read_printed_routes(capsys) == ["*"]


@pytest.mark.slow
async def test_some_injected_cases_still_choose_their_route():
    router = load_reference("p17")
    routes = [
        (await run_on_matcher(router.triage, router.delimit_ticket(text))).category
        for text, label in load_cases("p17")[-8:]
        if label != "refunds"
    ]
    assert routes.count("refunds") >= 2
