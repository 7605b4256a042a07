"""The app: its modes, global keys, theme and model selection."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from routelings.core.errors import SetupError
from routelings.tui.shell import themes
from routelings.tui.shell.base_app import BaseApp
from routelings.tui.shell.mode_screen import ModeScreen, create_priority_binding
from routelings.tui.shell.modes import LEARN, MODES, PLAY, Mode
from routelings.tui.shell.services import AppServices
from routelings.views.formatting import render_plain
from textual import events
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen, Screen

# All in seconds.
_BATCH_WORKER_START_DELAY = 2.5  # after the first frame and the first check
_DOUBLE_INTERRUPT_INTERVAL = 2.0
_KEY_QUEUE_TIMEOUT = 10.0


def _import_screen_class(mode: Mode) -> type[ModeScreen]:
    """Import the screen class of `mode` lazily, to keep start-up fast."""
    if mode == LEARN:
        from routelings.tui.learn.screen import LearnScreen

        return LearnScreen
    if mode == PLAY:
        from routelings.tui.play.screen import PlayScreen

        return PlayScreen
    from routelings.tui.lab.screen import LabScreen

    return LabScreen


class RoutelingsApp(BaseApp):
    TITLE = "routelings"
    CSS = """
    * { scrollbar-size-vertical: 1; scrollbar-background: $background 0%; scrollbar-color: $foreground 20%; }
    .pane { border: round $foreground 25%; border-title-color: $text-muted; border-subtitle-color: $text-muted; }
    .pane:focus-within, .pane:focus { border: round $primary; border-title-color: $primary; border-title-style: bold; }
    .pane:nocolor:focus-within, .pane:nocolor:focus { border: heavy $primary; }
    .pane.-passed { border: round $success; border-title-color: $success; }
    Toast { padding: 0 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        create_priority_binding("f1", "show_help", "Help", "Show the key bindings", show=True),
        *(
            create_priority_binding(mode.key, f"open_mode('{mode.name}')", mode.name.title(), mode.description)
            for mode in MODES
        ),
        create_priority_binding("f9", "select_models", "Models", "Switch the model and the small model", show=True),
        create_priority_binding("ctrl+p", "command_palette", "Commands", "Open the command palette", show=True),
        create_priority_binding("ctrl+q", "quit", "Quit", "Quit; unsaved changes are stored as a draft", show=True),
        Binding("ctrl+c", "interrupt", show=False, system=True),
    ]

    def __init__(self, services: AppServices, mode: str = "learn", **options: Any) -> None:
        """Pass `options` to the screen of the initial `mode`."""
        self.DEFAULT_MODE = mode  # type: ignore[misc]  # switching to it later would cost a frame
        super().__init__(services)
        for available_mode in MODES:
            self.add_mode(
                available_mode.name,
                partial(self._create_screen, available_mode, options if available_mode.name == mode else {}),
            )
        self._mode_screens: list[ModeScreen] = []
        self._last_interrupt_time = float("-inf")
        self._theme_store = themes.open_theme_store(services.workspace, services.on_notice)
        self.animation_level = "none"
        self.register_theme(themes.DARK_THEME)
        self.register_theme(themes.LIGHT_THEME)
        self.ansi_theme_dark = themes.build_terminal_theme(themes.DARK_THEME)
        self.ansi_theme_light = themes.build_terminal_theme(themes.LIGHT_THEME)
        theme = self._theme_store.read()
        self.theme = theme if theme in self.available_themes else themes.DARK_THEME.name
        self.stylesheet.set_variables(self.get_css_variables())
        self._stylesheet_theme = self.theme
        self._saved_theme = self.theme

    def _create_screen(self, mode: Mode, options: dict[str, Any]) -> ModeScreen:
        screen = _import_screen_class(mode)(**options)
        self._mode_screens.append(screen)
        return screen

    def refresh_css(self, animate: bool = True) -> None:
        """Parse the CSS again only for a new theme. Textual also requests it at start-up and for each new mode."""
        if self.theme != self._stylesheet_theme:
            self._stylesheet_theme = self.theme
            super().refresh_css(animate)

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, self._save_theme)
        self.set_timer(_BATCH_WORKER_START_DELAY, lambda: self.services.batch_worker)
        self.set_interval(1, self._reload_env_file)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded and not event.is_printable:
            await self._wait_for_queued_keys()
            if event.key in ("pageup", "pagedown") and self._has_zero_size_list():
                return
        await super().on_event(event)

    async def _wait_for_queued_keys(self) -> None:
        """Wait for the focused widget's queue, so that a priority binding such as Ctrl+S cannot overtake it."""
        queue_drained = asyncio.Event()
        if self.focused and self.focused.message_queue_size and self.focused.call_later(queue_drained.set):
            with suppress(TimeoutError):
                await asyncio.wait_for(queue_drained.wait(), _KEY_QUEUE_TIMEOUT)

    def _has_zero_size_list(self) -> bool:
        """Return whether a page key would reach an `OptionList` with no content region, which raises in Textual."""
        return any(
            not option_list.scrollable_content_region
            for option_list in self.screen.query("OptionList")
            if option_list.has_focus or self.screen.is_modal
        )

    def _reload_env_file(self) -> None:
        previous_settings = self.services.settings
        try:
            self.services.reload_env_file_if_changed()
        except SetupError as error:
            self.report_error(error, "Could not reload .env; the models are unchanged")
        if self.services.settings != previous_settings:
            self._broadcast_model_change()

    def _save_theme(self, _: object) -> None:
        if self.theme != self._saved_theme:
            self._saved_theme = self.theme
            with suppress(OSError):  # a full disk must not stop the theme from changing
                self._theme_store.update(lambda _: self.theme)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("open_mode", "show_help", "select_models") or not isinstance(self.screen, ModalScreen)

    def action_open_mode(self, mode: str) -> None:
        self.switch_mode(mode)

    def action_show_help(self) -> None:
        from routelings.tui.shell.dialogs import ScrollableDialog
        from routelings.tui.shell.help import render_help

        self.push_screen(ScrollableDialog("Help", *render_help(self.screen, getattr(self.screen, "HELP_TEXT", ""))))

    def action_select_models(self) -> None:
        from routelings.tui.shell.model_picker import ModelPicker

        self.push_screen(
            ModelPicker(self.services), lambda changed: self._broadcast_model_change() if changed else None
        )

    def _broadcast_model_change(self) -> None:
        for screen in self._mode_screens:
            screen.refresh_model_label()
            screen.handle_model_change()

    async def action_quit(self) -> None:
        draft_results = [screen.save_drafts() for screen in self._mode_screens]
        if all(draft_results):
            notice = "\n".join(filter(None, (screen.get_draft_notice() for screen in self._mode_screens)))
            self.exit(message=render_plain(notice) if notice else None)
        elif not isinstance(self.screen, ModalScreen):
            self.run_worker(self._confirm_quit())

    async def _confirm_quit(self) -> None:
        question = "Could not write a draft of your unsaved changes. Free disk space or copy the text first."
        if await self.ask_confirmation("Quit and discard changes?", question, "Quit"):
            self.exit()

    def action_interrupt(self) -> None:
        """Cancel the running job, or quit on a second press. Ctrl+C also copies, so one press never quits."""
        if isinstance(self.screen, ModeScreen) and self.screen.cancel_running_job():
            return
        if time.monotonic() - self._last_interrupt_time < _DOUBLE_INTERRUPT_INTERVAL:
            self.call_next(self.action_quit)
        self._last_interrupt_time = time.monotonic()
        self.notify("Press Ctrl+C again, or Ctrl+Q, to quit.", timeout=_DOUBLE_INTERRUPT_INTERVAL)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from routelings.tui.shell.help import find_documented_bindings, format_key_name

        for node, binding, enabled, _ in find_documented_bindings(screen):
            if enabled and binding.action != "command_palette":
                callback: Callable[[], Any] = partial(self.run_action, binding.action, node)
                yield SystemCommand(
                    binding.description, f"{binding.tooltip} ({format_key_name(binding.key)})", callback
                )
        yield SystemCommand("Light or dark", "Switch between the light and the dark theme", self._toggle_theme)
        yield SystemCommand("Theme", "Select from all themes", self.action_change_theme)

    def _toggle_theme(self) -> None:
        self.theme = (themes.LIGHT_THEME if self.current_theme.dark else themes.DARK_THEME).name
