"""Split cases into a tuning set, with candidates for prompt examples, and a final test set."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from routelings.core.redaction import redact
from routelings.datasets.cases import Case
from routelings.datasets.cells import normalize_line
from routelings.datasets.masking import fingerprint

FINAL_FRACTION = 0.2
MIN_TUNING_GROUPS = 2  # for each route; a route with more has at least one final row
CANDIDATE_COUNT = 60  # for each route; each candidate costs one embedding

type DuplicateGroup = list[Case]
"""Cases with the same fingerprint. A group is never divided, because that would leak between the sets."""

type Strata = Mapping[tuple[str, ...], Sequence[DuplicateGroup]]


@dataclass(frozen=True, kw_only=True)
class DatasetSplit:
    candidates: Mapping[str, Sequence[DuplicateGroup]]  # by label, most frequent first; a subset of `tuning`
    tuning: Sequence[DuplicateGroup]
    final: Sequence[DuplicateGroup]

    def get_tuning_cases(self, *, excluded_groups: Iterable[DuplicateGroup]) -> list[Case]:
        excluded_ids = set(map(id, excluded_groups))
        return flatten_groups(group for group in self.tuning if id(group) not in excluded_ids)


def flatten_groups(groups: Iterable[DuplicateGroup]) -> list[Case]:
    """Return the cases of `groups` in file order."""
    return sorted((case for group in groups for case in group), key=lambda case: case.line)


def split_cases(cases: Iterable[Case], *, example_count: int, seed: int) -> DatasetSplit:
    """Stratify by label. The options affect only the candidates, so that none changes or exposes the final set."""
    strata = _stratify_groups(_group_duplicates(cases).values())
    final = _select_final_groups(strata, tuning={}, final={})
    final_ids = set(map(id, final))
    candidates: dict[str, Sequence[DuplicateGroup]] = {}
    tuning = []
    for labels, stratum in strata.items():
        tuning_groups = [group for group in stratum if id(group) not in final_ids]
        tuning += tuning_groups
        if len(labels) == 1:  # an example with several labels would teach the classifier to confuse them
            candidates[labels[0]] = _sample_candidates(tuning_groups, example_count, f"{seed} {labels[0]}")
        for label in labels:
            candidates.setdefault(label, [])
    return DatasetSplit(candidates=candidates, tuning=tuning, final=final)


def assign_new_cases(
    cases: Sequence[Case], *, tuning: Iterable[Case], final: Iterable[Case]
) -> tuple[list[Case], list[Case]]:
    """Divide `cases` into additions to `tuning` and to `final`. A duplicate joins the set of its original."""
    tuning_groups = _group_duplicates(tuning)
    final_groups = _group_duplicates(final)
    groups = _group_duplicates(cases)
    additions = _select_final_groups(
        _stratify_groups(
            group for key, group in groups.items() if key not in tuning_groups and key not in final_groups
        ),
        tuning=_stratify_groups(tuning_groups.values()),
        final=_stratify_groups(final_groups.values()),
    )
    final_cases = flatten_groups([*additions, *(group for key, group in groups.items() if key in final_groups)])
    final_ids = set(map(id, final_cases))
    return [case for case in cases if id(case) not in final_ids], final_cases


def _group_duplicates(cases: Iterable[Case]) -> dict[str, DuplicateGroup]:
    """Return the groups by fingerprint, in a pseudo-random order that is independent of the order of `cases`."""
    groups: dict[str, DuplicateGroup] = {}
    for case in cases:
        groups.setdefault(fingerprint(case.text), []).append(case)
    return {key: groups[key] for key in sorted(groups, key=lambda key: hashlib.sha256(key.encode()).digest())}


def _stratify_groups(groups: Iterable[DuplicateGroup]) -> Strata:
    """Order the strata by label count, then by descending size."""
    strata: dict[tuple[str, ...], list[DuplicateGroup]] = {}
    for group in groups:
        strata.setdefault(tuple(sorted({label for case in group for label in case.labels})), []).append(group)
    return dict(sorted(strata.items(), key=lambda item: (len(item[0]), -len(item[1]), item[0])))


def _select_final_groups(strata: Strata, *, tuning: Strata, final: Strata) -> list[DuplicateGroup]:
    """Select from `strata` the groups that complete the final set. `tuning` and `final` are already assigned."""
    selected_counts = {}
    for labels, stratum in strata.items():
        final_count = len(final.get(labels, ()))
        total_count = len(stratum) + len(tuning.get(labels, ())) + final_count
        selected_counts[labels] = min(len(stratum), max(0, round(FINAL_FRACTION * total_count) - final_count))

    # A label that occurs only in rare combinations gets no row from the proportional allocation.
    covered_labels = {label for labels in (*final, *filter(selected_counts.get, strata)) for label in labels}
    tuning_counts: Counter[str] = Counter()
    for labels, stratum in (*tuning.items(), *strata.items()):
        tuning_counts.update(dict.fromkeys(labels, len(stratum)))
    for labels, selected_count in selected_counts.items():
        tuning_counts.subtract(dict.fromkeys(labels, selected_count))
    for labels in strata:
        if not covered_labels.issuperset(labels) and all(tuning_counts[label] > MIN_TUNING_GROUPS for label in labels):
            selected_counts[labels] = 1
            covered_labels.update(labels)
            tuning_counts.subtract(labels)
    return [group for labels, stratum in strata.items() for group in stratum[: selected_counts[labels]]]


def _sample_candidates(groups: list[DuplicateGroup], example_count: int, seed: str) -> list[DuplicateGroup]:
    """Sample at most three quarters of `groups`, so that different seeds give different examples."""
    if not example_count:
        return []
    sample_size = min(max(CANDIDATE_COUNT, 3 * example_count), max(example_count, len(groups) * 3 // 4))
    sample: list[DuplicateGroup] = []
    for group in Random(seed).sample(groups, len(groups)):
        if len(sample) == sample_size:
            break
        if not _contains_secret(group[0].text):
            sample.append(group)
    return sample


def _contains_secret(text: str) -> bool:
    """An example is written on one line, where a secret may follow a keyword from the previous line."""
    return any(redact(variant) != variant for variant in (text, normalize_line(text)))
