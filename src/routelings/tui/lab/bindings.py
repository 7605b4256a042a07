"""The Lab's key bindings. Each runs a command on the active page, if that command is enabled."""

from routelings.tui.shell.help import format_key_name
from textual.binding import Binding


def _bind_command(key: str, name: str, title: str, tooltip: str, *, show: bool = False) -> Binding:
    is_printable = len(key) == 1 or key == "slash"  # the filter input must receive these keys
    return Binding(key, f"run_command('{name}')", title, tooltip=tooltip, show=show, priority=not is_printable)


COMMAND_BINDINGS = [
    _bind_command("ctrl+r", "run", "Run", "Start a run, or resume a stopped one", show=True),
    _bind_command("escape", "stop", "Stop", "Stop the run; partial results are saved", show=True),
    _bind_command("ctrl+o", "router", "Router", "Choose the router: a challenge or a file", show=True),
    _bind_command("d", "data", "Data", "Choose the data file", show=True),
    _bind_command("ctrl+l", "pane", "Pane", "Next pane: the report or a list", show=True),
    _bind_command("ctrl+s", "export", "Export", "Write the results to .csv, .tsv, .json or .jsonl", show=True),
    _bind_command("slash", "filter", "Filter", "Filter the list by keywords"),
    _bind_command("c", "columns", "Columns", "Choose the text and label columns"),
    _bind_command("s", "sample", "Sample", "Set the sample size"),
    _bind_command("a", "restart", "Restart", "Start from the first ticket instead of resuming"),
    _bind_command("j", "judge", "Judge", "Score the answers with a judge model"),
    _bind_command("o", "saved", "Saved runs", "Open an earlier bench run"),
    _bind_command("x", "examples", "Examples", "Set the number of examples per route"),
    _bind_command("t", "standalone", "Standalone", "Toggle writing a file that needs only pydantic-ai"),
    _bind_command("e", "eval", "Eval", "Score the new router on its held-out rows"),
    _bind_command("p", "play", "Play", "Open this router in the playground"),
    _bind_command("f6", "edit", "Edit", "Open this router in your external editor"),
    _bind_command("r", "route", "Route", "Filter the decisions by route"),
    _bind_command("w", "since", "Since", "Filter the decisions by age"),
    _bind_command("u", "confidence", "Confidence", "Show only low-confidence decisions, or only fallbacks"),
]


def format_tooltip(name: str) -> str:
    binding = next(binding for binding in COMMAND_BINDINGS if binding.action == f"run_command('{name}')")
    return f"{binding.tooltip} ({format_key_name(binding.key)})"
