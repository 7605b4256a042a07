"""The base class of the Eval and Bench pages: router and data selection, and the consent dialog."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from typing import Any, ClassVar

from routelings.core.suggestions import Suggestion
from routelings.core.text import truncate_to_line
from routelings.course.workspace import RouterTarget
from routelings.lab.experiments.consent import SpendingDeclinedError
from routelings.lab.experiments.context import ConsentRequest, ExperimentContext
from routelings.lab.playground.saved_cases import get_saved_cases_path
from routelings.runner.events import ErrorReport, EventHandler
from routelings.runner.jobs import JobCancelledError
from routelings.tui.lab.base_page import LabPage
from routelings.tui.lab.data_source import DataSource, format_dataset_size, load_source
from routelings.tui.lab.file_picker import FilePickerDialog, parse_typed_path
from routelings.tui.lab.input_dialog import InputDialog, parse_integer
from routelings.tui.lab.suggestion_texts import format_error
from routelings.tui.play.selection_dialogs import select_router
from routelings.tui.shell.external_editor import run_external_editor
from routelings.views.experiment_progress import render_estimate

DEFAULT_DATASET = "default"
_MAX_SAMPLE_SIZE = 10_000_000
_CANCELLATION_POLL_SECONDS = 0.1


class ExperimentPage(LabPage):
    OPTION_COMMANDS = "router", "data", "columns", "sample"
    NEEDS_LABELS: ClassVar[bool] = True
    DEFAULT_SAMPLE_DESCRIPTION: ClassVar[str]

    def __init__(self) -> None:
        super().__init__()
        self.target = self.get_default_target()
        self.source: DataSource | None = None  # None selects `bundled_dataset`
        self.bundled_dataset = DEFAULT_DATASET  # a key of `list_bundled_datasets()`
        self.sample_size: int | None = None
        self._expects_unestimated_cost = False

    def get_default_target(self) -> RouterTarget:
        raise NotImplementedError

    def list_bundled_datasets(self) -> dict[str, str]:
        """Return a description of each of the router's own datasets, by name."""
        raise NotImplementedError

    async def run_experiment(self, *, fresh: bool) -> None:
        raise NotImplementedError

    def get_shared_options(self) -> dict[str, Any]:
        """Return the `ExperimentOptions` arguments that the option toolbar sets."""
        source = self.source
        return {
            "target": self.target,
            "data": source.path if source else None,
            "text": source.text if source else (),
            "label": source.label if source else None,
            "sheet": source.sheet if source else None,
            "sample": self.sample_size,
        }

    def get_command_labels(self) -> dict[str, str]:
        challenge = self.target.challenge
        side = "reference" if self.target.is_reference else "yours"
        return {
            "router": f"{challenge.id} {side} ▾" if challenge else f"{truncate_to_line(self.target.path.name, 18)} ▾",
            "data": f"data: {self.source.display_name if self.source else self.bundled_dataset} ▾",
            "columns": "columns ▾" if self.source else "",
            "sample": f"sample: {f'{self.sample_size:,}' if self.sample_size else 'auto'} ▾",
            "run": "▶ Resume" if self.is_resumable else "▶ Run",
            "restart": "Restart" if self.is_resumable else "",
            "play": "Play",
            "edit": "" if self.target.is_reference else "Edit",
        }

    def set_target(self, target: RouterTarget, source: DataSource | None) -> None:
        self.target = target
        self.source = source
        self.bundled_dataset = DEFAULT_DATASET
        self._expects_unestimated_cost = False
        self._show_selection(self.workspace.format_path(target.path))

    def _show_selection(self, description: str) -> None:
        self.progress = None
        self.panes.show_problem(None)
        self.show_status(f"{truncate_to_line(description, 60)} · `Ctrl+R` runs")
        self.update_toolbars()

    async def handle_router_command(self) -> None:
        if selected := await select_router(self.app, self.workspace, self.target, offer_both=False):
            self.set_target(selected[0], self.source)

    async def handle_data_command(self) -> None:
        bundled_datasets = self.list_bundled_datasets()
        saved_cases_file = get_saved_cases_path(self.workspace, self.target)
        presets = dict(bundled_datasets)
        if self.target.challenge and saved_cases_file.is_file():
            presets["saved in Play"] = self.workspace.format_path(saved_cases_file)
        if not (selected := await self.app.push_screen_wait(FilePickerDialog("Data", presets))):
            return
        name = selected[0]
        if name in bundled_datasets:
            self.source = None
            self.bundled_dataset = name
            self._show_selection(bundled_datasets[name])
        else:
            path = saved_cases_file if name in presets else parse_typed_path(name).absolute()
            await self._load_source(DataSource(path=path))

    async def handle_columns_command(self) -> None:
        assert self.source
        await self._load_source(self.source, always_ask=True)

    async def _load_source(self, source: DataSource, *, always_ask: bool = False) -> None:
        with self.track_operation(f"Reading {source.display_name}…"):
            loaded = await load_source(self.app, source, need_labels=self.NEEDS_LABELS, always_ask=always_ask)
            self.show_status("")
            if loaded:
                self.source = loaded[0]
                self.bundled_dataset = DEFAULT_DATASET
                self._show_selection(format_dataset_size(loaded[1]))

    async def handle_sample_command(self) -> None:
        def parse_sample_size(text: str) -> int | None:
            return parse_integer(text, 1, _MAX_SAMPLE_SIZE) if text else None

        description = f"The number of cases, stratified by label. Leave it empty for {self.DEFAULT_SAMPLE_DESCRIPTION}."
        text = await self.app.push_screen_wait(
            InputDialog("Sample", description, str(self.sample_size or ""), parse_sample_size)
        )
        if text is not None:
            self.sample_size = parse_sample_size(text)

    async def handle_run_command(self, *, fresh: bool = False) -> None:
        is_queued = any(page.is_busy for page in self.screen.query(LabPage))
        with self.track_experiment("Waiting for the Lab's other run…" if is_queued else "Loading the router…"):
            await self.run_experiment(fresh=fresh)

    async def handle_restart_command(self) -> None:
        await self.handle_run_command(fresh=True)

    async def handle_play_command(self) -> None:
        await self.app.run_action("open_in_play", self.screen)

    async def handle_edit_command(self) -> None:
        await run_external_editor(self.app, self.target.path)

    async def run_in_context[Result](self, function: Callable[[ExperimentContext], Result]) -> Result:
        """Call `function` in a background thread, with this page's callbacks."""
        services = self.app.services
        loop = asyncio.get_running_loop()
        page_context = copy_context()  # a dialog can be awaited only in a Textual worker's context
        template = ExperimentContext(
            worker=services.batch_worker,
            workspace=self.workspace,
            settings=services.settings,
            has_model_flag=services.model_overrides[0] is not None,
            on_notice=services.on_notice,
        )

        def call_function(emit: EventHandler, is_cancelled: Callable[[], bool]) -> Result:
            def request_consent(request: ConsentRequest) -> bool:
                if not request.estimates and not self._expects_unestimated_cost:
                    return False
                answer = page_context.run(asyncio.run_coroutine_threadsafe, self._ask_for_consent(request), loop)
                while not futures.wait([answer], timeout=_CANCELLATION_POLL_SECONDS).done:
                    if is_cancelled():
                        answer.cancel()
                        raise JobCancelledError
                if not answer.result():
                    raise SpendingDeclinedError("Nothing was run.", Suggestion.REDUCE_SAMPLE)
                return True

            context = replace(template, on_event=emit, is_cancelled=is_cancelled, request_consent=request_consent)
            return function(context)

        return await self.app.run_task(call_function, self.handle_events)

    async def _ask_for_consent(self, request: ConsentRequest) -> bool:
        costs = [render_estimate(estimate).plain for estimate in request.estimates]
        costs = costs or ["The router calls a provider for some queries; cost unknown."]
        return await self.app.ask_confirmation(
            "This may cost money", "\n\n".join([request.description, *costs]), "Continue"
        )

    @contextmanager
    def track_experiment(self, status: str) -> Iterator[None]:
        """Like `track_operation`, but a declined consent request is not a failure."""
        with self.track_operation(status):
            try:
                yield
            except SpendingDeclinedError as error:
                self.show_status(format_error(error))

    def show_problem(self, problem: ErrorReport) -> None:
        self._expects_unestimated_cost |= problem.suggestion is Suggestion.APPROVE_SPENDING
        super().show_problem(problem)
