"""The plan of an experiment: one task for each variant and case. Building it spends nothing without consent."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from routelings.core.errors import SetupError
from routelings.core.suggestions import Suggestion
from routelings.core.text import format_count
from routelings.course.workspace import RouterTarget
from routelings.datasets.cases import Dataset, read_cases
from routelings.lab.experiments.cases import ExperimentCase
from routelings.lab.experiments.consent import obtain_consent
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.estimate import CostEstimate, estimate_run
from routelings.lab.experiments.jobs import InspectRouterJob, RouterMetadata, RunTasksJob
from routelings.lab.experiments.redactor import ExperimentRedactor
from routelings.lab.experiments.router_model import select_settings
from routelings.lab.experiments.sample import select_stratified_sample
from routelings.lab.experiments.task import BatchTask
from routelings.lab.scaffold.layout import get_cases_path
from routelings.models.settings import Settings, is_router_model_set
from routelings.runner.jobs import JobFailedError, NetworkPolicy, StopAt
from routelings.runner.outcome import CaseOutcome


@dataclass(frozen=True, kw_only=True)
class ExperimentOptions:
    target: RouterTarget
    data: Path | None = None  # None: the challenge's cases, or the rows that `new` wrote beside the router
    text: Sequence[str] = ()
    label: str | None = None
    sheet: str | None = None
    sample: int | None = None
    concurrency: int | None = None
    export: Path | None = None
    fresh: bool = False  # ignore the results of an interrupted run

    def read_dataset(self, path: Path, *, need_labels: bool, routes: Sequence[str] = ()) -> Dataset:
        return read_cases(
            path, text=self.text, label=self.label, sheet=self.sheet, routes=routes, need_labels=need_labels
        )

    def align_labels(self, dataset: Dataset, routes: Sequence[str], *, need_labels: bool) -> Dataset:
        """Read `dataset` again with the spelling of the router's `routes`, if any of its labels differs."""
        if not routes or dataset.label_counts.keys() <= set(routes):
            return dataset
        return self.read_dataset(dataset.path, need_labels=need_labels, routes=routes)


@dataclass(frozen=True, kw_only=True)
class RouterVariant:
    name: str
    handler: str | None  # a key of the file's VARIANTS; None for its `handle`


@dataclass(frozen=True, kw_only=True)
class InspectedRouter:
    settings: Settings  # the models that the experiment uses
    stop_at: StopAt
    metadata: RouterMetadata
    example_texts: frozenset[str]  # those of the inspected texts that the prompt quotes
    notes: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class ExperimentPlan[Options: ExperimentOptions]:
    options: Options
    description: str  # one sentence, for the consent request
    settings: Settings  # redacted
    dataset: Dataset | None  # not redacted; None if the router supplied the cases
    cases: Sequence[ExperimentCase]  # the sample, redacted
    available_count: int  # the number of cases before sampling
    task_keys: Mapping[str, Sequence[str]]  # by variant name, parallel to `cases`; the first variant is the baseline
    job: RunTasksJob  # its tasks hold the original texts
    journal_name: str
    notes: Sequence[str]
    resumed: Mapping[str, CaseOutcome] = field(default_factory=dict)  # by task key
    extra_estimates: Sequence[CostEstimate] = ()  # for work after the tasks, such as judging

    @property
    def estimates(self) -> list[CostEstimate]:
        """Empty if the remaining work is certain to be free."""
        pending_counts = Counter(task.variant for task in self.job.tasks if task.key not in self.resumed)
        estimate = estimate_run(self.job.metadata, self.job.settings, pending_counts)
        return [*([estimate] if estimate else []), *self.extra_estimates]

    def with_resumed(self, outcomes: Mapping[str, CaseOutcome], *, from_concurrent_run: bool) -> Self:
        redactor = ExperimentRedactor()
        resumed = {
            task.key: redactor.redact_outcome(outcomes[task.key]) for task in self.job.tasks if task.key in outcomes
        }
        if not resumed:
            return self
        source = "Reusing an identical concurrent run" if from_concurrent_run else "Resuming an interrupted run"
        note = f"{source}: {len(resumed):,} of {format_count(len(self.job.tasks), 'result')} are reused."
        return replace(self, resumed=resumed, notes=[*self.notes, note])


def require_router_file(target: RouterTarget, command: str) -> None:
    if not (name := target.path.name).endswith(".py"):
        raise SetupError(
            f"{name} is not a router file.", f"The router comes first: `routelings {command} ROUTER.py {name}`."
        )


