"""The Play screen's key bindings."""

from routelings.tui.shell.mode_screen import create_priority_binding
from textual.binding import BindingType

PLAY_BINDINGS: list[BindingType] = [
    create_priority_binding("ctrl+r", "send_ticket", "Send", "Send the ticket to be answered"),
    create_priority_binding(
        "ctrl+t", "focus_pane('tickets')", "Tickets", "Pick a demo ticket or one of the file's QUERIES", show=True
    ),
    create_priority_binding(
        "ctrl+o", "select_router", "Router", "Choose a challenge, its reference, both, or any router file", show=True
    ),
    create_priority_binding(
        "f7", "focus_pane('prompt')", "Prompt", "Edit the prompt, and see which tickets change route", show=True
    ),
    create_priority_binding(
        "ctrl+f", "save_misroute", "Misroute", "Save the ticket with its expected label, as a case for eval", show=True
    ),
    create_priority_binding("ctrl+l", "focus_next_pane", "Pane", "Next pane", show=True),
    create_priority_binding(
        "ctrl+g",
        "toggle_quiz_mode",
        "Preview mode",
        "Toggle quiz mode, which hides the preview until you predict the route",
    ),
    create_priority_binding("f5", "reroute_turns", "Re-route", "Route the earlier tickets again, even on a paid model"),
    create_priority_binding(
        "f6", "focus_pane('router')", "Options", "Focus the options: strategy, profiles, history and preview mode"
    ),
    create_priority_binding("f8", "focus_pane('explain')", "Explain", "Show how the matcher parsed the prompt"),
    create_priority_binding("escape", "stop_or_focus_ticket", "Stop or back", "Stop the run, or focus the ticket"),
]
