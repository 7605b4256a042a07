"""Compare an eval with the previous run of the same router on the same data file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean

from routelings.core.errors import explain_os_error
from routelings.core.store import Document, StoredFormat, VersionedJsonStore
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.correctness import is_correct
from routelings.lab.experiments.evaluation.plan import EvalPlan
from routelings.lab.experiments.evaluation.scores import FALLBACK, EvalScores, ScoredCase
from routelings.lab.experiments.stats import SIGNIFICANCE_LEVEL, compute_sign_test_p_value
from routelings.lab.experiments.task import compute_digest
from routelings.runner.events import ABSTAIN_LABEL


@dataclass(frozen=True, kw_only=True)
class SavedEvalRun:
    """Stores predictions, not correctness, so that a corrected label does not count as an improvement."""

    time: datetime
    model: str
    multi_label: bool
    predictions: Mapping[str, Sequence[str]]  # by task key


@dataclass(frozen=True, kw_only=True)
class AbstentionComparison:
    """Misroutes and coverage on the shared cases. Accuracy alone would count an abstention as a misroute."""

    previous_misroute_count: int
    misroute_count: int
    previous_coverage: float
    coverage: float
    p_value: float  # of the difference in misroutes

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE_LEVEL


@dataclass(frozen=True, kw_only=True)
class RunComparison:
    previous_run: SavedEvalRun
    shared_count: int  # the number of cases in both runs
    previous_correct_count: int
    fixed: Sequence[ScoredCase]
    regressed: Sequence[ScoredCase]
    abstention: AbstentionComparison | None  # None if neither run abstained

    @property
    def previous_accuracy(self) -> float:
        return self.previous_correct_count / self.shared_count

    @property
    def accuracy_delta(self) -> float:
        return (len(self.fixed) - len(self.regressed)) / self.shared_count

    @property
    def p_value(self) -> float:
        return compute_sign_test_p_value(len(self.fixed), len(self.regressed))

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE_LEVEL


def _decode_run(document: Document) -> SavedEvalRun:
    return SavedEvalRun(
        time=datetime.fromisoformat(document["time"]),
        model=str(document["model"]),
        multi_label=document["several"],
        predictions={key: tuple(labels) for key, labels in document["routed"].items()},
    )


def _encode_run(run: SavedEvalRun) -> Document:
    return {"time": run.time.isoformat(), "model": run.model, "several": run.multi_label, "routed": run.predictions}


_FORMAT = StoredFormat(version=1, encode=_encode_run, decode=_decode_run)


def compare_with_previous_run(
    context: ExperimentContext, plan: EvalPlan, scores: EvalScores, *, save: bool
) -> RunComparison | None:
    """If `save` is set, this run replaces the stored one."""
    assert plan.dataset
    router = plan.options.target.path
    router_name = context.workspace.format_path(router)
    data_name = context.workspace.format_path(plan.dataset.path.resolve())
    name = f"evals/{router.stem}-{compute_digest(router_name, data_name)}.json"
    store = VersionedJsonStore(
        workspace=context.workspace, name=name, format=_FORMAT, default=None, on_notice=context.on_notice
    )
    predictions = {result.key: result.decision for result in scores.results}
    current_run = SavedEvalRun(
        time=datetime.now(UTC), model=plan.settings.model, multi_label=scores.multi_label, predictions=predictions
    )
    previous_run = None
    try:
        previous_run = store.read()
        if save:
            store.update(lambda _: current_run)
    except OSError as error:
        context.on_notice(f"This run was not saved for the next comparison. {explain_os_error(error).cause}")
    return _build_comparison(previous_run, scores) if previous_run else None


def _build_comparison(previous_run: SavedEvalRun, scores: EvalScores) -> RunComparison | None:
    pairs = [
        (
            result,
            is_correct(result.case.labels, previous_run.predictions[result.key], multi_label=previous_run.multi_label),
        )
        for result in scores.results
        if result.key in previous_run.predictions
    ]
    if not pairs:
        return None
    return RunComparison(
        previous_run=previous_run,
        shared_count=len(pairs),
        previous_correct_count=sum(was_correct for _, was_correct in pairs),
        fixed=[result for result, was_correct in pairs if result.is_correct and not was_correct],
        regressed=[result for result, was_correct in pairs if was_correct and not result.is_correct],
        abstention=_compare_abstention(previous_run, pairs),
    )


def _is_routed(decision: Sequence[str]) -> bool:
    return tuple(decision) not in ((), (ABSTAIN_LABEL,), (FALLBACK,))


def _compare_abstention(
    previous_run: SavedEvalRun, pairs: Sequence[tuple[ScoredCase, bool]]
) -> AbstentionComparison | None:
    """`pairs`: each shared case, and whether it was correct in `previous_run`."""
    previous = [(tuple(previous_run.predictions[result.key]), was_correct) for result, was_correct in pairs]
    current = [(result.decision, result.is_correct) for result, _ in pairs]
    if ((ABSTAIN_LABEL,), False) not in previous + current:
        return None
    previous_misroutes, misroutes = (
        {index for index, (decision, correct) in enumerate(run) if _is_routed(decision) and not correct}
        for run in (previous, current)
    )
    return AbstentionComparison(
        previous_misroute_count=len(previous_misroutes),
        misroute_count=len(misroutes),
        previous_coverage=fmean(_is_routed(decision) for decision, _ in previous),
        coverage=fmean(_is_routed(decision) for decision, _ in current),
        p_value=compute_sign_test_p_value(len(previous_misroutes - misroutes), len(misroutes - previous_misroutes)),
    )
