"""The app's dark and light themes, and the store for the selected theme."""

from collections.abc import Callable

from rich.terminal_theme import TerminalTheme
from routelings.core.store import StoredFormat, VersionedJsonStore
from routelings.core.workspace import WorkspacePaths
from textual.color import Color
from textual.theme import Theme

DARK_THEME = Theme(
    name="routelings-dark",
    primary="#7fb0ff",
    secondary="#62d3dc",
    accent="#d2a4ff",
    success="#86d993",
    warning="#f0c674",
    error="#ff8490",
    foreground="#dde2ee",
    background="#13161f",
    surface="#1a1e2a",
    panel="#242a3a",
    variables={"footer-background": "#1a1e2a", "footer-key-foreground": "#7fb0ff"},
)
LIGHT_THEME = Theme(
    name="routelings-light",
    dark=False,
    primary="#215fc9",
    secondary="#067482",
    accent="#8440c4",
    success="#1c7a37",
    warning="#966300",
    error="#c42b3e",
    foreground="#22283a",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e3e1da",
    variables={"footer-background": "#f1efe9", "footer-key-foreground": "#215fc9"},
)

_THEME_STORE_FORMAT = StoredFormat[str](
    version=1,
    encode=lambda theme_name: {"theme": theme_name},
    decode=lambda document: str(document.get("theme", DARK_THEME.name)),
)


def build_terminal_theme(theme: Theme) -> TerminalTheme:
    """Map the ANSI colour names that Rich renderables use to the colours of `theme`."""
    names = "background", "error", "success", "warning", "primary", "accent", "secondary", "foreground"
    colours = [Color.parse(getattr(theme, name)).rgb for name in names]
    grey = Color(*colours[0]).blend(Color(*colours[-1]), 0.62).rgb
    return TerminalTheme(colours[0], colours[-1], colours, [grey, *colours[1:]])


def open_theme_store(workspace: WorkspacePaths, on_notice: Callable[[str], None]) -> VersionedJsonStore[str, str]:
    return VersionedJsonStore(
        workspace=workspace, name="app.json", format=_THEME_STORE_FORMAT, default=DARK_THEME.name, on_notice=on_notice
    )