def find_default_data(target: RouterTarget) -> Path | None:
    """The labelled cases that belong to `target`, if it has any."""
    if target.challenge:
        return None if target.challenge.scored == "none" else target.challenge.cases_path
    path = get_cases_path(target.path)
    return path if path.is_file() else None


def inspect_router(
    context: ExperimentContext,
    target: RouterTarget,
    *,
    stop_at: StopAt,
    texts: Sequence[str],
    is_gated: bool = False,
    compares_variants: bool = False,
) -> InspectedRouter:
    """`is_gated`: the score decides an exit status, so it must belong to a model that the user selected."""
    # If the file's own model may replace the workspace's, that one need not be usable.
    may_use_declared_model = not (context.has_model_flag or target.challenge) and is_router_model_set(
        context.workspace.root
    )
    job = InspectRouterJob(
        root=context.workspace.root,
        settings=Settings() if may_use_declared_model else context.settings,
        path=target.path,
        timeout_seconds=target.timeout_seconds,
        stop_at=stop_at,
        texts=texts,
        compares_variants=compares_variants,
    )
    job, metadata = _run_inspection(context, job)
    settings, model_notes = select_settings(context, metadata, target.path.name, is_gated=is_gated)
    if settings != job.settings:
        job, metadata = _run_inspection(context, replace(job, settings=settings))
    return InspectedRouter(
        settings=job.settings,
        stop_at=stop_at,
        metadata=metadata,
        example_texts=frozenset(texts[index] for index in metadata.example_indices),
        notes=[*model_notes, *metadata.notes],
    )


def _run_inspection(context: ExperimentContext, job: InspectRouterJob) -> tuple[InspectRouterJob, RouterMetadata]:
    """Ask for consent if the file needs the network to load. Also returns the job that succeeded."""
    try:
        return job, context.worker.run_job(job, context.on_event, context.is_cancelled)
    except JobFailedError as failure:
        if failure.problem.suggestion is not Suggestion.APPROVE_SPENDING:
            raise
        estimate = CostEstimate(
            models=(), call_count=0, token_count=None, cost=None, unknown_reason=failure.problem.message
        )
    obtain_consent(context, f"Load {context.workspace.format_path(job.path)}.", [estimate])
    job = replace(job, network_policy=NetworkPolicy.ALLOW)
    return job, context.worker.run_job(job, context.on_event, context.is_cancelled)


def build_plan[Options: ExperimentOptions](
    context: ExperimentContext,
    options: Options,
    router: InspectedRouter,
    *,
    variants: Sequence[RouterVariant],
    cases: Sequence[ExperimentCase],
    dataset: Dataset | None,
    labels: Sequence[str],
    compute_task_key: Callable[[RouterVariant, ExperimentCase], str],
    journal_name: str,
    default_sample_size: int | None,
    default_concurrency: int,
    notes: Sequence[str],
) -> ExperimentPlan[Options]:
    sample_size = options.sample or default_sample_size
    sample = select_stratified_sample(cases, sample_size, lambda case: (case.labels, case.text))
    task_keys: dict[str, list[str]] = {variant.name: [] for variant in variants}
    tasks: dict[str, BatchTask] = {}
    for case in sample:  # case by case, so that a period of high latency affects every variant equally
        for variant in variants:
            key = compute_task_key(variant, case)
            task_keys[variant.name].append(key)
            tasks[key] = BatchTask(key=key, text=case.text, history=case.history, variant=variant.handler)
    file = context.workspace.format_path(options.target.path)
    subject = f"{format_count(len(variants), 'variant')} of {file}" if len(variants) > 1 else file
    redactor = ExperimentRedactor()
    return ExperimentPlan(
        options=options,
        description=f"Run {format_count(len(sample), 'case')} through {subject}.",
        settings=redactor.redact_settings(router.settings),
        dataset=dataset,
        cases=[redactor.redact_case(case) for case in sample],
        available_count=len(cases),
        task_keys=task_keys,
        job=RunTasksJob(
            root=context.workspace.root,
            settings=router.settings,
            path=options.target.path,
            timeout_seconds=options.target.timeout_seconds,
            stop_at=router.stop_at,
            metadata=router.metadata,
            labels=labels,
            tasks=list(tasks.values()),
            concurrency=options.concurrency or default_concurrency,
        ),
        journal_name=journal_name,
        notes=[redactor.redact_note(note) for note in (*notes, *router.notes)],
    )
