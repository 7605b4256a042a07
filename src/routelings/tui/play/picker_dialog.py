"""A dialog for selecting from a filterable list."""

from collections.abc import Collection, Mapping
from typing import ClassVar

from rich.text import Text
from routelings.core.text import truncate_to_line
from routelings.tui.shell.dialogs import Dialog
from routelings.tui.shell.line_input import LineInput
from routelings.tui.shell.rich_view import RichView
from routelings.views.formatting import render_plain
from routelings.views.play import format_ticket_summary
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList
from textual.widgets.option_list import Option


class PickerDialog(Dialog[list[str]]):
    """Dismissed with the selected names. With `multiple`, Tab toggles the highlighted name."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move_cursor('cursor_up')"),
        Binding("down", "move_cursor('cursor_down')"),
        Binding("pageup", "move_cursor('page_up')"),
        Binding("pagedown", "move_cursor('page_down')"),
        Binding("tab", "apply_highlighted"),
    ]
    DEFAULT_CSS = """
    PickerDialog {
        align: center top;
        #dialog { padding: 0 1; margin-top: 2; }
        RichView { padding: 0 1 1 1; }
        LineInput, LineInput:focus { background: $panel; padding: 0 1 !important; }
        OptionList {
            height: auto; max-height: 62vh; border: none; padding: 0; background: $surface;
            & > .option-list--option { padding: 0 1; }
            & > .option-list--option-highlighted { background: $primary 25%; color: $foreground; text-style: bold; }
            &:nocolor > .option-list--option-highlighted { text-style: reverse; }
        }
    }
    """

    def __init__(
        self,
        title: str,
        choices: Mapping[str, str],
        *,
        description: str = "",
        initial_name: str | None = None,
        multiple: bool = False,
        selected_names: Collection[str] = (),
        custom_value_hint: str = "",
    ) -> None:
        """`choices` maps names to annotations. A `custom_value_hint` allows other names, and annotates them."""
        super().__init__(title)
        self._choices = choices
        self._description = description
        self._initial_name = initial_name
        self._multiple = multiple
        self._selected_names = list(selected_names)
        self._custom_value_hint = custom_value_hint
        self._visible_names: list[str] = []
        self._option_list = OptionList()
        self._option_list.can_focus = False

    def compose_body(self) -> ComposeResult:
        if self._description:
            yield RichView(render_plain(format_ticket_summary(self._description, 140), "italic"))
        placeholder = "Type to filter"
        if self._custom_value_hint:
            placeholder += f", or to enter {self._custom_value_hint}"
        yield LineInput(placeholder=placeholder)
        yield self._option_list

    def on_mount(self) -> None:
        tab_hint = "tab multi-selects · " if self._multiple else ""
        key_hints = f"↑↓ move · {tab_hint}enter confirms · [@click=screen.close]esc cancels[/]"
        self.query_one("#dialog").border_subtitle = key_hints
        self._update_options("")

    @on(Input.Changed)
    def _handle_filter_change(self, event: Input.Changed) -> None:
        self._update_options(event.value.strip())

    def _update_options(self, filter_text: str) -> None:
        folded_text = filter_text.casefold()
        names = [name for name, annotation in self._choices.items() if folded_text in f"{name} {annotation}".casefold()]
        if filter_text:
            names.sort(key=lambda name: (name.casefold() != folded_text, not name.casefold().startswith(folded_text)))
        is_custom_value = (
            filter_text and self._custom_value_hint and folded_text not in map(str.casefold, self._choices)
        )
        self._visible_names = [*names, filter_text] if is_custom_value else names
        self._option_list.set_options(Option(self._render_option(name)) for name in self._visible_names)
        self._option_list.highlighted = (
            names.index(self._initial_name) if self._initial_name in names and not filter_text else 0
        )

    def _render_option(self, name: str) -> Text:
        width = min(max(map(len, self._choices), default=0), 30)
        checkmark = ""
        if self._multiple:
            checkmark = "✓ " if name in self._selected_names else "  "
        annotation = render_plain(self._choices.get(name, self._custom_value_hint), "dim")
        return Text.assemble(checkmark, render_plain(truncate_to_line(name, 60).ljust(width + 1)), " ", annotation)

    async def action_move_cursor(self, action: str) -> None:
        await self._option_list.run_action(action)

    def action_apply_highlighted(self) -> None:
        """Toggle the selection of the highlighted name."""
        if self._multiple and (index := self._option_list.highlighted) is not None:
            name = self._visible_names[index]
            if name in self._selected_names:
                self._selected_names.remove(name)
            else:
                self._selected_names.append(name)
            self._option_list.replace_option_prompt_at_index(index, self._render_option(name))

    @on(Input.Submitted)
    def _confirm_selection(self) -> None:
        if self._selected_names or self._option_list.highlighted is not None:
            self.dismiss(self._selected_names or [self._visible_names[self._option_list.highlighted or 0]])

    @on(OptionList.OptionSelected)
    def _confirm_clicked_option(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(list(dict.fromkeys([*self._selected_names, self._visible_names[event.option_index]])))
