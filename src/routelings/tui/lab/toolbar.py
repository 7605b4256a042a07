"""A row of compact buttons, one for each Lab command."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from routelings.core.text import escape_control_characters
from routelings.tui.lab.bindings import format_tooltip
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widgets import Button


class CommandToolbar(HorizontalGroup):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,up", "app.focus_previous"),
        Binding("right,down", "app.focus_next"),
    ]
    DEFAULT_CSS = """
    CommandToolbar {
        width: auto; max-width: 100%; height: 1; padding-left: 1; overflow: auto hidden; scrollbar-size: 0 0;
        Button.-style-default {
            min-width: 0; height: 1; margin-right: 1; text-style: none; background: $panel; color: $foreground;
            &.-run { background: $primary 30%; text-style: bold; }
            &:hover { background: $primary 45%; }
            &:focus { background: $background; color: $primary; text-style: bold reverse; }
        }
    }
    """

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self.buttons = {
            name: Button(
                "",
                compact=True,
                action=f"screen.run_command('{name}')",
                tooltip=format_tooltip(name),
                classes=f"-{name}",
            )
            for name in names
        }

    def compose(self) -> ComposeResult:
        yield from self.buttons.values()

    def update_labels(self, labels: Mapping[str, str]) -> None:
        """Buttons that have no label in `labels` are hidden."""
        for name, button in self.buttons.items():
            label = escape_control_characters(labels.get(name, ""))
            button.display = bool(label)
            if label and str(button.label) != label:
                button.label = Content(label)
                button.refresh(layout=True)
