"""Select a data file's sheet and columns. Await these in a Textual worker; None means that the user cancelled."""

from dataclasses import dataclass, replace
from pathlib import Path

from routelings.core.text import format_count, truncate_to_line
from routelings.datasets.cases import Dataset, read_cases
from routelings.datasets.columns import ColumnSelection, describe_values
from routelings.datasets.errors import AmbiguousColumnError, AmbiguousSheetError
from routelings.datasets.formats import list_sheets
from routelings.datasets.table import read_table
from routelings.tui.play.picker_dialog import PickerDialog
from routelings.tui.shell.base_app import BaseApp


@dataclass(frozen=True, kw_only=True)
class DataSource:
    """A data file. Columns that are not named are recognised by their headers."""

    path: Path
    text: tuple[str, ...] = ()
    label: str | None = None
    sheet: str | None = None

    @property
    def display_name(self) -> str:
        return truncate_to_line(self.path.name, 18)

    def read_dataset(self, *, need_labels: bool = True) -> Dataset:
        return read_cases(self.path, text=self.text, label=self.label, sheet=self.sheet, need_labels=need_labels)


def format_dataset_size(dataset: Dataset) -> str:
    return f"{format_count(len(dataset.rows), 'row')}, {format_count(len(dataset.label_counts), 'label')}"


async def load_source(
    app: BaseApp, source: DataSource, *, need_labels: bool = True, always_ask: bool = False
) -> tuple[DataSource, Dataset] | None:
    """Prompt for the sheet and the columns if they are ambiguous, or if `always_ask` is set. Raises `SetupError`."""
    if not always_ask:
        try:
            return source, await app.run_task(lambda *_: source.read_dataset(need_labels=need_labels))
        except AmbiguousSheetError:
            with_sheet = await _select_sheet(app, source)
            return await load_source(app, with_sheet, need_labels=need_labels) if with_sheet else None
        except AmbiguousColumnError:
            with_sheet = source
    else:
        with_sheet = await _select_sheet(app, source)
    if not (with_sheet and (with_columns := await _select_columns(app, with_sheet, need_labels))):
        return None
    return with_columns, await app.run_task(lambda *_: with_columns.read_dataset(need_labels=need_labels))


async def _select_sheet(app: BaseApp, source: DataSource) -> DataSource | None:
    row_counts = await app.run_task(lambda *_: list_sheets(source.path))
    if len(row_counts) < 2:
        return source
    choices = {name: format_count(row_count, "row") for name, row_count in row_counts.items()}
    dialog = PickerDialog("Which sheet holds the cases?", choices, initial_name=source.sheet)
    if not (names := await app.push_screen_wait(dialog)):
        return None
    return source if names[0] == source.sheet else DataSource(path=source.path, sheet=names[0])


async def _select_columns(app: BaseApp, source: DataSource, need_labels: bool) -> DataSource | None:
    selection = ColumnSelection(text=source.text, label=source.label)
    table = await app.run_task(lambda *_: read_table(source.path, selection, source.sheet))
    columns = {
        name: truncate_to_line(describe_values(table.rows, index), 48)
        for index, name in enumerate(table.columns)
        if name
    }
    description = f"The first row of {source.path.name} must name its columns."
    text_dialog = PickerDialog("Which column holds the text?", columns, description=description, multiple=True)
    if not (text := await app.push_screen_wait(text_dialog)):
        return None
    other_columns = {name: values for name, values in columns.items() if name not in text}
    if not other_columns:
        return replace(source, text=tuple(text), label=None)
    no_label = {} if need_labels else {"(none)": "labels are optional here"}
    label_dialog = PickerDialog("Which column holds the label?", other_columns | no_label)
    if not (label := await app.push_screen_wait(label_dialog)):
        return None
    return replace(source, text=tuple(text), label=None if label[0] in no_label else label[0])
