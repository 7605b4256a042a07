"""Text sanitization and formatting helpers shared by all views."""

import zlib
from pathlib import Path

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from routelings.core.redaction import redact
from routelings.core.text import escape_control_characters
from routelings.models.local.catalog import CHAT_MODELS
from routelings.models.settings import Settings
from routelings.runner.events import ErrorReport

# ANSI palette colors suit both light and dark themes. Red is reserved for failures.
_LABEL_COLORS = ("cyan", "magenta", "green", "yellow", "blue")


def render_plain(text: str, style: str = "") -> Text:
    """Render untrusted `text` literally, without interpreting markup or terminal escapes."""
    return Text(escape_control_characters(text), style=style)


def render_inline_code(text: str, style: str = "") -> Text:
    """Render `text` with its backtick-delimited spans highlighted."""
    parts = escape_control_characters(text).split("`")
    if len(parts) % 2 == 0:
        return render_plain(text, style)
    return Text.assemble(*((part, "cyan" if index % 2 else "") for index, part in enumerate(parts)), style=style)


def get_label_style(label: str, options: tuple[str, ...] = ()) -> str:
    index = sorted(options).index(label) if label in options else zlib.crc32(label.encode(errors="replace"))
    return f"bold {_LABEL_COLORS[index % len(_LABEL_COLORS)]}"


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def format_cost(dollars: float | None) -> str:
    if dollars is None:
        return "cost unknown"
    return "free" if dollars == 0 else f"${dollars:.{2 if dollars >= 0.1 else 4 if dollars >= 0.001 else 6}f}"


def render_hanging_indent(marker: RenderableType, body: RenderableType) -> Table:
    """Render `body` after `marker`, with wrapped lines indented past the marker."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(marker, body)
    return grid


def format_model_name(spec: str) -> str:
    if spec in CHAT_MODELS:
        return f"{spec} (matcher + {CHAT_MODELS[spec].name})"
    return f"gguf:{Path(spec).name}" if spec.startswith("gguf:") else redact(spec)


def render_models_line(settings: Settings) -> Text:
    small = "" if settings.small_model == settings.model else f" · small: {redact(settings.small_model)}"
    return render_plain(f"model: {format_model_name(settings.model)}{small}", "dim")


def render_builtin_model_caveat() -> Text:
    return render_inline_code(
        "This tiny model invents facts. For better answers, set `ROUTELINGS_MODEL` to `builtin:large` or a provider.",
        "dim",
    )


def render_problem(problem: ErrorReport) -> RenderableType:
    lines = [render_inline_code(problem.message, "bold red")]
    if problem.file:
        lines.append(Text.assemble(render_plain(problem.location, "underline")))
    if problem.source:
        lines.append(render_plain(f"  {problem.source[:200]}"))
    if problem.fix:
        lines.append(render_inline_code(problem.fix))
    return render_hanging_indent(Text("✗", "bold red"), Group(*lines))
