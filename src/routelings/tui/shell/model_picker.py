"""The dialog that overrides the model and the small model for this session."""

from typing import ClassVar

from rich.text import Text
from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.core.text import truncate_text
from routelings.models.choices import ModelChoice, list_model_choices, validate_spec
from routelings.models.providers.catalog import get_provider_info
from routelings.models.settings import apply_cache_dir
from routelings.models.specs import is_local
from routelings.runner.jobs import JobFailedError, ValidateProviderJob
from routelings.tui.shell.dialogs import Dialog
from routelings.tui.shell.line_input import LineInput
from routelings.tui.shell.mode_screen import TypedAppMixin
from routelings.tui.shell.rich_view import RichView
from routelings.tui.shell.services import AppServices
from routelings.views.formatting import render_inline_code, render_plain
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.widgets import Button, Input, Label, OptionList

_MAX_SPEC_LENGTH = 500


class ModelPicker(TypedAppMixin, Dialog[bool]):
    """The list fills in the field that last had the focus. Dismissed with True after a valid selection."""

    KEY_HINTS = "↑↓ select · tab next field · enter apply · esc cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move_cursor('cursor_up')"),
        Binding("down", "move_cursor('cursor_down')"),
    ]
    DEFAULT_CSS = """
    ModelPicker {
        #dialog { width: 80; padding: 0 2; }
        .field { margin-top: 1; }
        .field Label { width: 13; text-style: bold; }
        .field Input { width: 1fr; background: $panel; }
        OptionList { height: auto; max-height: 7; margin: 1 0; background: $surface; }
        #status { display: none; }
    }
    """

    def __init__(self, services: AppServices) -> None:
        super().__init__("Models")
        self._services = services
        self._choices: list[ModelChoice] = []
        self._option_list = OptionList(compact=True)
        self._option_list.can_focus = False
        settings = services.settings
        self._fields = [
            LineInput(
                redact(override or ""),
                placeholder="from .env" if override else redact(active_spec),
                max_length=_MAX_SPEC_LENGTH,
            )
            for override, active_spec in zip(
                services.model_overrides, (settings.model, settings.small_model), strict=True
            )
        ]

    def compose_body(self) -> ComposeResult:
        for title, field in zip(("Model", "Small model"), self._fields, strict=True):
            yield HorizontalGroup(Label(title), field, classes="field")
        yield self._option_list
        yield RichView(
            render_inline_code(
                "Or type `gguf:PATH` or `PROVIDER:MODEL`. A provider is listed once its key or URL is in .env. "
                "The selection lasts until you quit; an empty field uses .env.",
                "dim",
            )
        )
        yield RichView(id="status")
        with HorizontalGroup(classes="buttons"):
            yield Button("Apply", compact=True)

    def on_mount(self) -> None:
        root = self._services.workspace.root
        apply_cache_dir(root)
        try:
            self._choices = list_model_choices(root)
        except SetupError as error:
            self._show_status(str(error), "red")
        width = max((len(choice.spec) for choice in self._choices), default=0)
        self._option_list.set_options(
            Text.assemble(render_plain(redact(choice.spec).ljust(width + 2)), (choice.description, "dim"))
            for choice in self._choices
        )

    async def action_move_cursor(self, action: str) -> None:
        await self._option_list.run_action(action)
        self._fill_field()

    def _fill_field(self) -> None:
        if (index := self._option_list.highlighted) is not None:
            field = self.focused if isinstance(self.focused, Input) else self._fields[0]
            field.value = self._choices[index].spec
            field.cursor_position = len(field.value)

    def on_option_list_option_selected(self) -> None:
        self._fill_field()
        self._apply_selection()

    @on(Input.Submitted)
    @on(Button.Pressed)
    def _handle_submission(self) -> None:
        self._apply_selection()

    def _show_status(self, message: str, style: str) -> None:
        status_view = self.query_one("#status", RichView)
        status_view.set_renderables(render_plain(truncate_text(redact(message), 400), style))
        status_view.display = True

    @work(exclusive=True)
    async def _apply_selection(self) -> None:
        model, small_model = (field.value.strip() or None for field in self._fields)
        try:
            for spec in filter(None, (model, small_model)):
                await self._validate_spec(spec)
            self._services.select_models(model, small_model)
        except SetupError as error:
            self._show_status(str(error), "red")
        except JobFailedError as failure:
            self._show_status(f"{failure.problem.message} {failure.problem.fix}", "red")
        else:
            self.dismiss(True)

    async def _validate_spec(self, spec: str) -> None:
        """Raise `SetupError` or `JobFailedError`. Only the worker can ask pydantic-ai about other providers."""
        root = self._services.workspace.root
        spec = validate_spec(spec, root)
        if not is_local(spec) and not get_provider_info(spec):
            self._show_status("Checking the provider…", "dim")
            job = ValidateProviderJob(root=root, settings=self._services.settings, spec=spec)
            await self.app.run_job(job, interactive=True)
