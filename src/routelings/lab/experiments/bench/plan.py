"""Plan a bench: one task per variant and ticket, each run to its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from routelings.core.errors import SetupError
from routelings.datasets.cases import Dataset
from routelings.datasets.export import check_export_path
from routelings.datasets.labels import label_key
from routelings.lab.experiments.bench.judging import estimate_judging
from routelings.lab.experiments.bench.results import compute_answer_key
from routelings.lab.experiments.cases import ExperimentCase, exclude_examples, exclude_final_rows
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.estimate import select_default_concurrency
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
from routelings.lab.experiments.redactor import ExperimentRedactor
from routelings.lab.experiments.task import compute_digest
from routelings.lab.scaffold.layout import get_cases_path
from routelings.models.specs import is_local
from routelings.runner.jobs import StopAt

DEFAULT_SAMPLE_SIZE = 30
LOCAL_SAMPLE_SIZE = 8  # a local model takes seconds for each answer


@dataclass(frozen=True, kw_only=True)
class BenchOptions(ExperimentOptions):
    judge: str | None = None


type BenchPlan = ExperimentPlan[BenchOptions]


def build_bench_plan(context: ExperimentContext, options: BenchOptions) -> BenchPlan:
    target = options.target
    require_router_file(target, "bench")
    if options.export:
        for source in (options.data, find_default_data(target), get_cases_path(target.path, final=True)):
            check_export_path(options.export, source=source)
    dataset = options.read_dataset(options.data, need_labels=False) if options.data else None
    texts = [row.text for row in dataset.rows if row.text] if dataset else []
    router = inspect_router(context, target, stop_at=StopAt.ANSWER, texts=texts)
    metadata = router.metadata
    notes: list[str] = []
    if dataset:
        dataset = options.align_labels(dataset, metadata.routes, need_labels=False)
        notes += dataset.notes
        cases = exclude_examples(_select_cases(dataset), router.example_texts, notes)
    else:
        cases = _find_default_cases(options, metadata, notes)
    if not cases:
        raise SetupError(f"There are no tickets for {target.path.name}.", "Define QUERIES, or pass a data file.")
    cases = exclude_final_rows(cases, target, notes)
    # A saved run identifies a ticket by its redacted text, so tickets that differ only in a secret are duplicates.
    redactor = ExperimentRedactor()
    cases = list({redactor.redact_text(case.text): case for case in cases}.values())

    local_requests = [
        request for requests in metadata.requests.values() for request in requests if is_local(request.spec)
    ]
    plan = build_plan(
        context,
        options,
        router,
        variants=[
            RouterVariant(name=target.path.stem if name is None else name, handler=name) for name in metadata.requests
        ],
        cases=cases,
        dataset=dataset,
        labels=list({label for case in cases for label in case.labels}),
        compute_task_key=lambda variant, case: compute_answer_key(variant.name, redactor.redact_text(case.text)),
        journal_name=compute_digest("bench", metadata.fingerprint, [case.text for case in cases]),
        default_sample_size=LOCAL_SAMPLE_SIZE
        if any(request.is_free_text for request in local_requests)
        else DEFAULT_SAMPLE_SIZE,
        default_concurrency=1 if local_requests or not metadata.specs else select_default_concurrency(metadata.specs),
        notes=notes,
    )
    if options.judge:
        return replace(plan, extra_estimates=estimate_judging(context, options.judge, len(plan.job.tasks)))
    return plan


def _find_default_cases(options: BenchOptions, metadata: RouterMetadata, notes: list[str]) -> list[ExperimentCase]:
    target = options.target
    path = find_default_data(target)
    if metadata.tickets and (target.challenge or not path):
        if metadata.uses_demo_tickets and not target.challenge:
            notes.append("These are the support desk's demo tickets. To use your own, pass a data file.")
        return [
            ExperimentCase(text=ticket.text, labels=ticket.routes, facts=ticket.facts) for ticket in metadata.tickets
        ]
    if path:
        return _select_cases(options.read_dataset(path, need_labels=False, routes=metadata.routes))
    return [ExperimentCase(text=query) for query in metadata.info.queries]


def _select_cases(dataset: Dataset) -> list[ExperimentCase]:
    """Labels are optional, and so is a column `facts`, with a semicolon between two facts."""
    fact_indices = [index for index, column in enumerate(dataset.columns) if label_key(column) == "facts"]

    def parse_facts(cells: Sequence[str]) -> tuple[str, ...]:
        return tuple(fact.strip() for index in fact_indices for fact in cells[index].split(";") if fact.strip())

    return [
        ExperimentCase(text=row.text, labels=row.labels, line=row.line, row_index=index, facts=parse_facts(row.cells))
        for index, row in enumerate(dataset.rows)
        if row.text
    ]
