"""The progress and the result of `routelings new`."""

import shlex
from collections.abc import Iterable

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar
from routelings.core.text import format_count, truncate_to_line
from routelings.datasets.cases import Dataset
from routelings.lab.scaffold.create import ScaffoldResult
from routelings.lab.scaffold.job import SelectionProgress
from routelings.lab.scaffold.layout import get_cases_path, get_classifier_path
from routelings.views.formatting import render_hanging_indent, render_inline_code, render_plain
from routelings.views.listings import render_fields, render_route_counts
from routelings.views.training import render_created_file, render_training_summary


def render_example_progress(progress: SelectionProgress) -> RenderableType:
    return render_hanging_indent(
        render_plain("Choosing examples"),
        ProgressBar(total=progress.total_count, completed=progress.done_count, width=24),
    )


def render_dataset_summary(dataset: Dataset, notes: Iterable[str]) -> RenderableType:
    """Render the detected columns and the label counts of `dataset`."""
    first = dataset.cases[0]
    text = " and ".join(dataset.columns[index] for index in dataset.text_columns)
    label = dataset.columns[dataset.label_column or 0]
    summary = render_fields(
        ("file", render_plain(str(dataset.path))),
        (
            "text",
            render_plain(truncate_to_line(text), "bold")
            + render_plain(f"  {truncate_to_line(first.text, 100)}", "italic not bold"),
        ),
        (
            "label",
            render_plain(truncate_to_line(label), "bold")
            + render_plain(f"  {truncate_to_line(first.labels[0])}", "italic not bold"),
        ),
    )
    return Group(
        summary,
        *(render_plain(note, "yellow") for note in notes),
        "",
        render_route_counts(dataset.label_counts, "rows"),
    )


def render_created_files(created: ScaffoldResult) -> RenderableType:
    example_count = sum(map(len, created.examples.values()))
    content = "no ticket text" if created.training else format_count(example_count, "example")
    purpose = "training" if created.training else "tuning"
    contents = {
        created.router: f"{format_count(len(created.examples), 'route')}, {content}, "
        f"default route {created.default_route}",
        get_classifier_path(created.router): "the trained classifier; commit it" if created.training else "",
        get_cases_path(created.router): created.tuning_count
        and f"{format_count(created.tuning_count, 'row')} for {purpose}, ignored by git",
        get_cases_path(created.router, final=True): created.final_count
        and f"{format_count(created.final_count, 'row')} for eval --final",
    }
    files = [render_created_file(str(path), description) for path, description in contents.items() if description]
    if created.training:
        return Group(*files, "", render_training_summary(created.training), "")
    masking_note = "\nThe examples' e-mail addresses and long numbers are masked; names are not.\n"
    return Group(*files, render_plain(masking_note if example_count else "", "dim"))


def render_scaffold_result(created: ScaffoldResult) -> RenderableType:
    target = shlex.quote(str(created.router))
    edited_fields = "policies" if created.training else "descriptions and policies"
    eval_step = f"`routelings eval {target}`, or " if created.tuning_count else ""
    return Group(
        render_created_files(created),
        render_inline_code(f"Next: write the {edited_fields}, then {eval_step}`routelings play {target}`."),
    )
