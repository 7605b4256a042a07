import json

import pytest
from routelings.core.errors import SetupError
from routelings.core.store import NewerFormatError

from tests.support.lab import FIRST_WORD_ROUTER

ROWS = [(f"{label} ticket {index}", label) for label, count in (("big", 200), ("small", 1)) for index in range(count)]


def list_failures(report):
    return [gate.message for gate in report.gates if not gate.has_passed]


def test_deleted_route_passes_min_accuracy_but_fails_the_other_gates(harness):
    baseline = harness.workspace.root / "baseline.json"
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    harness.run_eval(save_baseline=baseline)
    content = baseline.read_text()
    assert "ticket" not in content
    assert harness.run_eval(min_recall=1, regression_baseline=baseline).has_passed
    harness.write_router(FIRST_WORD_ROUTER.replace("{query.split()[0]}", "big"))
    assert harness.run_eval(min_accuracy=0.99).has_passed
    report = harness.run_eval(min_accuracy=0.99, min_recall=0.5, regression_baseline=baseline, save_baseline=baseline)
    assert not report.has_passed
    assert list_failures(report) == [
        'Recall is below the minimum of 50.0%: "small" 0.0%.',
        'Regression against the baseline: no case is routed to "small".',
    ]
    assert baseline.read_text() == content


@pytest.mark.parametrize(("misroute_count", "has_passed"), [(2, True), (3, False)])
def test_accuracy_may_fall_by_one_point(harness, misroute_count, has_passed):
    baseline = harness.workspace.root / "baseline.json"
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    harness.run_eval(save_baseline=baseline)
    route = f"'small' if int(query.split()[2]) < {misroute_count} else 'big'"
    harness.write_router(FIRST_WORD_ROUTER.replace("query.split()[0]", route))
    assert harness.run_eval(regression_baseline=baseline).has_passed is has_passed


def test_baseline_of_other_cases_fails(harness):
    baseline = harness.workspace.root / "baseline.json"
    harness.write_router(FIRST_WORD_ROUTER, ROWS[:4])
    harness.run_eval(save_baseline=baseline)
    harness.write_router(FIRST_WORD_ROUTER, ROWS[3:8])
    assert "only 1 of its 4 cases" in list_failures(harness.run_eval(regression_baseline=baseline))[0]


def test_unusable_baseline_stops_the_run_and_is_not_overwritten(harness):
    harness.write_router(FIRST_WORD_ROUTER, ROWS[:2])
    with pytest.raises(SetupError, match="There is no baseline"):
        harness.run_eval(regression_baseline=harness.workspace.root / "missing.json")
    with pytest.raises(SetupError, match="is not a baseline file"):
        harness.run_eval(save_baseline=harness.workspace.root / "cases.csv")
    with pytest.raises(NewerFormatError):
        harness.run_eval(save_baseline=harness.write_file("newer.json", json.dumps({"format": 2})))
