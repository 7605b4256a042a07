import numpy as np
import pytest
from routelings.classifier.scoring import normalize_rows
from routelings.datasets.cases import Case
from routelings.lab.training.calibration import fit_calibration, fit_mix
from routelings.lab.training.estimators import fit_prototype_model, fit_svm
from routelings.lab.training.folds import build_folds
from routelings.lab.training.options import find_out_of_scope_label
from routelings.lab.training.thresholds import select_threshold
from routelings.lab.training.train import configure_solvers
from scipy.sparse import csr_array


def test_folds_are_stratified_and_keep_near_duplicates_together():
    texts = [(f"{label} topic {index}", label) for label in "ab" for index in range(10)]
    cases = [Case(text=text, labels=(label,)) for text, label in texts]
    cases += [Case(text=f"{text.upper()}!", labels=(label,)) for text, label in texts]
    splits = build_folds(cases).splits
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(40))
    for train, test in splits:
        assert set(train % 20).isdisjoint(test % 20)
        assert sum(cases[index].labels == ("a",) for index in test) == 4


def test_mix_gives_no_weight_to_random_scores():
    random = np.random.default_rng(0)
    targets = np.eye(4, dtype=bool)[random.integers(4, size=2000)]
    scores = random.normal(size=(2, 2000, 4)).astype(np.float32)
    scores[0] += 2 * targets
    assert fit_mix(scores, targets, [1, 1], multi_label=False).weights == pytest.approx([2, 0], abs=0.15)


def test_label_noise_limits_the_confidence():
    random = np.random.default_rng(0)
    top = (1 - 10 ** -random.uniform(0.5, 5, 3000)).astype(np.float32)
    is_correct = random.random(3000) < 0.85 * top
    ones = np.ones_like(top)
    calibration = fit_calibration(np.column_stack([top, 1 - top]), ones, ones, is_correct, multi_label=False)
    assert calibration.max_confidence == pytest.approx(0.85, abs=0.03)


@pytest.mark.parametrize(
    ("requested", "target", "threshold", "coverage"),
    [(0.9, 0.9, 0.5, 1), (0.97, 0.97, 0.61, 0.9), (None, 0.99, 0.61, 0.9)],
)
def test_threshold_is_the_lowest_that_reaches_the_precision(requested, target, threshold, coverage):
    confidences = np.array([0.605] * 10 + [0.9] * 90, dtype=np.float32)
    selected_target, point = select_threshold(confidences, np.arange(100) >= 5, requested)
    assert (selected_target, point.threshold, point.coverage) == (target, threshold, coverage)


def test_unreachable_precision_is_reported_as_measured():
    _, point = select_threshold(np.full(10, 0.7, dtype=np.float32), np.arange(10) < 7, 0.95)
    assert point == (0.95, 0, None)


@pytest.mark.slow
def test_svm_on_hard_negatives_separates_many_labels():
    random = np.random.default_rng(0)
    targets = np.eye(40, dtype=bool)[np.arange(800) % 40]
    matrix = csr_array(np.hstack([targets, 0.3 * (random.random((800, 60)) < 0.1)]).astype(np.float32))
    with configure_solvers():
        scores = fit_svm(matrix, targets, 0.5).compute_scores(matrix)
    assert np.array_equal(scores > 0, targets)


def test_no_prototype_is_the_embedding_of_one_row():
    vectors = normalize_rows(np.random.default_rng(0).normal(size=(60, 32)))
    with configure_solvers():
        model = fit_prototype_model(vectors, np.eye(2, dtype=bool)[np.arange(60) % 2])
    assert (normalize_rows(model.prototypes) @ vectors.T).max() < 0.99


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(["Other", "Out of scope"], "Out of scope"), (["NO_NODES_DETECTED"], "NO_NODES_DETECTED"), (["general"], None)],
)
def test_find_out_of_scope_label(labels, expected):
    assert find_out_of_scope_label(labels) == expected
