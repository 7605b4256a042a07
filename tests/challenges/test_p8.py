import pytest
from pydantic_ai.exceptions import ModelAuthenticationError, OutputRetriesExceeded
from routelings.course.catalog import find_challenge
from routelings.course.stub_model import format_stub_answer

from tests.support.lab import ExperimentHarness
from tests.support.references import load_cases, load_reference, run_on_matcher, run_with_stubs


@pytest.fixture(scope="module")
def router():
    return load_reference("p8")


def create_script_by_agent(**by_agent):
    def script(call):
        reply = by_agent.get(call.agent, format_stub_answer(call.agent))
        if isinstance(reply, Exception):
            raise reply
        return reply

    return script


async def classify_with_cascade(router, text):
    """Return the first classifier that reaches its threshold on the matcher, and its label."""
    for classifier, threshold in ((router.triage, router.THRESHOLD), (router.second_opinion, router.SECOND_THRESHOLD)):
        verdict = await run_on_matcher(classifier, text)
        if verdict.confidence >= threshold:
            return classifier.name, verdict.category
    return "abstained", None


async def test_invalid_output_escalates_to_main_model(router):
    first = {"category": "billing", "confidence": 95}
    script = create_script_by_agent(triage=first, second_opinion={"category": "account", "confidence": 1})
    answer, calls = await run_with_stubs(router.handle, "?", script)
    assert answer == format_stub_answer("account_expert")
    assert {call.agent: call.spec for call in calls if call.schema} == {
        "triage": "builtin:small",
        "second_opinion": "builtin",
    }


async def test_router_abstains_if_both_outputs_are_invalid(router, capsys):
    invalid = OutputRetriesExceeded("invalid", None, 1, "validation_error")
    answer, calls = await run_with_stubs(
        router.handle, "?", create_script_by_agent(triage=invalid, second_opinion=invalid)
    )
    assert answer.endswith("?")
    assert len(calls) == 2
    assert "[route] ? (fallback)  only 0% sure of general: no usable answer" in capsys.readouterr().out


async def test_authentication_error_propagates(router):
    with pytest.raises(ModelAuthenticationError):
        await run_with_stubs(router.handle, "?", create_script_by_agent(triage=ModelAuthenticationError("small", "no")))


@pytest.mark.slow
async def test_queries_cover_all_three_outcomes(router):
    outcomes = [await classify_with_cascade(router, query) for query in router.QUERIES]
    assert outcomes == [("triage", "billing"), ("second_opinion", "product"), ("abstained", None)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ticket", "outcome"),
    [
        ("How do I print a board?", ("second_opinion", "product")),
        ("Where do I pay my electricity bill?", ("triage", "billing")),
    ],
)
async def test_ticket_outcomes_match_lesson(router, ticket, outcome):
    assert ticket in find_challenge("p8").lesson
    assert await classify_with_cascade(router, ticket) == outcome


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classifier", "name", "min_accuracy"), [("triage", "THRESHOLD", 0.9), ("second_opinion", "SECOND_THRESHOLD", 0.95)]
)
async def test_threshold_is_lowest_tenth_with_target_accuracy(router, classifier, name, min_accuracy):
    verdicts = [(await run_on_matcher(getattr(router, classifier), text), label) for text, label in load_cases("p8")]

    def compute_accuracy(threshold):
        correct_flags = [verdict.category == label for verdict, label in verdicts if verdict.confidence >= threshold]
        return round(sum(correct_flags) / len(correct_flags), 2)

    assert next(tenth / 10 for tenth in range(10) if compute_accuracy(tenth / 10) >= min_accuracy) == getattr(
        router, name
    )


def test_eval_reports_fewer_misroutes_for_reference_than_for_starter(worker, workspace):
    challenge = find_challenge("p8")
    harness = ExperimentHarness(worker, workspace)
    options = {"target": workspace.resolve_target("p8"), "data": None}
    harness.run_eval(**options)
    workspace.get_start_path(challenge).write_text(challenge.reference, encoding="utf-8")
    change = harness.run_eval(**options).comparison.abstention
    assert change.misroute_count < change.previous_misroute_count / 2
    assert change.is_significant
    assert 0.75 < change.coverage < change.previous_coverage == 1
