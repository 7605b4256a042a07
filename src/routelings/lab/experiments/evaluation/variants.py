"""The routing accuracy, LLM share, latency and cost of each variant in an eval."""

from dataclasses import dataclass

from routelings.lab.experiments.evaluation.scores import EvalScores
from routelings.lab.experiments.stats import compute_percentile
from routelings.runner.events import sum_costs


@dataclass(frozen=True, kw_only=True)
class VariantScores:
    variant: str
    case_count: int
    accuracy: float
    llm_share: float
    p50_seconds: float | None
    p95_seconds: float | None
    mean_cost: float | None  # US dollars; None if a price is unknown


def summarize_variant(variant: str, scores: EvalScores) -> VariantScores:
    outcomes = [result.outcome for result in scores.results]
    seconds = [outcome.seconds for outcome in outcomes if not outcome.error]
    cost = sum_costs(outcome.cost for outcome in outcomes)
    return VariantScores(
        variant=variant,
        case_count=len(outcomes),
        accuracy=scores.accuracy,
        llm_share=scores.llm_share,
        p50_seconds=compute_percentile(seconds, 50),
        p95_seconds=compute_percentile(seconds, 95),
        mean_cost=None if cost is None else cost / len(outcomes),
    )
