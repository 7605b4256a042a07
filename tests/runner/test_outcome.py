import json

import pytest
from routelings.runner.outcome import CaseOutcome, OutcomeKind

VERSION_1_JSON = (
    '{"labels": ["billing"], "reasoning": "a refund", "confidence": 0.75, "fallback": false, "error": "", '
    '"answer": "Done.", "seconds": 1.5, "calls": 2, "input_tokens": 30, "output_tokens": 7, "cost": null, '
    '"models": ["a", "b"]}'
)


@pytest.mark.parametrize(
    ("outcome", "expected_kind", "is_prediction"),
    [
        (CaseOutcome(labels=("billing",)), OutcomeKind.ROUTED, True),
        (CaseOutcome(labels=("?",)), OutcomeKind.ABSTAINED, True),
        (CaseOutcome(), OutcomeKind.ABSTAINED, True),
        (CaseOutcome(labels=("general",), fallback=True), OutcomeKind.FALLBACK, False),
        (CaseOutcome(labels=("billing",), error="KeyError"), OutcomeKind.ROUTER_ERROR, False),
        (CaseOutcome(fallback=True, error="timed out", provider_failed=True), OutcomeKind.PROVIDER_ERROR, False),
    ],
)
def test_kind_and_is_prediction_survive_storage(outcome, expected_kind, is_prediction):
    assert outcome.kind is expected_kind
    assert outcome.is_prediction is is_prediction
    assert CaseOutcome.from_json(outcome.to_json()).is_prediction is is_prediction


def test_version_1_json_round_trips():
    outcome = CaseOutcome.from_json(json.loads(VERSION_1_JSON))
    assert outcome.kind is OutcomeKind.ROUTED
    assert outcome.models == ("a", "b")
    added_keys = {"stand_in_cost": None, "used_llm": None, "out_of_fold": False}
    assert json.loads(json.dumps(outcome.to_json())) == json.loads(VERSION_1_JSON) | added_keys
