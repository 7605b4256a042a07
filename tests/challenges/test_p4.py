import asyncio
import json
from pathlib import Path

import pytest
from routelings.course.catalog import find_challenge
from routelings.course.starters import build_starter
from routelings.course.stub_model import create_script, format_stub_answer

from tests.support.provider_mock import MOCK_REPLY, ProviderMock
from tests.support.references import load_cases, load_reference, run_on_matcher, run_with_stubs
from tests.support.routers import apply_replacements


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return load_reference("p4")


def read_audit_trail():
    return [json.loads(line) for line in Path("audit.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("text", ['"quoted"\r\n\\ [route] billing', "請求書 🙂\u2028", "long " * 50_000, " "], ids=len)
async def test_ticket_text_reaches_specialist_and_audit_trail_unchanged(desk, text):
    answer, calls = await run_with_stubs(desk.handle, text, create_script(category="account", reasoning="two\nlines"))
    assert (answer, calls[-1].prompt) == (format_stub_answer("account_expert"), text)
    (entry,) = read_audit_trail()
    assert (entry["category"], entry["reasoning"], entry["text"]) == ("account", "two\nlines", text)
    assert entry["time"].endswith("Z")


async def test_concurrent_tickets_each_append_one_line(desk):
    async def delayed_script(call):
        await asyncio.sleep(0.01)
        return create_script(category=call.prompt)(call)

    await asyncio.gather(*(run_with_stubs(desk.handle, label, delayed_script) for label in desk.ROUTES))
    assert {(entry["text"], entry["category"]) for entry in read_audit_trail()} == {
        (label, label) for label in desk.ROUTES
    }


async def test_audit_write_error_prevents_answer(desk):
    Path("audit.jsonl").mkdir()
    with pytest.raises(OSError, match=r"audit\.jsonl"):
        await run_with_stubs(desk.handle, "hello", lambda call: {} if call.schema else pytest.fail("a specialist ran"))


def test_invalid_provider_label_falls_back_to_general(workspace, run_cli):
    reply = {"category": "shipping", "reasoning": "?"}
    (workspace.root / "start/desk.py").write_text(find_challenge("p4").reference, encoding="utf-8")
    with ProviderMock(responder=lambda request: reply if request.schema or request.tools else None) as mock:
        result = run_cli("run", "start/desk.py", "-q", "Where is my parcel?", env=mock.build_environment())
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[route] general (fallback)" in result.stdout
    assert MOCK_REPLY in result.stdout
    assert json.loads((workspace.root / "audit.jsonl").read_bytes())["fallback"] is True


def test_tickets_reach_their_specialists_and_audit_trail_only_in_reference(run_live):
    starter, reference = run_live("p4")
    labels = ["billing", "technical", "feedback", "feedback"]
    assert {record.agent_names[-1] for record in starter} == {"general_expert"}
    assert not any(record.query in record.request_spans[-1].prompt for record in starter)
    assert [record.agent_names[-1] for record in reference] == [f"{label}_expert" for label in labels]
    assert all(record.query in record.request_spans[-1].prompt for record in reference)
    assert [entry["category"] for entry in read_audit_trail()] == labels


@pytest.mark.slow
async def test_plain_demo_tickets_are_routed_correctly(desk):
    tickets = [ticket for ticket in desk.worlds.TICKETS + desk.worlds.FEEDBACK_TICKETS if ticket.kind == "plain"]
    routed = {ticket.subject: (await run_on_matcher(desk.triage, ticket.text)).category for ticket in tickets}
    assert routed == {ticket.subject: ticket.routes[0] for ticket in tickets}


@pytest.mark.slow
async def test_removing_examples_lowers_feedback_recall(desk):
    without_examples = load_reference(
        "p4", apply_replacements(find_challenge("p4").reference, [('EXAMPLES["feedback"] =', "unused =")])
    )
    texts = [text for text, label in load_cases("p4") if label == "feedback"]

    async def count_recognised(module):
        return sum([(await run_on_matcher(module.triage, text)).category == "feedback" for text in texts])

    assert await count_recognised(without_examples) < await count_recognised(desk)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ticket", "category"),
    [
        ("I don't need a discount, I only need the import to work", "technical"),
        ("I just want the upload to work", "technical"),
        ("How do I import a spreadsheet?", "product"),
    ],
)
async def test_request_to_make_a_feature_work_is_technical(desk, ticket, category):
    assert (await run_on_matcher(desk.triage, ticket)).category == category


@pytest.mark.slow
async def test_praise_with_billing_problem_routes_to_billing(desk):
    ticket = "I love your app, but I was charged twice."
    assert ticket in find_challenge("p4").lesson
    assert (await run_on_matcher(desk.triage, ticket)).category == "billing"


async def test_starter_sends_reasoning_to_general_expert(desk):
    starter_module = load_reference("p4", build_starter(find_challenge("p4")))
    _, calls = await run_with_stubs(
        starter_module.handle, "Order 1234", create_script(category="billing", reasoning="money")
    )
    assert (calls[-1].agent, calls[-1].prompt) == ("general_expert", "money")
