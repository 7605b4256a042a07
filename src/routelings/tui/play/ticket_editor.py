"""The text area for the ticket."""

from typing import ClassVar

from routelings.tui.shell.editor import SafeTextArea
from textual.binding import Binding, BindingType


class TicketEditor(SafeTextArea):
    MAX_WRAPPED_LINE_LENGTH = 60_000  # a pasted email is often one line; few rows are visible, so wrapping it is cheap
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "ctrl+n", "insert_newline", "New line", show=False, tooltip="Start a new line in the ticket; Enter sends it"
        ),
        Binding("shift+enter,alt+enter,ctrl+j", "insert_newline", show=False),
        Binding("enter", "screen.send_ticket", show=False),
        Binding("ctrl+a", "select_all", "Select all", show=False),
    ]
    DEFAULT_CSS = """
    TicketEditor, TicketEditor:focus {
        height: auto; min-height: 4; max-height: 10; padding: 0 1; background: $background;
        & .text-area--selection { background: $primary 18%; }
        & .text-area--placeholder { color: $text-muted; }
    }
    """

    def __init__(self) -> None:
        placeholder = "Type or paste a ticket, or press ↓ to pick one."
        super().__init__(placeholder=placeholder, highlight_cursor_line=False, id="ticket", classes="pane")
        self.cursor_blink = False
        self.border_title = "Ticket"
        self.border_subtitle = "[@click=screen.send_ticket]enter sends[/] · ^n new line"

    @property
    def ticket(self) -> str:
        return self.text.strip()

    def replace_text(self, text: str) -> None:
        """Replace the text as one undoable edit."""
        if text != self.text:
            self.history.checkpoint()
            self.replace(text, (0, 0), self.document.end)
            self.history.checkpoint()
            self.move_cursor(self.document.end)

    async def action_cursor_down(self, select: bool = False) -> None:  # type: ignore[override]
        if self.cursor_at_end_of_text and not select:
            await self.run_action("screen.focus_pane('tickets')")
        else:
            super().action_cursor_down(select)

    def action_insert_newline(self) -> None:
        self.replace("\n", *self.selection, maintain_selection_offset=False)
