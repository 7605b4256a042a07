"""A bench run, and each variant's metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from statistics import fmean

from routelings.datasets.cases import normalize_case_text
from routelings.lab.experiments.bench.rubrics import RUBRICS, Judgement
from routelings.lab.experiments.correctness import get_predicted_labels, has_multiple_labels, is_correct
from routelings.lab.experiments.jobs import BenchTicket
from routelings.lab.experiments.stats import (
    SIGNIFICANCE_LEVEL,
    compute_percentile,
    compute_ratio,
    compute_sign_test_p_value,
)
from routelings.lab.experiments.task import compute_digest
from routelings.models.settings import Settings
from routelings.runner.events import ErrorReport, sum_costs
from routelings.runner.outcome import CaseOutcome, OutcomeKind


def compute_answer_key(variant: str, redacted_text: str) -> str:
    return compute_digest(variant, redacted_text)


def compute_fact_recall(ticket: BenchTicket, answer: str) -> float | None:
    """Return the fraction of `ticket.facts` that `answer` contains, or None if there are no facts."""
    normalized_answer = normalize_case_text(answer.replace("–", "-").replace("’", "'"))
    matches = [
        any(
            alternative in normalized_answer for alternative in map(normalize_case_text, fact.split("|")) if alternative
        )
        for fact in ticket.facts
    ]
    return compute_ratio(sum(matches), len(matches))


@dataclass(frozen=True, kw_only=True)
class VariantAnswer:
    variant: str
    ticket: BenchTicket
    outcome: CaseOutcome
    judgements: Mapping[str, Judgement]  # by rubric
    is_correct: bool  # whether the route is correct

    @property
    def quality(self) -> float | None:
        return compute_fact_recall(self.ticket, "" if self.outcome.error else self.outcome.answer)

    @property
    def is_fallback(self) -> bool:
        return self.outcome.kind is OutcomeKind.FALLBACK

    @property
    def passed(self) -> bool | None:
        """The judge's verdict; None unless it judged every rubric."""
        verdicts = [judgement.passed for judgement in self.judgements.values() if not judgement.error]
        return all(verdicts) if len(verdicts) == len(RUBRICS) else None


@dataclass(frozen=True, kw_only=True)
class VariantMetrics:
    """Means are per ticket. None means unknown or not applicable."""

    variant: str
    error_count: int
    fallback_count: int
    routing_accuracy: float | None
    llm_share: float | None  # of the routed tickets
    quality: float | None
    mean_calls: float | None
    mean_tokens: float | None
    p50_seconds: float | None
    p95_seconds: float | None
    mean_cost: float | None
    mean_stand_in_cost: float | None
    rubric_scores: Mapping[str, float | None]
    judge_pass_rate: float | None
    failed_judgement_count: int


@dataclass(frozen=True, kw_only=True)
class BenchRun:
    time: datetime
    file: str
    settings: Settings
    variants: Sequence[str]  # the first is the baseline
    tickets: Sequence[BenchTicket]
    available_count: int  # the number of tickets before sampling
    outcomes: Mapping[str, CaseOutcome]  # by compute_answer_key
    lists_routes: bool = False  # whether the classifier's output type is a list of routes
    judge: str = ""
    judgements: Mapping[str, Mapping[str, Judgement]] = field(default_factory=dict)  # by answer key, then rubric
    name: str = ""  # the name in the store; empty if the run is not saved

    def list_answers(self, variant: str) -> list[VariantAnswer]:
        multi_label = self.lists_routes or has_multiple_labels(self.outcomes.values())
        keyed_tickets = ((ticket, compute_answer_key(variant, ticket.text)) for ticket in self.tickets)
        return [
            VariantAnswer(
                variant=variant,
                ticket=ticket,
                outcome=outcome,
                judgements=self.judgements.get(key, {}),
                is_correct=is_correct(ticket.routes, get_predicted_labels(outcome), multi_label=multi_label),
            )
            for ticket, key in keyed_tickets
            if (outcome := self.outcomes.get(key))
        ]

    @property
    def all_answers(self) -> list[VariantAnswer]:
        return [answer for variant in self.variants for answer in self.list_answers(variant)]

    @property
    def uses_stand_in_prices(self) -> bool:
        """Whether the variants called built-in models and no others."""
        return bool(sum_costs(outcome.stand_in_cost for outcome in self.outcomes.values()))

    def compute_metrics(self) -> list[VariantMetrics]:
        return [_compute_variant_metrics(variant, self.list_answers(variant)) for variant in self.variants]

    def has_significant_quality_difference(self, variant: str) -> bool:
        """Compare the quality of `variant` with the baseline's, using a paired sign test."""
        pairs = zip(self.list_answers(variant), self.list_answers(self.variants[0]), strict=True)
        gains = [(answer.quality or 0) - (baseline.quality or 0) for answer, baseline in pairs]
        return (
            compute_sign_test_p_value(sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains))
            < SIGNIFICANCE_LEVEL
        )


@dataclass(frozen=True, kw_only=True)
class BenchReport:
    run: BenchRun
    problem: ErrorReport | None = None  # why some judgements failed


def _compute_mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _compute_variant_metrics(variant: str, answers: Sequence[VariantAnswer]) -> VariantMetrics:
    # Tickets that raised are excluded, because they would lower the latency and the cost.
    completed = [answer.outcome for answer in answers if not answer.outcome.error]
    seconds = [outcome.seconds for outcome in completed]
    has_routes = any(answer.outcome.labels for answer in answers)
    judgements = [(rubric, judgement) for answer in answers for rubric, judgement in answer.judgements.items()]
    cost = sum_costs(outcome.cost for outcome in completed)
    stand_in_cost = sum_costs(outcome.stand_in_cost for outcome in completed)
    return VariantMetrics(
        variant=variant,
        error_count=len(answers) - len(completed),
        fallback_count=sum(answer.is_fallback for answer in answers),
        routing_accuracy=_compute_mean(
            [answer.is_correct for answer in answers if has_routes and answer.ticket.routes]
        ),
        llm_share=_compute_mean([outcome.used_llm for outcome in completed if outcome.labels]),
        quality=_compute_mean([answer.quality for answer in answers]),
        mean_calls=_compute_mean([outcome.calls for outcome in completed]),
        mean_tokens=_compute_mean([outcome.input_tokens + outcome.output_tokens for outcome in completed]),
        p50_seconds=compute_percentile(seconds, 50),
        p95_seconds=compute_percentile(seconds, 95),
        mean_cost=None if cost is None else compute_ratio(cost, len(completed)),
        mean_stand_in_cost=None if stand_in_cost is None else compute_ratio(stand_in_cost, len(completed)),
        rubric_scores={
            rubric: _compute_mean(
                [judgement.score for judged_rubric, judgement in judgements if judged_rubric == rubric]
            )
            for rubric in (RUBRICS if judgements else ())
        },
        judge_pass_rate=_compute_mean([answer.passed for answer in answers]),
        failed_judgement_count=sum(bool(judgement.error) for _, judgement in judgements),
    )
