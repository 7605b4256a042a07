"""Retrain a router's classifier. Both front ends call `retrain_router`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.files import write_atomically
from routelings.datasets.cases import Case, Dataset
from routelings.datasets.cells import quote_cell
from routelings.datasets.labels import label_key
from routelings.datasets.notes import format_items
from routelings.lab.scaffold.create import validate_label_count
from routelings.lab.scaffold.job import (
    ClassifierInfo,
    JobRunner,
    ReadClassifierJob,
    RouterExports,
    TrainingRequest,
    TrainJob,
)
from routelings.lab.scaffold.layout import get_cases_path, lock_router
from routelings.lab.scaffold.merge import MergeResult, merge_cases
from routelings.lab.scaffold.router_info import read_router_info
from routelings.lab.scaffold.source import round_threshold
from routelings.lab.scaffold.source_update import append_routes, replace_threshold
from routelings.lab.scaffold.stored_rows import read_stored_rows, redact_cases, replace_stored_rows
from routelings.lab.training.report import TrainingReport
from routelings.models.settings import Settings


class NoClassifierError(SetupError):
    """The router file does not define CLASSIFIER."""

    def __init__(self, router: Path) -> None:
        super().__init__(
            f"{router.name} has no trained classifier: it defines no CLASSIFIER path.",
            "`routelings new NAME --from DATA`, without --examples and --standalone, writes a router that has one.",
        )


@dataclass(frozen=True, kw_only=True)
class RetrainOptions:
    router: Path
    root: Path
    dataset: Dataset | None = None  # merged into the stored rows
    include_final: bool = False
    encoder: str | None = None  # None: as in the previous training
    precision: float | None = None  # None: as in the previous training


@dataclass(frozen=True, kw_only=True)
class RetrainResult:
    router: Path
    classifier_path: Path
    report: TrainingReport
    cases: Sequence[Case]  # the training rows, redacted; `report.suspects` index them
    routes: Sequence[str]  # the classifier's labels
    added_routes: Sequence[str]
    threshold: float | None  # the file's THRESHOLD after training
    includes_final: bool
    merge: MergeResult | None
    notes: Sequence[str]


def retrain_router(
    options: RetrainOptions, run_job: JobRunner, *, before_replace: Callable[[Path], None] = lambda path: None
) -> RetrainResult:
    """Nothing is replaced unless training succeeds. `before_replace` receives each data file before its rewrite."""
    router = options.router
    info = read_router_info(router, options.root, run_job)
    if info.classifier_path is None:
        raise NoClassifierError(router)
    previous = run_job(ReadClassifierJob(root=options.root, settings=Settings(), classifier=info.classifier_path))
    notes: list[str] = []
    stored = read_stored_rows(router, info.routes, notes)
    merge = None
    if options.dataset:
        validate_label_count(options.dataset, min_label_count=1)
        merge = merge_cases(stored, _respell_labels(redact_cases(options.dataset.cases), info.routes))
    rows = merge.rows if merge else stored
    if not rows.tuning:
        raise SetupError(
            f"There are no rows to train on in {get_cases_path(router)}.",
            f"Name a labelled file: `routelings train {router.name} DATA`.",
        )

    request = _build_request(options, info, previous)
    cases = _exclude_labels([*rows.tuning, *(rows.final if options.include_final else ())], request.deleted_routes)
    trained = run_job(TrainJob(root=options.root, settings=Settings(), cases=cases, request=request))
    new_routes = [label for label in trained.labels if info.routes and label not in info.routes]
    with lock_router(router):
        if merge:
            if read_stored_rows(router, info.routes, notes) != stored:
                raise SetupError(f"{get_cases_path(router)} changed during training.", "Nothing was replaced. Retry.")
            replace_stored_rows(router, stored, rows, before_replace)
        original_source = router.read_bytes()
        source, added_routes = _add_routes(original_source, new_routes, notes)
        is_edited = previous is None or info.threshold != round_threshold(previous.threshold)
        source, threshold = _update_threshold(
            source, info.threshold, trained.report, notes, keep=is_edited and options.precision is None
        )
        if source != original_source:
            write_atomically(router, source)
        write_atomically(info.classifier_path, trained.artifact)

    stored_labels = {label for case in rows.tuning for label in case.labels}
    if deleted_routes := [label for label in request.deleted_routes if label in stored_labels]:
        notes.append(f"Not trained on {_format_labels(deleted_routes)}: deleted from ROUTES, but still in the data.")
    if untrained_routes := [route for route in info.routes if route not in trained.labels]:
        notes.append(f"No rows for {_format_labels(untrained_routes)} in ROUTES: the classifier cannot choose them.")
    return RetrainResult(
        router=router,
        classifier_path=info.classifier_path,
        report=trained.report,
        cases=cases,
        routes=trained.labels,
        added_routes=added_routes,
        threshold=threshold,
        includes_final=options.include_final,
        merge=merge,
        notes=notes,
    )


def _build_request(options: RetrainOptions, info: RouterExports, previous: ClassifierInfo | None) -> TrainingRequest:
    earlier = previous.request if previous else TrainingRequest()
    known_labels = (*previous.labels, *earlier.deleted_routes) if previous and info.routes else ()
    return TrainingRequest(
        encoder=options.encoder or earlier.encoder,
        precision=options.precision or earlier.precision,
        deleted_routes=tuple(label for label in known_labels if label not in info.routes),
    )


def _respell_labels(cases: Iterable[Case], routes: Sequence[str]) -> list[Case]:
    spellings = {label_key(route): route for route in routes}

    def respell_label(label: str) -> str:
        return label if label in routes else spellings.get(label_key(label), label)

    return [replace(case, labels=tuple(map(respell_label, case.labels))) for case in cases]


def _exclude_labels(cases: Iterable[Case], excluded_labels: Collection[str]) -> list[Case]:
    """Remove `excluded_labels` from each case, and omit the cases that have no other label."""
    return [
        replace(case, labels=labels)
        for case in cases
        if (labels := tuple(label for label in case.labels if label not in excluded_labels))
    ]


def _format_labels(labels: Iterable[str]) -> str:
    return format_items(list(map(quote_cell, labels)))


def _add_routes(source: bytes, labels: Sequence[str], notes: list[str]) -> tuple[bytes, Sequence[str]]:
    """Return the new source and the routes that were added."""
    if not labels:
        return source, ()
    if updated_source := append_routes(source, labels):
        return updated_source, labels
    notes.append(f"Add {_format_labels(labels)} to ROUTES: it is not a dict of `Route(...)` that `train` can extend.")
    return source, ()


def _update_threshold(
    source: bytes, current: float | None, report: TrainingReport, notes: list[str], *, keep: bool
) -> tuple[bytes, float | None]:
    """Return the new source and its THRESHOLD."""
    recommended = round_threshold(report.threshold)
    if not keep and (updated_source := replace_threshold(source, recommended)):
        return updated_source, recommended
    if current is not None and current != recommended:
        notes.append(f"Kept your THRESHOLD of {current}. The recommended value is {recommended}.")
    return source, current
