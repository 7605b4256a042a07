"""A bench run as JSON and as a table. Every key is public."""

from pathlib import Path
from typing import Any

from routelings.datasets.export import Value, export_rows
from routelings.lab.experiments.bench.caveats import build_caveats
from routelings.lab.experiments.bench.results import BenchReport, BenchRun, VariantAnswer, VariantMetrics
from routelings.lab.experiments.bench.rubrics import RUBRICS, Judgement
from routelings.lab.experiments.correctness import get_predicted_labels


def _encode_answer(answer: VariantAnswer, *, is_judged: bool) -> dict[str, Value]:
    outcome = answer.outcome
    row: dict[str, Value] = {
        "variant": answer.variant,
        "text": answer.ticket.text,
        "label": answer.ticket.routes,
        "routed": get_predicted_labels(outcome),
        "quality": answer.quality,
        "answer": outcome.answer,
        "seconds": outcome.seconds,
        "calls": outcome.calls,
        "input_tokens": outcome.input_tokens,
        "output_tokens": outcome.output_tokens,
        "cost": outcome.cost,
        "error": outcome.error,
    }
    if is_judged:
        for rubric in RUBRICS:
            judgement = answer.judgements.get(rubric, Judgement())
            row[rubric] = judgement.score
            row[f"{rubric}_reason"] = f"failed: {judgement.error}" if judgement.error else judgement.reason
        row["passed"] = answer.passed
    row["fallback"] = answer.is_fallback
    return row


def _encode_answers(run: BenchRun) -> list[dict[str, Value]]:
    return [_encode_answer(answer, is_judged=bool(run.judge)) for answer in run.all_answers]


def _encode_metrics(metrics: VariantMetrics) -> dict[str, Any]:
    return {
        "variant": metrics.variant,
        "errors": metrics.error_count,
        "fallbacks": metrics.fallback_count,
        "routing_accuracy": metrics.routing_accuracy,
        "llm_share": metrics.llm_share,
        "quality": metrics.quality,
        "calls": metrics.mean_calls,
        "tokens": metrics.mean_tokens,
        "p50_seconds": metrics.p50_seconds,
        "p95_seconds": metrics.p95_seconds,
        "cost": metrics.mean_cost,
        "stand_in_cost": metrics.mean_stand_in_cost,
        "rubric_scores": metrics.rubric_scores,
        "judge_passed": metrics.judge_pass_rate,
        "failed_judgements": metrics.failed_judgement_count,
    }


def export_answers(path: Path, run: BenchRun) -> None:
    rows = _encode_answers(run)
    export_rows(path, list(rows[0]), (list(row.values()) for row in rows))


def build_bench_document(report: BenchReport) -> dict[str, Any]:
    run = report.run
    return {
        "file": run.file,
        "model": run.settings.model,
        "small_model": run.settings.small_model,
        "judge": run.judge or None,
        "saved_as": run.name or None,
        "tickets": len(run.tickets),
        "available": run.available_count,
        "baseline": run.variants[0],
        "variants": [_encode_metrics(metrics) for metrics in run.compute_metrics()],
        "caveats": build_caveats(run),
        "answers": _encode_answers(run),
        "error": report.problem and report.problem.summary,
    }
