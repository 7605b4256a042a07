"""The definition of a correct route, for every report."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from routelings.datasets.labels import label_key
from routelings.runner.outcome import CaseOutcome

_normalize_label = lru_cache(maxsize=4096)(label_key)


def get_predicted_labels(outcome: CaseOutcome) -> tuple[str, ...]:
    """Empty for a fallback or an error, whatever route was printed."""
    return outcome.labels if outcome.is_prediction else ()


def has_multiple_labels(outcomes: Iterable[CaseOutcome]) -> bool:
    return any(len(get_predicted_labels(outcome)) > 1 for outcome in outcomes)


def is_correct(expected: Sequence[str], predicted: Sequence[str], *, multi_label: bool) -> bool:
    """A multi-label router must predict exactly `expected`; any other router, one of `expected`."""
    if not predicted:
        return False
    expected_keys = set(map(_normalize_label, expected))
    predicted_keys = set(map(_normalize_label, predicted))
    if multi_label:
        return predicted_keys == expected_keys
    return len(predicted_keys) == 1 and predicted_keys <= expected_keys
