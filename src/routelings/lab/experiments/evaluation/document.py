"""Reports as JSON, for `--json`. Every key is public."""

from collections.abc import Iterable
from typing import Any

from routelings.lab.experiments.evaluation.comparison import AbstentionComparison, RunComparison
from routelings.lab.experiments.evaluation.export import RESULT_COLUMNS, build_result_row
from routelings.lab.experiments.evaluation.plan import EvalPlan
from routelings.lab.experiments.evaluation.run import EvalReport, PredictionReport
from routelings.lab.experiments.evaluation.scores import RouteScore, ScoredCase
from routelings.lab.experiments.evaluation.variants import VariantScores
from routelings.lab.experiments.run import SpendingSummary
from routelings.runner.outcome import OutcomeKind


def _encode_cases(results: Iterable[ScoredCase]) -> list[dict[str, Any]]:
    return [dict(zip(RESULT_COLUMNS, build_result_row(result), strict=True)) for result in results]


def _encode_run(plan: EvalPlan, spending: SpendingSummary | None) -> dict[str, Any]:
    assert plan.dataset
    return {
        "file": str(plan.options.target.path),
        "data": str(plan.dataset.path),
        "model": plan.settings.model,
        "small_model": plan.settings.small_model,
        "cases": len(plan.cases),
        "available": plan.available_count,
        "resumed": len(plan.resumed),
        "spending": spending and {"calls": spending.call_count, "tokens": spending.token_count, "cost": spending.cost},
        "notes": plan.notes,
    }


def _encode_abstention(comparison: AbstentionComparison) -> dict[str, Any]:
    return {
        "previous_misroutes": comparison.previous_misroute_count,
        "misroutes": comparison.misroute_count,
        "previous_coverage": comparison.previous_coverage,
        "coverage": comparison.coverage,
        "p_value": comparison.p_value,
    }


def _encode_comparison(comparison: RunComparison) -> dict[str, Any]:
    return {
        "time": comparison.previous_run.time.isoformat(),
        "model": comparison.previous_run.model,
        "cases": comparison.shared_count,
        "accuracy": comparison.previous_accuracy,
        "p_value": comparison.p_value,
        "beyond_noise": comparison.is_significant,
        "fixed": _encode_cases(comparison.fixed),
        "broke": _encode_cases(comparison.regressed),
        "abstention": comparison.abstention and _encode_abstention(comparison.abstention),
    }


def _encode_route(route: RouteScore) -> dict[str, Any]:
    return {
        "label": route.label,
        "cases": route.case_count,
        "sent": route.predicted_count,
        "right": route.correct_count,
        "precision": route.precision,
        "recall": route.recall,
    }


def _encode_variant(scores: VariantScores) -> dict[str, Any]:
    return {
        "variant": scores.variant,
        "cases": scores.case_count,
        "accuracy": scores.accuracy,
        "llm_share": scores.llm_share,
        "p50_seconds": scores.p50_seconds,
        "p95_seconds": scores.p95_seconds,
        "cost": scores.mean_cost,
    }


def _encode_training(report: EvalReport) -> dict[str, Any]:
    classifier = report.plan.job.metadata.classifier
    baseline = report.tfidf_baseline
    row = report.threshold_score
    return {
        "classifier_file": classifier and str(classifier.path),
        "out_of_fold": report.scores.out_of_fold_count,
        "threshold": row and {"threshold": row.threshold, "coverage": row.coverage, "precision": row.accuracy},
        "tfidf_baseline": baseline
        and {"cases": baseline.case_count, "accuracy": baseline.accuracy, "router_accuracy": baseline.router_accuracy},
        "learning_curve": [
            {"row_count": row_count, "accuracy": accuracy}
            for row_count, accuracy in (classifier.learning_curve if classifier else ())
        ],
        "suspect_labels": [
            {
                "line": report.plan.cases[suspect.row_index].line,
                "text": suspect.text,
                "labels": suspect.labels,
                "predicted_labels": suspect.predicted_labels,
                "confidence": suspect.confidence,
            }
            for suspect in report.suspects
        ],
    }


def build_eval_document(report: EvalReport) -> dict[str, Any]:
    scores = report.scores
    return {
        **_encode_run(report.plan, report.spending),
        "cases": len(scores.results),
        "accuracy": scores.accuracy,
        "right": scores.correct_count,
        "errors": len(scores.errors),
        "fallbacks": len(scores.fallbacks),
        "unanswered": report.unanswered_count,
        "error": report.problem and report.problem.summary,
        "no_route": len(scores.missing_routes),
        "not_routed": len(scores.abstentions),
        "accuracy_when_routed": scores.accuracy_when_routed,
        "interval": scores.interval,
        "baseline": dict(zip(("label", "accuracy"), scores.majority_baseline, strict=True)),
        **_encode_training(report),
        "llm_share": scores.llm_share,
        "variants": [_encode_variant(variant) for variant in report.variants],
        "calibration_error": scores.calibration_error,
        "seconds": report.seconds,
        "routes": [_encode_route(route) for route in scores.routes],
        "confusion": [
            {"label": expected, "routed": predicted, "cases": case_count}
            for (expected, predicted), case_count in scores.confusion.items()
        ],
        "coverage": [
            {"threshold": row.threshold, "routed": row.coverage, "accuracy": row.accuracy} for row in scores.coverage
        ],
        "advice": report.recommendations,
        "previous": report.comparison and _encode_comparison(report.comparison),
        "wrong": _encode_cases(scores.incorrect),
        "min_accuracy": report.plan.options.min_accuracy,
        "min_recall": report.plan.options.min_recall,
        "gates": [{"name": gate.name, "passed": gate.has_passed, "message": gate.message} for gate in report.gates],
        "passed": report.has_passed,
    }


def build_prediction_document(report: PredictionReport) -> dict[str, Any]:
    return {
        **_encode_run(report.plan, report.spending),
        "output": str(report.plan.options.predict),
        "predicted": len(report.plan.cases) - len(report.unlabelled),
        "errors": report.error_count,
        "fallbacks": report.fallback_count,
        "error": report.problem and report.problem.summary,
        "labels": report.label_counts,
        "unlabelled": [
            {"line": case.line, "error": outcome.error, "fallback": outcome.kind is OutcomeKind.FALLBACK}
            for case, outcome in report.unlabelled
        ],
    }
