"""Plan an eval: one task per case for the router's `handle`, each stopped at its route."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.suggestions import Suggestion
from routelings.datasets.cases import Dataset
from routelings.datasets.export import check_export_path
from routelings.datasets.labels import label_key
from routelings.datasets.notes import format_items
from routelings.lab.experiments.cases import ExperimentCase, exclude_examples, exclude_final_rows
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.estimate import PAID_SAMPLE_SIZE, may_cost_money, select_routing_concurrency
from routelings.lab.experiments.evaluation.gates import read_baseline
from routelings.lab.experiments.jobs import RouterMetadata
from routelings.lab.experiments.plan import (
    ExperimentOptions,
    ExperimentPlan,
    RouterVariant,
    build_plan,
    find_default_data,
    inspect_router,
    require_router_file,
)
from routelings.lab.experiments.task import compute_digest
from routelings.lab.scaffold.layout import get_cases_path
from routelings.runner.jobs import StopAt


@dataclass(frozen=True, kw_only=True)
class EvalOptions(ExperimentOptions):
    final: bool = False
    min_accuracy: float | None = None
    min_recall: float | None = None  # for every route that has cases
    regression_baseline: Path | None = None  # the file to compare with
    save_baseline: Path | None = None  # the file to write if the run passes
    compare: bool = False  # also run the file's VARIANTS
    predict: Path | None = None  # label the unlabelled rows instead of scoring the labelled ones

    @property
    def is_gated(self) -> bool:
        return any(option is not None for option in (self.min_accuracy, self.min_recall, self.regression_baseline))


type EvalPlan = ExperimentPlan[EvalOptions]


def build_eval_plan(context: ExperimentContext, options: EvalOptions) -> EvalPlan:
    target = options.target
    path = _resolve_data_path(options)
    stop_at = StopAt.ALL_ROUTES if target.challenge and target.challenge.scored == "all" else StopAt.FIRST_ROUTE
    dataset = options.read_dataset(path, need_labels=not options.predict)
    texts = [row.text for row in (dataset.unlabelled if options.predict else dataset.cases)]
    if not texts:
        raise SetupError(f"Every row of {path} has a label already.", "--predict labels only the rows that have none.")
    router = inspect_router(
        context, target, stop_at=stop_at, texts=texts, is_gated=options.is_gated, compares_variants=options.compare
    )
    metadata = router.metadata
    if options.compare and len(metadata.requests) < 2:
        raise SetupError(f"{target.path.name} has no other handler to compare.", "Define two or more in `VARIANTS`.")
    dataset = options.align_labels(dataset, metadata.routes, need_labels=not options.predict)

    cases = _select_cases(dataset, labelled=not options.predict, with_history=metadata.info.accepts_history)
    notes = list(dataset.notes) if options.data or not target.challenge else []
    if not options.predict:
        cases = exclude_examples(cases, router.example_texts, notes)
        if not options.final:
            cases = exclude_final_rows(cases, target, notes)
        if options.data:
            notes += _describe_label_mismatch(dataset, metadata)
    is_sampled = may_cost_money(metadata, router.settings) and not options.predict
    concurrency = select_routing_concurrency(metadata, router.settings)
    if options.compare and not may_cost_money(metadata, router.settings):
        concurrency = 1  # concurrent cases would inflate each other's latency
    plan = build_plan(
        context,
        options,
        router,
        variants=[
            RouterVariant(name=metadata.handle_name if name is None else name, handler=name)
            for name in metadata.requests
        ],
        cases=cases,
        dataset=dataset,
        labels=list(dataset.label_counts),
        compute_task_key=_compute_task_key,
        journal_name=compute_digest(
            "compare" if options.compare else "eval",
            metadata.fingerprint,
            stop_at,
            texts,
            [case.labels for case in cases],
        ),
        default_sample_size=PAID_SAMPLE_SIZE if is_sampled else None,
        default_concurrency=concurrency,
        notes=notes,
    )
    return replace(plan, job=replace(plan.job, compares_variants=options.compare, is_scored=not options.predict))


def _compute_task_key(variant: RouterVariant, case: ExperimentCase) -> str:
    """The keys of `handle` are stored in previous runs and in baseline files."""
    key = compute_digest(case.text, case.history)
    return key if variant.handler is None else compute_digest(key, variant.handler)


def _resolve_data_path(options: EvalOptions) -> Path:
    """Validate the options, and return the file to read."""
    target = options.target
    name = target.path.name
    require_router_file(target, "eval")
    if target.challenge and target.challenge.scored == "none":
        cause = f"{target.challenge.id} has no routes that labelled cases could score."
        raise SetupError(cause, Suggestion.CHOOSE_ROUTER)
    if options.final and options.data:
        raise SetupError("--final scores the held-out rows, not DATA.", "Pass only one of the two.")
    if options.predict and not options.data:
        raise SetupError("--predict requires DATA.", "Pass the file of unlabelled rows after the router.")
    final_path = get_cases_path(target.path, final=True)
    if options.final and not final_path.is_file():
        raise SetupError(f"{name} has no held-out rows.", "`routelings new` writes them to NAME.data/final.csv.")
    path = final_path if options.final else options.data or find_default_data(target)
    if path is None:
        raise SetupError(f"{name} has no labelled cases of its own.", Suggestion.CHOOSE_DATA)
    for output in filter(None, (options.export, options.predict)):
        for source in (path, get_cases_path(target.path), final_path):
            check_export_path(output, source=source)
    if options.regression_baseline:
        read_baseline(options.regression_baseline)
    if options.save_baseline and options.save_baseline.exists():
        read_baseline(options.save_baseline)  # only a baseline may be overwritten
    return path


def _select_cases(dataset: Dataset, *, labelled: bool, with_history: bool) -> list[ExperimentCase]:
    """`with_history`: each case gets the one turn in the columns `previous` and `previous_route`, if any."""
    columns = [label_key(column) for column in dataset.columns] if with_history else []
    indices = [columns.index(name) for name in map(label_key, ("previous", "previous_route")) if name in columns]
    cases = []
    for row_index, row in enumerate(dataset.rows):
        if row.text and bool(row.labels) == labelled:
            has_turn = len(indices) == 2 and row.cells[indices[0]]
            history = ((row.cells[indices[0]], row.cells[indices[1]], ""),) if has_turn else ()
            cases.append(
                ExperimentCase(text=row.text, labels=row.labels, line=row.line, row_index=row_index, history=history)
            )
    return cases


def _describe_label_mismatch(dataset: Dataset, metadata: RouterMetadata) -> Sequence[str]:
    if not metadata.routes or dataset.label_counts.keys() & set(metadata.routes):
        return []
    labels = format_items(list(dataset.label_counts))
    return [
        f"None of the data's labels ({labels}) is among the classifier's choices ({format_items(metadata.routes)})."
    ]
