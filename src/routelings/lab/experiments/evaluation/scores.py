"""Classification metrics from outcomes and their expected labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from routelings.datasets.labels import label_key
from routelings.lab.experiments.cases import ExperimentCase
from routelings.lab.experiments.correctness import get_predicted_labels, is_correct
from routelings.lab.experiments.stats import compute_ratio, compute_wilson_interval
from routelings.lab.training.report import compute_calibration_error
from routelings.runner.events import ABSTAIN_LABEL
from routelings.runner.outcome import CaseOutcome, OutcomeKind

# Columns of the confusion matrix that are not routes.
NO_ROUTE = "(no route)"
ERROR = "(error)"
FALLBACK = "(fallback)"
OMITTED = "(left out)"
THRESHOLDS = tuple(tenths / 10 for tenths in range(10))


@dataclass(frozen=True, kw_only=True, slots=True)
class ScoredCase:
    key: str
    case: ExperimentCase
    outcome: CaseOutcome
    predicted: tuple[str, ...]  # spelt as in the data; empty for a fallback, an error or a missing `[route]` line
    is_correct: bool

    @property
    def is_fallback(self) -> bool:
        return self.outcome.kind is OutcomeKind.FALLBACK

    @property
    def decision(self) -> tuple[str, ...]:
        """`predicted`, or the marker `FALLBACK`: what is displayed and saved for the next comparison."""
        return (FALLBACK,) if self.is_fallback else self.predicted


@dataclass(frozen=True, kw_only=True)
class RouteScore:
    label: str
    case_count: int
    predicted_count: int
    correct_count: int

    @property
    def precision(self) -> float | None:
        return compute_ratio(self.correct_count, self.predicted_count)

    @property
    def recall(self) -> float | None:
        return compute_ratio(self.correct_count, self.case_count)


@dataclass(frozen=True, kw_only=True)
class ThresholdScore:
    threshold: float
    coverage: float  # the fraction of all cases that are routed with at least this confidence
    accuracy: float | None  # on the covered cases


@dataclass(frozen=True, kw_only=True)
class EvalScores:
    results: Sequence[ScoredCase]
    multi_label: bool

    @cached_property
    def incorrect(self) -> list[ScoredCase]:
        return [result for result in self.results if not result.is_correct]

    @property
    def correct_count(self) -> int:
        return len(self.results) - len(self.incorrect)

    @property
    def has_predictions(self) -> bool:
        return any(result.outcome.is_prediction for result in self.results)

    @property
    def accuracy(self) -> float:
        return self.correct_count / len(self.results)

    @property
    def interval(self) -> tuple[float, float]:
        return compute_wilson_interval(self.correct_count, len(self.results))

    @cached_property
    def majority_baseline(self) -> tuple[str, float]:
        """The constant prediction with the highest accuracy, and that accuracy."""
        counts: Counter[str] = Counter()
        for result in self.results:
            for label in result.case.labels:
                counts[label] += is_correct(result.case.labels, [label], multi_label=self.multi_label)
        label, correct_count = counts.most_common(1)[0]
        return label, correct_count / len(self.results)

    @property
    def errors(self) -> list[ScoredCase]:
        return [result for result in self.incorrect if result.outcome.error]

    @property
    def fallbacks(self) -> list[ScoredCase]:
        return [result for result in self.incorrect if result.is_fallback]

    @property
    def missing_routes(self) -> list[ScoredCase]:
        """The cases that finished without a `[route]` line."""
        return [result for result in self.incorrect if result.outcome.is_prediction and not result.predicted]

    @property
    def abstentions(self) -> list[ScoredCase]:
        return [result for result in self.incorrect if result.predicted == (ABSTAIN_LABEL,)]

    @property
    def misroutes(self) -> list[ScoredCase]:
        return [result for result in self.routed if not result.is_correct]

    @cached_property
    def routed(self) -> list[ScoredCase]:
        return [result for result in self.results if result.outcome.kind is OutcomeKind.ROUTED]

    @property
    def accuracy_when_routed(self) -> float | None:
        return compute_ratio(sum(result.is_correct for result in self.routed), len(self.routed))

    @cached_property
    def confusion(self) -> Counter[tuple[str, str]]:
        """Case counts by (expected route, predicted route)."""
        return Counter(pair for result in self.results for pair in self._list_confusion_pairs(result))

    @cached_property
    def routes(self) -> list[RouteScore]:
        case_counts = Counter(label for result in self.results for label in self._get_expected_labels(result))
        predicted_counts = Counter(label for result in self.results for label in result.predicted)
        return [
            RouteScore(
                label=label,
                case_count=case_counts[label],
                predicted_count=predicted_counts[label],
                correct_count=self.confusion[label, label],
            )
            for label in sorted(case_counts.keys() | (predicted_counts.keys() - {ABSTAIN_LABEL}))
        ]

    @cached_property
    def coverage(self) -> list[ThresholdScore]:
        """Empty if no route has a confidence. No threshold applies to a route without one, such as a rule's."""
        if not self._confidences:
            return []
        return [self.compute_threshold_score(threshold, default_confidence=1.0) for threshold in THRESHOLDS]

    def compute_threshold_score(self, threshold: float, *, default_confidence: float = 0.0) -> ThresholdScore:
        """Score the routes that reach `threshold`. A route without a confidence has `default_confidence`."""
        verdicts = [
            result.is_correct
            for result in self.routed
            if (default_confidence if result.outcome.confidence is None else result.outcome.confidence) >= threshold
        ]
        coverage = len(verdicts) / len(self.results)
        return ThresholdScore(
            threshold=threshold, coverage=coverage, accuracy=compute_ratio(sum(verdicts), len(verdicts))
        )

    @property
    def llm_share(self) -> float:
        return sum(bool(result.outcome.used_llm) for result in self.results) / len(self.results)

    @property
    def out_of_fold_count(self) -> int:
        return sum(result.outcome.is_out_of_fold for result in self.results)

    @property
    def calibration_error(self) -> float | None:
        return compute_calibration_error(self._confidences)

    @cached_property
    def _confidences(self) -> list[tuple[float, bool]]:
        return [
            (confidence, result.is_correct)
            for result in self.routed
            if (confidence := result.outcome.confidence) is not None
        ]

    def _get_expected_labels(self, result: ScoredCase) -> Sequence[str]:
        if self.multi_label:
            return result.case.labels
        return result.predicted if result.is_correct else result.case.labels[:1]

    def _list_confusion_pairs(self, result: ScoredCase) -> list[tuple[str, str]]:
        expected = self._get_expected_labels(result)
        predicted = result.decision or (ERROR if result.outcome.error else NO_ROUTE,)
        matches = [(label, label) for label in expected if label in result.predicted]
        missed = [label for label in expected if label not in result.predicted]
        extra = [label for label in predicted if label not in expected]
        if missed:
            return matches + [(label, other) for label in missed for other in extra or [OMITTED]]
        return matches + [(expected[0], other) for other in extra]


def compute_scores(
    cases: Iterable[tuple[ExperimentCase, str, CaseOutcome]], labels: Iterable[str], *, multi_label: bool
) -> EvalScores:
    """`cases`: each with its task key and outcome. `labels`: those of the whole dataset."""
    known_labels = set(labels)
    labels_by_key = {label_key(label): label for label in sorted(known_labels)}

    @cache
    def get_dataset_spelling(label: str) -> str:
        return label if label in known_labels else labels_by_key.get(label_key(label), label)

    results = []
    for case, key, outcome in cases:
        predicted = tuple(dict.fromkeys(map(get_dataset_spelling, get_predicted_labels(outcome))))
        verdict = is_correct(case.labels, predicted, multi_label=multi_label)
        results.append(ScoredCase(key=key, case=case, outcome=outcome, predicted=predicted, is_correct=verdict))
    return EvalScores(results=results, multi_label=multi_label)
