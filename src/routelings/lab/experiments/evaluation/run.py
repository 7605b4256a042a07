"""Run an eval: score the router, or label rows with it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from routelings.lab.experiments.cases import ExperimentCase
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.evaluation.comparison import RunComparison, compare_with_previous_run
from routelings.lab.experiments.evaluation.diagnosis import TfidfBaseline, compute_tfidf_baseline, find_suspected_errors
from routelings.lab.experiments.evaluation.export import export_predictions, export_results
from routelings.lab.experiments.evaluation.gates import (
    GateResult,
    check_classifier_routes,
    check_min_recall,
    check_regression,
    read_baseline,
    write_baseline,
)
from routelings.lab.experiments.evaluation.plan import EvalOptions, EvalPlan, build_eval_plan
from routelings.lab.experiments.evaluation.recommendations import build_recommendations
from routelings.lab.experiments.evaluation.scores import EvalScores, ThresholdScore, compute_scores
from routelings.lab.experiments.evaluation.variants import VariantScores, summarize_variant
from routelings.lab.experiments.redactor import ExperimentRedactor
from routelings.lab.experiments.run import ExperimentResults, SpendingSummary, run_experiment
from routelings.lab.training.suspects import SuspectLabel
from routelings.runner.events import ErrorReport
from routelings.runner.outcome import CaseOutcome, OutcomeKind

# A few cases on which a server always fails must not prevent the report.
MIN_COMPLETION = 0.9


@dataclass(frozen=True, kw_only=True)
class EvalReport:
    plan: EvalPlan
    scores: EvalScores
    comparison: RunComparison | None
    recommendations: Sequence[str]
    seconds: float
    spending: SpendingSummary | None
    problem: ErrorReport | None  # why a few cases have no outcome; they are not scored, and can be resumed
    gates: Sequence[GateResult] = ()  # other than `min_accuracy`
    tfidf_baseline: TfidfBaseline | None = None
    suspects: Sequence[SuspectLabel] = ()  # each `row_index` is an index of `plan.cases`
    variants: Sequence[VariantScores] = ()  # empty without `compare`

    @property
    def threshold_score(self) -> ThresholdScore | None:
        """The coverage and precision at the file's THRESHOLD."""
        threshold = self.plan.job.metadata.threshold
        return None if threshold is None else self.scores.compute_threshold_score(threshold)

    @property
    def unanswered_count(self) -> int:
        return len(self.plan.cases) - len(self.scores.results)

    @property
    def has_passed(self) -> bool:
        min_accuracy = self.plan.options.min_accuracy
        if self.problem or not all(gate.has_passed for gate in self.gates):
            return False
        return self.scores.has_predictions if min_accuracy is None else self.scores.accuracy >= min_accuracy


@dataclass(frozen=True, kw_only=True)
class PredictionReport:
    plan: EvalPlan
    label_counts: Counter[str]
    unlabelled: Sequence[tuple[ExperimentCase, CaseOutcome]]  # every outcome whose kind is not ROUTED
    spending: SpendingSummary | None
    problem: ErrorReport | None

    @property
    def error_count(self) -> int:
        return sum(bool(outcome.error) for _, outcome in self.unlabelled)

    @property
    def fallback_count(self) -> int:
        return sum(outcome.kind is OutcomeKind.FALLBACK for _, outcome in self.unlabelled)


def run_eval(context: ExperimentContext, options: EvalOptions) -> EvalReport:
    return run_experiment(
        context,
        options,
        build_plan=build_eval_plan,
        build_report=_build_eval_report,
        progress_title="Routing",
        min_completion=MIN_COMPLETION,
    )


def run_prediction(context: ExperimentContext, options: EvalOptions) -> PredictionReport:
    """Write a copy of `options.data` to `options.predict`, with its blank labels filled in."""
    return run_experiment(
        context,
        options,
        build_plan=build_eval_plan,
        build_report=_build_prediction_report,
        progress_title="Routing",
        min_completion=MIN_COMPLETION,
    )


def _build_eval_report(context: ExperimentContext, results: ExperimentResults[EvalOptions]) -> EvalReport:
    plan = results.plan
    labels = ExperimentRedactor().redact_texts(plan.job.labels)
    scores = compute_scores(
        results.list_answered(plan.job.metadata.handle_name), labels, multi_label=results.is_multi_label
    )
    if plan.options.export:
        context.before_export(plan.options.export)
        export_results(plan.options.export, scores)
    report = EvalReport(
        plan=plan,
        scores=scores,
        # A run without a single prediction, as after a typo, does not replace the previous run.
        comparison=compare_with_previous_run(
            context, plan, scores, save=results.problem is None and scores.has_predictions
        ),
        recommendations=build_recommendations(scores, plan.job.metadata, labels),
        seconds=results.seconds,
        spending=results.compute_spending(),
        problem=results.problem,
        gates=_check_gates(plan, scores),
        tfidf_baseline=compute_tfidf_baseline(context, plan, scores),
        suspects=find_suspected_errors(context, plan),
        variants=[
            summarize_variant(name, compute_scores(answered, labels, multi_label=results.is_multi_label))
            for name in plan.task_keys
            if plan.options.compare and (answered := results.list_answered(name))
        ],
    )
    if plan.options.save_baseline and report.has_passed:
        write_baseline(plan.options.save_baseline, scores, plan.job.metadata, plan.settings.model)
    return report


def _check_gates(plan: EvalPlan, scores: EvalScores) -> list[GateResult]:
    options = plan.options
    gates = check_classifier_routes(plan.job.metadata) if options.is_gated else []
    if options.min_recall is not None:
        gates.append(check_min_recall(scores, options.min_recall))
    if options.regression_baseline:
        gates.append(check_regression(scores, plan.job.metadata, read_baseline(options.regression_baseline)))
    return gates


def _build_prediction_report(context: ExperimentContext, results: ExperimentResults[EvalOptions]) -> PredictionReport:
    plan = results.plan
    assert plan.options.predict
    assert plan.dataset
    unanswered = CaseOutcome(error=results.problem.message if results.problem else "", provider_failed=True)
    keyed_cases = zip(plan.cases, plan.task_keys[plan.job.metadata.handle_name], strict=True)
    rows = [(case, results.outcomes.get(key, unanswered)) for case, key in keyed_cases]
    routed = {case.row_index: outcome for case, outcome in rows if outcome.kind is OutcomeKind.ROUTED}
    context.before_export(plan.options.predict)
    export_predictions(plan.options.predict, plan.dataset, routed)
    return PredictionReport(
        plan=plan,
        label_counts=Counter(label for outcome in routed.values() for label in outcome.labels),
        unlabelled=[(case, outcome) for case, outcome in rows if case.row_index not in routed],
        spending=results.compute_spending(),
        problem=results.problem,
    )
