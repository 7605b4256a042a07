"""Label matrices, and stratified cross-validation splits that keep near-duplicate rows together."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from routelings.classifier.artifact import hash_row
from routelings.datasets.cases import Case

type Indices = NDArray[np.intp]
type Booleans = NDArray[np.bool_]

_LARGE_ROW_COUNT = 20_000  # from here, three folds estimate as well as five
_SELECTION_LABEL_COUNT = 12
_SELECTION_ROW_COUNT = 1_200


class Split(NamedTuple):
    train: Indices
    test: Indices


@dataclass(frozen=True, kw_only=True)
class Folds:
    splits: list[Split]
    quantiles: NDArray[np.float64]  # rows below any value are a stratified sample; near-duplicates have the same

    def subsample_split(self, split: Split, fraction: float) -> Split:
        return Split(split.train[self.quantiles[split.train] < fraction], split.test)

    def sample_selection_splits(self, targets: Booleans) -> list[Split]:
        """Return small splits for selecting hyperparameters.

        Labels are dropped before rows, because the best regularization depends on the number of rows for each label.
        """
        label_indices = np.argsort(-targets.sum(axis=0), kind="stable")
        step = -(-len(label_indices) // _SELECTION_LABEL_COUNT)
        is_sampled = targets[:, label_indices[::step]].any(axis=1)
        is_sampled &= self.quantiles < _SELECTION_ROW_COUNT / is_sampled.sum()
        splits = (Split(train[is_sampled[train]], test[is_sampled[test]]) for train, test in self.splits)
        return [split for split in splits if len(split.train) and len(split.test)]


def build_targets(cases: Sequence[Case]) -> tuple[tuple[str, ...], Booleans]:
    """Return the sorted labels, and a matrix with a row for each case and a column for each label."""
    labels = tuple(sorted({label for case in cases for label in case.labels}))
    label_indices = {label: index for index, label in enumerate(labels)}
    targets = np.zeros((len(cases), len(labels)), dtype=np.bool_)
    for row_index, case in enumerate(cases):
        targets[row_index, [label_indices[label] for label in case.labels]] = True
    return labels, targets


def is_multi_label(targets: Booleans) -> bool:
    return bool(targets.sum(axis=1).max() > 1)


def build_folds(cases: Sequence[Case]) -> Folds:
    """Assign each label's groups of near-duplicates to the folds in turn, in the order of their hashes."""
    groups: dict[int, list[int]] = {}
    for row_index, case in enumerate(cases):
        groups.setdefault(hash_row(case.text), []).append(row_index)
    strata: dict[tuple[str, ...], list[list[int]]] = {}
    for _, group in sorted(groups.items()):
        strata.setdefault(tuple(sorted(cases[group[0]].labels)), []).append(group)

    # With more folds than a label has rows, a test row's label would be the rarest one in its training rows.
    typical_size = median_high(len(stratum) for stratum in strata.values() for _ in stratum)
    fold_count = min(len(groups), max(typical_size, 2), 5 if len(cases) < _LARGE_ROW_COUNT else 3)
    fold_indices = np.empty(len(cases), dtype=np.intp)
    quantiles = np.empty(len(cases))
    group_count = 0
    for _, stratum in sorted(strata.items()):
        for rank, group in enumerate(stratum):
            fold_indices[group] = group_count % fold_count
            quantiles[group] = rank / len(stratum)
            group_count += 1
    splits = [
        Split(np.flatnonzero(fold_indices != index), np.flatnonzero(fold_indices == index))
        for index in range(fold_count)
    ]
    return Folds(splits=splits, quantiles=quantiles)
