"""A dialog for selecting a data file, with path completion and directory browsing."""

# os.path, because Path drops a trailing slash, and raises on an overlong name.
# ruff: noqa: PTH110, PTH112, PTH113, PTH118, PTH119

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rich.filesize import decimal
from rich.text import Text
from routelings.core.files import expand_user_path
from routelings.core.text import truncate_to_line
from routelings.tui.play.picker_dialog import PickerDialog
from routelings.views.formatting import render_plain
from textual.await_complete import AwaitComplete
from textual.widgets import Input

_DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MAX_ENTRIES = 200
_DIRECTORY_ANNOTATION = "directory"


def parse_typed_path(text: str) -> Path:
    """Undo the quotes or escaped spaces that a terminal adds to a dragged file's path."""
    return expand_user_path(text if os.path.exists(expand_user_path(text)) else text.strip("'\"").replace("\\ ", " "))


def _get_annotation_by_completion(partial_path: str) -> dict[str, str]:
    """Return the directories and data files that complete `partial_path`, each with its annotation."""
    name_prefix = os.path.basename(partial_path)
    directory = partial_path.removesuffix(name_prefix)
    completions: dict[str, str] = {}
    with suppress(OSError, ValueError), os.scandir(expand_user_path(directory)) as listing:
        matching = [entry for entry in listing if entry.name.casefold().startswith(name_prefix.casefold())]
        for entry in sorted(matching, key=lambda entry: entry.name.casefold()):
            if len(completions) < _MAX_ENTRIES and (name_prefix or not entry.name.startswith((".", "__"))):
                with suppress(OSError):
                    if entry.is_dir():
                        completions[f"{directory}{entry.name}/"] = _DIRECTORY_ANNOTATION
                    elif entry.name.lower().endswith(_DATA_SUFFIXES):
                        completions[directory + entry.name] = decimal(entry.stat().st_size)
    files_first = dict(sorted(completions.items(), key=lambda item: item[1] == _DIRECTORY_ANNOTATION))
    return files_first if name_prefix else files_first | {f"{directory}../": "parent directory"}


class FilePickerDialog(PickerDialog):
    """Dismissed with a path, or with a key of `presets`, which are listed while the input is empty."""

    def __init__(self, title: str, presets: Mapping[str, str]) -> None:
        super().__init__(title, presets, custom_value_hint="a path")
        self._presets = presets

    def on_mount(self) -> None:
        self.call_next(self._show_key_hints)

    def _show_key_hints(self) -> None:
        self.query_one(Input).placeholder = "Type or paste a path, or pick below"
        key_hints = "↑↓ move · tab completes · enter opens · [@click=screen.close]esc cancels[/]"
        self.query_one("#dialog").border_subtitle = key_hints

    def _update_options(self, filter_text: str) -> None:
        self._choices = (
            _get_annotation_by_completion(filter_text)
            if filter_text
            else {**self._presets, **_get_annotation_by_completion("")}
        )
        self._custom_value_hint = (
            "" if self._choices and not os.path.isfile(parse_typed_path(filter_text)) else "the path as typed"
        )
        super()._update_options(filter_text)

    def _render_option(self, name: str) -> Text:
        is_directory = name.endswith("/")
        display_name = name
        if name not in self._presets:
            display_name = os.path.basename(name.rstrip("/")) + ("/" if is_directory else "")
        annotation = render_plain(self._choices.get(name, self._custom_value_hint), "dim")
        return Text.assemble(
            render_plain(truncate_to_line(display_name, 44).ljust(28), "blue" if is_directory else ""), "  ", annotation
        )

    def _set_input_path(self, path: str) -> None:
        path_input = self.query_one(Input)
        path_input.value = path.removeprefix("./")
        path_input.cursor_position = len(path_input.value)

    def action_apply_highlighted(self) -> None:
        """Complete the input to the highlighted path."""
        if (index := self._option_list.highlighted) is not None and self._visible_names[index] not in self._presets:
            self._set_input_path(self._visible_names[index])

    def dismiss(self, result: list[str] | None = None) -> AwaitComplete:
        if not result or result[0] in self._presets or not os.path.isdir(directory := parse_typed_path(result[0])):
            return super().dismiss(result)
        self._set_input_path(os.path.join(os.path.normpath(directory), ""))
        return AwaitComplete()
