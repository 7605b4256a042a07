"""Create a router file, a tuning set and a final test set from labelled cases."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.redaction import create_redactor, redact
from routelings.core.suggestions import Suggestion, SuggestionNote
from routelings.core.text import format_count
from routelings.datasets.cases import Dataset
from routelings.datasets.cells import quote_cell
from routelings.datasets.errors import LabelCountError
from routelings.datasets.masking import mask_personal_data
from routelings.datasets.notes import format_items
from routelings.datasets.splits import flatten_groups, split_cases
from routelings.lab.scaffold.examples import MAX_EXAMPLE_LENGTH, format_example
from routelings.lab.scaffold.job import ExampleSelection, JobRunner, SelectExamplesJob, TrainingRequest, TrainJob
from routelings.lab.scaffold.layout import TrainingFiles, write_router
from routelings.lab.scaffold.merge import IMPORT_RECORD_FORMAT, build_import_record
from routelings.lab.scaffold.source import generate_router_source, generate_trained_router_source, select_default_route
from routelings.lab.scaffold.stored_rows import redact_cases
from routelings.lab.training.report import TrainingReport
from routelings.models.settings import Settings
from routelings.models.specs import is_local

MAX_ROUTES = 1000
MAX_EXAMPLES = 100
STANDALONE_EXAMPLE_COUNT = 5
STANDALONE_MODEL = "openai:gpt-6-luna"
_MAX_TOKENIZED_TEXTS = 2000
_MAX_UNIQUE_LABEL_ROWS = 200  # with more rows than this and no repeated label, the column contains identifiers


@dataclass(frozen=True, kw_only=True)
class ScaffoldOptions:
    router: Path
    dataset: Dataset
    root: Path
    settings: Settings
    examples: int | None = None  # for each route; None trains a classifier, unless `standalone` is set
    seed: int = 0
    standalone: bool = False
    training: TrainingRequest = field(default_factory=TrainingRequest)


@dataclass(frozen=True, kw_only=True)
class ScaffoldResult:
    router: Path
    examples: Mapping[str, Sequence[str]]
    default_route: str
    tuning_count: int
    final_count: int
    notes: Sequence[str]
    training: TrainingReport | None = None  # None for a router with examples


def create_router(options: ScaffoldOptions, run_job: JobRunner) -> ScaffoldResult:
    _validate_options(options)
    if options.examples is not None:
        return _create_example_router(options, options.examples, run_job)
    if options.standalone:
        return _create_example_router(options, STANDALONE_EXAMPLE_COUNT, run_job)
    return _create_trained_router(options, run_job)


def _create_trained_router(options: ScaffoldOptions, run_job: JobRunner) -> ScaffoldResult:
    all_cases = redact_cases(options.dataset.cases)
    split = split_cases(all_cases, example_count=0, seed=options.seed)
    cases = flatten_groups(split.tuning)
    final_cases = flatten_groups(split.final)
    trained = run_job(TrainJob(root=options.root, settings=options.settings, cases=cases, request=options.training))
    labels = list(split.candidates)
    source = generate_trained_router_source(options.router, labels, threshold=trained.report.threshold)
    import_record = IMPORT_RECORD_FORMAT.serialize(build_import_record(all_cases))
    write_router(options.router, source, cases, final_cases, TrainingFiles(trained.artifact, import_record))

    notes = []
    pairs = zip(options.dataset.cases, all_cases, strict=True)
    if secret_count := sum(original.text != redacted.text for original, redacted in pairs):
        notes.append(f"Redacted keys or passwords in {format_count(secret_count, 'row')}.")
    final_labels = {label for case in final_cases for label in case.labels}
    if unscored_labels := [quote_cell(label) for label in labels if label not in final_labels]:
        notes.append(f"Too few rows to hold any out for the final measurement: {format_items(unscored_labels)}.")
    return ScaffoldResult(
        router=options.router,
        examples=dict.fromkeys(labels, ()),
        default_route=select_default_route(labels),
        tuning_count=len(cases),
        final_count=len(final_cases),
        notes=notes,
        training=trained.report,
    )


def _create_example_router(options: ScaffoldOptions, example_count: int, run_job: JobRunner) -> ScaffoldResult:
    split = split_cases(options.dataset.cases, example_count=example_count, seed=options.seed)
    job = SelectExamplesJob(
        root=options.root,
        settings=options.settings,
        candidates={label: [group[0].text for group in groups] for label, groups in split.candidates.items()},
        example_count=example_count,
        longest_texts=heapq.nlargest(_MAX_TOKENIZED_TEXTS, (case.text for case in options.dataset.cases), key=len),
    )
    selection = run_job(job)
    groups_by_label = {
        label: [split.candidates[label][index] for index in indices] for label, indices in selection.indices.items()
    }
    example_groups = [group for groups in groups_by_label.values() for group in groups]
    examples = {label: [format_example(group[0].text) for group in groups] for label, groups in groups_by_label.items()}
    cases = split.get_tuning_cases(excluded_groups=example_groups)
    final_cases = flatten_groups(split.final)

    model = STANDALONE_MODEL if is_local(options.settings.model) else redact(options.settings.model)
    source = generate_router_source(
        options.router.stem, examples, standalone_model=model if options.standalone else None
    )
    write_router(options.router, source, cases, final_cases)

    notes = _build_truncation_notes([group[0].text for group in example_groups], selection)
    redact_text = create_redactor()
    if secret_count := sum(redact_text(case.text) != case.text for case in cases + final_cases):
        notes.append(
            f"Redacted keys or passwords in {format_count(secret_count, 'row')}. Such rows are never examples."
        )
    if duplicate_count := sum(len(group) - 1 for group in example_groups):
        notes.append(f"Excluded from scoring: {format_count(duplicate_count, 'duplicate')} of the examples.")
    if rare_labels := [quote_cell(label) for label, texts in examples.items() if len(texts) < example_count]:
        notes.append(f"Too few rows for {format_count(example_count, 'example')}: {format_items(rare_labels)}.")
    scored_labels = {label for case in cases for label in case.labels}
    if unscored_labels := [quote_cell(label) for label in examples if label not in scored_labels]:
        notes.append(
            SuggestionNote(
                f"No row is left to score for {format_items(unscored_labels)}.", Suggestion.USE_FEWER_EXAMPLES
            )
        )
    return ScaffoldResult(
        router=options.router,
        examples=examples,
        default_route=select_default_route(list(examples)),
        tuning_count=len(cases),
        final_count=len(final_cases),
        notes=notes,
    )


def _validate_options(options: ScaffoldOptions) -> None:
    if options.examples is not None and not 0 <= options.examples <= MAX_EXAMPLES:
        raise SetupError(f"--examples is {options.examples}.", f"Give a number from 0 to {MAX_EXAMPLES}.")
    if (options.examples is not None or options.standalone) and options.training != TrainingRequest():
        raise SetupError("--encoder and --precision apply only to training.", "Omit --examples and --standalone.")
    validate_label_count(options.dataset, min_label_count=2)


def validate_label_count(dataset: Dataset, *, min_label_count: int) -> None:
    """Raise `LabelCountError` unless the label column holds categories."""
    labels = list(dataset.label_counts)
    row_count = len(dataset.cases)
    if not min_label_count <= len(labels) <= MAX_ROUTES or len(labels) == row_count > _MAX_UNIQUE_LABEL_ROWS:
        raise LabelCountError(dataset.path, labels, row_count, MAX_ROUTES)


def _build_truncation_notes(example_texts: Sequence[str], selection: ExampleSelection) -> list[str]:
    notes = []
    if selection.long_text_count:
        qualifier = "At least " if selection.long_text_count == _MAX_TOKENIZED_TEXTS else ""
        notes.append(
            f"{qualifier}{format_count(selection.long_text_count, 'text')} longer than {selection.max_tokens} tokens: "
            "the matcher splits a long query into passages, and skips the middle of a very long one."
        )
    if long_text_count := sum(len(mask_personal_data(text)) > MAX_EXAMPLE_LENGTH for text in example_texts):
        notes.append(f"Truncated {format_count(long_text_count, 'example')} to {MAX_EXAMPLE_LENGTH} characters.")
    return notes
