from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from routelings.lab.experiments.cases import ExperimentCase
from routelings.lab.experiments.evaluation.recommendations import build_recommendations
from routelings.lab.experiments.evaluation.scores import ERROR, NO_ROUTE, OMITTED, compute_scores
from routelings.lab.experiments.jobs import RouterMetadata
from routelings.lab.experiments.sample import select_stratified_sample
from routelings.lab.experiments.stats import (
    compute_percentile,
    compute_sign_test_p_value,
    compute_wilson_interval,
)
from routelings.lab.training.report import compute_calibration_error
from routelings.runner.outcome import CaseOutcome
from routelings.views.charts import format_percent
from routelings.views.eval_routes import render_confusion, render_route_scores

from tests.support.lab import render_to_text


def score_rows(*rows, multi_label=False):
    """Each row is (labels, routed), written as a|b, and then any other fields of the outcome."""
    cases = []
    for labels, routed, *extra_fields in rows:
        outcome = CaseOutcome(
            labels=tuple(filter(None, routed.split("|"))), **(extra_fields[0] if extra_fields else {})
        )
        cases.append((ExperimentCase(text="text", labels=tuple(labels.split("|"))), str(len(cases)), outcome))
    return compute_scores(cases, {label for case, *_ in cases for label in case.labels}, multi_label=multi_label)


def test_a_low_score_is_attributed_to_the_builtin_chat_model_only_if_it_classified():
    def get_first_recommendation(*models):
        fallback_row = ("billing", "general", {"fallback": True, "models": models})
        return build_recommendations(
            score_rows(fallback_row, fallback_row), RouterMetadata(info=None, fingerprint="", requests={}), ["billing"]
        )[0]

    assert "SmolLM2-360M-Instruct, which is too small to follow an output format" in get_first_recommendation(
        "SmolLM2-360M-Instruct"
    )
    assert "fell back" in get_first_recommendation("matcher", "SmolLM2-360M-Instruct")
    assert "fell back" in get_first_recommendation("gpt-6-luna")


def test_statistics_match_their_textbook_values():
    assert compute_wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert compute_wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert compute_sign_test_p_value(6, 0) == pytest.approx(2 / 64)
    assert compute_sign_test_p_value(2, 8) == pytest.approx(2 * (1 + 10 + 45) / 1024)
    assert compute_sign_test_p_value(0, 0) == compute_sign_test_p_value(50_000, 50_000) == 1
    assert [compute_percentile(range(1, 21), share) for share in (50, 95)] == [10, 19]
    assert compute_calibration_error([(0.9, True), (0.9, False), (0.2, False), (0.2, False)]) == pytest.approx(0.3)


def test_precision_recall_and_baseline():
    scores = score_rows(("a", "a"), ("a", "a"), ("a", "b"), ("b", "b"), ("c", "b"))
    assert (scores.accuracy, scores.majority_baseline) == (0.6, ("a", 0.6))
    assert [(route.label, route.precision, route.recall) for route in scores.routes] == [
        ("a", 1, 2 / 3),
        ("b", 1 / 3, 1),
        ("c", None, 0),
    ]


def test_errors_missing_routes_and_abstentions_are_counted_separately():
    scores = score_rows(("a", "a"), ("a", "a", {"error": "boom"}), ("a", ""), ("a", "?"), ("?", "?"))
    assert scores.correct_count == 2
    assert [len(kind) for kind in (scores.errors, scores.missing_routes, scores.abstentions, scores.misroutes)] == [
        1,
        1,
        1,
        0,
    ]
    assert scores.confusion["a", ERROR] == scores.confusion["a", NO_ROUTE] == 1
    assert scores.accuracy_when_routed == 1


def test_one_route_may_be_any_of_a_cases_labels():
    scores = score_rows(("a|b", "b"), ("a|b", "c"))
    assert [result.is_correct for result in scores.results] == [True, False]
    assert scores.confusion == {("b", "b"): 1, ("a", "c"): 1}


def test_several_routes_must_be_exactly_the_labels():
    scores = score_rows(("a|b", "b|a"), ("a|b", "a"), ("a", "a|b"), multi_label=True)
    assert [result.is_correct for result in scores.results] == [True, False, False]
    assert scores.confusion["b", OMITTED] == 1
    assert (scores.routes[1].precision, scores.routes[1].recall) == (0.5, 0.5)


def test_a_route_matches_its_label_in_any_case_and_spacing():
    assert score_rows(("Tech Support", "tech_support")).accuracy == 1


def test_coverage_trades_cases_for_accuracy():
    scores = score_rows(
        ("a", "a", {"confidence": 0.7}), ("a", "b", {"confidence": 0.4}), ("a", "?", {"confidence": 0.2})
    )
    table = {row.threshold: (row.coverage, row.accuracy) for row in scores.coverage}
    assert (table[0], table[0.7], table[0.8]) == ((2 / 3, 0.5), (1 / 3, 1), (0, None))
    assert score_rows(("a", "a")).coverage == []


def test_rounding_never_yields_0_or_100_percent():
    assert [format_percent(share) for share in (0, 0.001, 0.999, 1)] == ["0%", "1%", "99%", "100%"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(1, 100))
def test_samples_are_stratified_and_nested(sizes, size):
    items = [(label, f"{label} {number}") for label, member_count in enumerate(sizes) for number in range(member_count)]
    sample = select_stratified_sample(items, size, lambda item: item)
    assert len(sample) == min(size, len(items))
    sampled_counts = Counter(label for label, _ in sample)
    for label, member_count in enumerate(sizes):
        assert abs(sampled_counts[label] - len(sample) * member_count / len(items)) <= len(sizes) / 2
    assert set(sample) <= set(select_stratified_sample(items[::-1], size + 5, lambda item: item))


@pytest.mark.parametrize("routes", [3, 12, 150])
@pytest.mark.slow
def test_tables_are_short_and_untruncated_at_80_columns(routes):
    labels = [f"a rather long route name {number}" for number in range(routes)]
    rows = [(label, label) for label in labels] * 120 + list(pairwise(labels)) * 11
    scores = score_rows(*rows, (labels[0], ""), (labels[0], "?"), (labels[0], "", {"error": "boom"}))
    for view, number in ((render_route_scores(scores), "131"), (render_confusion(scores), "11")):
        text = render_to_text(view)
        assert len(text.splitlines()) <= 16
        assert text.count(number) >= min(routes - 2, 7)


def test_a_route_without_a_confidence_is_covered_at_every_threshold():
    scores = score_rows(("legal", "legal"), ("billing", "general", {"confidence": 0.0}))
    assert {(row.coverage, row.accuracy) for row in scores.coverage if row.threshold > 0} == {(0.5, 1.0)}
    assert scores.compute_threshold_score(0.5).coverage == 0
