"""The toolbar under the ticket: the router, the options of its `handle`, and the preview mode."""

from routelings.core.text import escape_control_characters, format_count, truncate_to_line
from routelings.lab.playground.playground import Playground
from routelings.tui.play.session import PlaySession
from textual import work
from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widgets import Button

_ACTIONS_AND_TOOLTIPS = {
    "router": ("screen.select_router", "Select another router (Ctrl+O)"),
    "strategy": ("select_strategy", "Select the strategy"),
    "profiles": ("select_profiles", "Select the profiles"),
    "history": ("toggle_history", "Pass earlier tickets as conversation history. Turning it off clears the history"),
    "preview": ("screen.toggle_quiz_mode", "Quiz mode hides the preview until you predict the route (Ctrl+G)"),
}


def format_side_name(playground: Playground) -> str:
    if playground.runs_reference:
        return "yours and the reference"
    return "the reference" if playground.target.is_reference else "yours"


def _format_router_label(playground: Playground) -> str:
    target = playground.target
    if not target.challenge:
        return truncate_to_line(target.path.name, 24)
    if playground.runs_reference:
        return f"{target.challenge.id} both"
    return f"{target.challenge.id} {'reference' if target.is_reference else 'yours'}"


def _format_history_state(playground: Playground) -> str:
    if playground.conversation is None:
        return "off"
    return format_count(len(playground.conversation), "turn") if playground.conversation else "on"


class OptionsBar(HorizontalGroup):
    DEFAULT_CSS = "OptionsBar { height: 1; padding: 0 1; overflow: auto hidden; scrollbar-size: 0 0 !important; }"

    def __init__(self, session: PlaySession) -> None:
        super().__init__(classes="toolbar")
        self._session = session

    def compose(self) -> ComposeResult:
        for name, (action, tooltip) in _ACTIONS_AND_TOOLTIPS.items():
            button = Button("", id=name, compact=True, action=action, tooltip=tooltip)
            button.display = False
            yield button

    def update_labels(self) -> None:
        playground = self._session.playground
        labels = {
            "router": f"{_format_router_label(playground)} ▾",
            "preview": f"preview: {'quiz' if self._session.is_quiz_mode else 'auto'}",
        }
        if playground.info.strategies:
            labels["strategy"] = f"strategy: {truncate_to_line(playground.strategy or 'choose', 24)} ▾"
        if playground.info.profiles:
            labels["profiles"] = f"profiles: {truncate_to_line(', '.join(playground.profiles) or 'any', 24)} ▾"
        if playground.info.accepts_history:
            labels["history"] = f"history: {_format_history_state(playground)}"
        for button in self.query(Button):
            label = escape_control_characters(labels.get(str(button.id), ""))
            button.display = bool(label)
            if label and str(button.label) != label:
                button.label = Content(label)
                button.refresh(layout=True)

    def _apply_change(self, *, reload: bool = False) -> None:
        self._session.invalidate_routes(reload=reload, include_earlier=False)
        self.update_labels()

    def action_toggle_history(self) -> None:
        playground = self._session.playground
        playground.conversation = [] if playground.conversation is None else None
        self._apply_change()

    @work
    async def action_select_strategy(self) -> None:
        from routelings.tui.play.selection_dialogs import select_strategy

        playground = self._session.playground
        playground.strategy = await select_strategy(self.app, playground) or playground.strategy
        self._apply_change()

    @work
    async def action_select_profiles(self) -> None:
        from routelings.tui.play.selection_dialogs import select_profiles

        playground = self._session.playground
        if (profiles := await select_profiles(self.app, playground)) is not None:
            playground.profiles = profiles
            self._apply_change(reload=True)
