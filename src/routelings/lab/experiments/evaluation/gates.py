"""The conditions that decide an eval's exit status, and the baseline file of `--fail-on-regression`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.files import write_atomically
from routelings.core.store import DamagedContentError, Document, StoredFormat
from routelings.core.text import format_count
from routelings.datasets.cells import quote_cell
from routelings.datasets.notes import format_items
from routelings.lab.experiments.correctness import is_correct
from routelings.lab.experiments.evaluation.scores import EvalScores, ScoredCase
from routelings.lab.experiments.jobs import RouterMetadata
from routelings.lab.experiments.stats import SIGNIFICANCE_LEVEL, compute_sign_test_p_value

MAX_ACCURACY_DROP = 0.01  # retraining changes some predictions in both directions


@dataclass(frozen=True, kw_only=True)
class GateResult:
    name: str  # the option, as in `--json`
    has_passed: bool
    message: str


@dataclass(frozen=True, kw_only=True)
class RegressionBaseline:
    """Stores predictions by digest of each case: no ticket text, and a corrected label is no regression."""

    model: str
    accuracy: float  # for readers of the file
    routes: Sequence[str]
    multi_label: bool
    predictions: Mapping[str, Sequence[str]]


def _encode_baseline(baseline: RegressionBaseline) -> Document:
    return {
        "model": baseline.model,
        "accuracy": baseline.accuracy,
        "routes": baseline.routes,
        "multi_label": baseline.multi_label,
        "predictions": dict(sorted(baseline.predictions.items())),
    }


def _decode_baseline(document: Document) -> RegressionBaseline:
    return RegressionBaseline(
        model=str(document["model"]),
        accuracy=float(document["accuracy"]),
        routes=tuple(map(str, document["routes"])),
        multi_label=bool(document["multi_label"]),
        predictions={key: tuple(map(str, labels)) for key, labels in document["predictions"].items()},
    )


_FORMAT = StoredFormat(version=1, encode=_encode_baseline, decode=_decode_baseline)


def get_default_baseline_path(router: Path) -> Path:
    return router.with_suffix(".baseline.json")


def read_baseline(path: Path) -> RegressionBaseline:
    try:
        return _FORMAT.parse(path.read_bytes(), path)
    except FileNotFoundError:
        raise SetupError(f"There is no baseline at {path}.", "Write it with --save-baseline, and commit it.") from None
    except DamagedContentError:
        raise SetupError(
            f"{path} is not a baseline file, and was not changed.", "Restore it, delete it, or name another file."
        ) from None


def write_baseline(path: Path, scores: EvalScores, metadata: RouterMetadata, model: str) -> None:
    baseline = RegressionBaseline(
        model=model,
        accuracy=round(scores.accuracy, 4),
        routes=metadata.routes,
        multi_label=scores.multi_label,
        predictions={result.key: result.predicted for result in scores.results},
    )
    write_atomically(path, _FORMAT.serialize(baseline, indent=1) + b"\n")


def check_min_recall(scores: EvalScores, min_recall: float) -> GateResult:
    recalls = {route.label: route.recall for route in scores.routes if route.recall is not None}
    failures = [
        f"{quote_cell(label)} {recalls[label]:.1%}"
        for label in sorted(recalls, key=recalls.__getitem__)
        if recalls[label] < min_recall
    ]
    message = (
        f"Recall is below the minimum of {min_recall:.1%}: {format_items(failures)}."
        if failures
        else f"Recall is at least {min_recall:.1%} for the {format_count(len(recalls), 'route')} with cases."
    )
    return GateResult(name="min_recall", has_passed=not failures, message=message)


def check_classifier_routes(metadata: RouterMetadata) -> list[GateResult]:
    """A router that lacks a route of its classifier fails, whatever its score."""
    if metadata.classifier is None or set(metadata.classifier.labels) <= set(metadata.routes):
        return []
    return [GateResult(name="routes", has_passed=False, message=metadata.route_mismatch)]


def check_regression(scores: EvalScores, metadata: RouterMetadata, baseline: RegressionBaseline) -> GateResult:
    pairs = [
        (result, is_correct(result.case.labels, baseline.predictions[result.key], multi_label=baseline.multi_label))
        for result in scores.results
        if result.key in baseline.predictions
    ]
    shared_count = len({result.key for result, _ in pairs})
    failures = list(_find_lost_routes(scores, metadata, baseline, pairs))
    if 2 * shared_count < len(baseline.predictions):
        failures.append(f"only {shared_count:,} of its {format_count(len(baseline.predictions), 'case')} were scored")
    elif pairs:
        failures += _find_score_drops(pairs)
    message = (
        f"Regression against the baseline: {format_items(failures)}."
        if failures
        else f"No regression on the {format_count(len(pairs), 'case')} of the baseline."
    )
    return GateResult(name="fail_on_regression", has_passed=not failures, message=message)


type _PairedResults = Sequence[tuple[ScoredCase, bool]]
"""Each case that the baseline has, and whether its prediction there is correct."""


def _find_lost_routes(
    scores: EvalScores, metadata: RouterMetadata, baseline: RegressionBaseline, pairs: _PairedResults
) -> Iterator[str]:
    deleted_routes = set(baseline.routes) - set(metadata.routes) if metadata.routes else set()
    working_routes = {
        label for result, was_correct in pairs if was_correct for label in baseline.predictions[result.key]
    }
    unused_routes = working_routes - {label for result in scores.results for label in result.predicted}
    yield from (f"the route {quote_cell(route)} is missing" for route in sorted(deleted_routes))
    yield from (f"no case is routed to {quote_cell(route)}" for route in sorted(unused_routes - deleted_routes))


def _count_changes(pairs: _PairedResults) -> tuple[int, int]:
    """Return the numbers of fixed and of regressed cases."""
    changes = [result.is_correct - was_correct for result, was_correct in pairs]
    return changes.count(1), changes.count(-1)


def _is_significant_drop(fixed_count: int, regressed_count: int) -> bool:
    return (
        regressed_count > fixed_count and compute_sign_test_p_value(fixed_count, regressed_count) < SIGNIFICANCE_LEVEL
    )


def _describe_drop(metric: str, pairs: _PairedResults) -> str:
    previous = sum(was_correct for _, was_correct in pairs) / len(pairs)
    current = sum(result.is_correct for result, _ in pairs) / len(pairs)
    return f"{metric} fell from {previous:.1%} to {current:.1%}"


def _find_score_drops(pairs: _PairedResults) -> Iterator[str]:
    fixed_count, regressed_count = _count_changes(pairs)
    if regressed_count - fixed_count > MAX_ACCURACY_DROP * len(pairs) or _is_significant_drop(
        fixed_count, regressed_count
    ):
        yield _describe_drop("accuracy", pairs)
    pairs_by_label: dict[str, list[tuple[ScoredCase, bool]]] = {}
    for result, was_correct in pairs:
        for label in result.case.labels:
            pairs_by_label.setdefault(label, []).append((result, was_correct))
    for label, label_pairs in sorted(pairs_by_label.items()):
        if _is_significant_drop(*_count_changes(label_pairs)):
            yield _describe_drop(f"the recall of {quote_cell(label)}", label_pairs)
