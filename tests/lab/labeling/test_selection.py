import numpy as np
import pytest
from routelings.lab.labeling.clustering import cluster_vectors, extract_key_terms
from routelings.lab.labeling.selection import fit_classifier, select_rows
from sklearn.preprocessing import normalize


def generate_vectors(centers, row_counts):
    """Return unit vectors around `centers`, and each one's center index."""
    groups = np.repeat(range(len(centers)), row_counts)
    noise = np.random.default_rng(0).normal(0, 0.05, (len(groups), len(centers[0])))
    return normalize(np.array(centers)[groups] + noise).astype(np.float32), groups


def select(vectors, labels, row_count):
    return select_rows(vectors, labels, fit_classifier(vectors, labels), row_count)


def test_without_labels_every_group_is_covered_largest_first():
    vectors, groups = generate_vectors(np.eye(4), [20, 80, 10, 40])
    assert groups[select(vectors, {}, 4)].tolist() == [1, 3, 0, 2]


def test_with_few_labels_the_groups_without_one_come_first():
    vectors, groups = generate_vectors(np.eye(4), [20, 80, 10, 40])
    assert groups[select(vectors, {20: ["a"], 149: ["b", "c"]}, 2)].tolist() == [0, 2]


def test_with_many_labels_a_small_uncertain_group_precedes_a_large_certain_one():
    vectors, groups = generate_vectors([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0.8, 0, 0.6]], [20, 20, 10, 100])
    labels = {index: [f"route {groups[index]}"] for index in range(40)}
    assert groups[select(vectors, labels, 1)].tolist() == [2]
    assert groups[select_rows(vectors, labels, None, 1)].tolist() == [3]


@pytest.mark.parametrize("labels", [{}, {0: ["a"]}, {0: ["a"], 1: ["b"], 2: ["c"]}])
def test_equal_vectors_give_every_unlabelled_row_once(labels):
    vectors = np.ones((3, 4), dtype=np.float32) / 2
    assert sorted(select(vectors, labels, 10)) == list(range(len(labels), 3))
    assert [len(cluster) for cluster in cluster_vectors(vectors, 5)] == [3]


def test_key_terms_distinguish_the_clusters():
    texts = ["please refund my order", "please, a refund", "please reset the password", "password lost, please"]
    clusters = [np.array([0, 1]), np.array([2, 3])]
    assert [terms[0] for terms in extract_key_terms(texts, clusters)] == ["refund", "password"]
    assert extract_key_terms(["1", "the", "?", "2"], clusters) == [[], []]
