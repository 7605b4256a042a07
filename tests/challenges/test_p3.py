import asyncio

import pytest
from pydantic_ai.exceptions import ModelTimeoutError
from routelings.course.catalog import find_challenge
from routelings.course.stub_model import format_stub_answer

from tests.support.references import load_cases, load_reference, run_on_matcher, run_with_stubs


@pytest.fixture(scope="module")
def router():
    return load_reference("p3")


def create_script_for_labels(labels, failing=(), slow=()):
    async def script(call):
        if call.agent in slow:
            await asyncio.sleep(0.05)
        if call.agent in failing:
            raise ModelTimeoutError(call.spec, f"{call.agent} is too slow")
        return {"categories": labels} if call.schema else format_stub_answer(call.agent)

    return script


async def test_empty_label_list_falls_back_to_general(router, capsys):
    answer, _ = await run_with_stubs(router.handle, "?", create_script_for_labels([]))
    assert answer == format_stub_answer("general_expert")
    assert capsys.readouterr().out.startswith("[route] general (fallback)")


async def test_drafts_follow_label_order_not_completion_order(router):
    _, calls = await run_with_stubs(
        router.handle, "?", create_script_for_labels(["billing", "account"], slow=["billing_expert"])
    )
    assert calls[-1].prompt.index("billing_expert") < calls[-1].prompt.index("account_expert")


async def test_reply_names_failed_label(router):
    script = create_script_for_labels(
        ["billing", "account", "product"], failing=["account_expert"], slow=["product_expert"]
    )
    answer, calls = await run_with_stubs(router.handle, "?", script)
    assert answer == format_stub_answer("editor") + "\n\nThe account part of your ticket is still open."
    assert format_stub_answer("billing_expert") in calls[-1].prompt
    assert format_stub_answer("product_expert") in calls[-1].prompt


async def test_editor_failure_returns_all_drafts(router):
    answer, _ = await run_with_stubs(
        router.handle, "?", create_script_for_labels(["billing", "account"], failing=["editor"])
    )
    assert answer == f"{format_stub_answer('billing_expert')}\n\n{format_stub_answer('account_expert')}"


async def test_error_propagates_if_all_specialists_fail(router):
    script = create_script_for_labels(["billing", "account"], failing=["billing_expert", "account_expert"])
    with pytest.raises(ModelTimeoutError, match="billing_expert is too slow"):
        await run_with_stubs(router.handle, "?", script)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ticket", "labels"),
    [
        ("I forgot my password. Also, please refund my last bill.", {"account", "billing"}),
        ("Please refund my last bill. Also, send me a receipt.", {"billing"}),
    ],
)
async def test_ticket_labels_match_lesson(router, ticket, labels):
    assert ticket in find_challenge("p3").lesson
    assert set((await run_on_matcher(router.triage, ticket)).categories) == labels


@pytest.mark.slow
@pytest.mark.parametrize("topic_count", [1, 2])
async def test_exact_match_accuracy_is_at_least_75_percent(router, topic_count):
    cases = [(text, set(label.split("|"))) for text, label in load_cases("p3") if label.count("|") == topic_count - 1]
    correct_flags = [set((await run_on_matcher(router.triage, text)).categories) == labels for text, labels in cases]
    assert sum(correct_flags) >= 0.75 * len(cases) > 0


def test_two_topic_ticket_reaches_both_specialists_only_in_reference(run_live):
    (single_label, _), (two_topics, one_topic) = run_live("p3")
    assert len(single_label.labels) == 1
    assert len(single_label.request_spans) == 2
    assert sorted(two_topics.agent_names) == ["billing_expert", "editor", "technical_expert", "triage"]
    assert one_topic.agent_names == ["triage", "account_expert"]
