"""The New page: generate a router from labelled tickets."""

import re
from pathlib import Path

from routelings.course.workspace import RouterTarget
from routelings.datasets.cases import Dataset
from routelings.lab.scaffold.create import (
    MAX_EXAMPLES,
    STANDALONE_EXAMPLE_COUNT,
    ScaffoldOptions,
    ScaffoldResult,
    create_router,
)
from routelings.lab.scaffold.job import SelectionProgress, TrainingProgressed
from routelings.lab.scaffold.layout import resolve_new_router_path
from routelings.runner.events import JobEvent
from routelings.tui.lab.base_page import LabPage
from routelings.tui.lab.data_source import DataSource, format_dataset_size, load_source
from routelings.tui.lab.file_picker import FilePickerDialog, parse_typed_path
from routelings.tui.lab.input_dialog import InputDialog, parse_integer
from routelings.tui.lab.suggestion_texts import format_note
from routelings.tui.shell.external_editor import run_external_editor
from routelings.views.formatting import render_plain
from routelings.views.lab_intros import NEW_ROUTER_INTRO, NEXT_STEP_KEYS, render_intro, render_key_help
from routelings.views.scaffold import render_created_files, render_dataset_summary, render_example_progress
from routelings.views.training import render_training_progress

_NO_EXAMPLES = "none"


def _parse_router_path(name: str) -> Path:
    return resolve_new_router_path(str(parse_typed_path(name)))


class NewPage(LabPage):
    OPTION_COMMANDS = "data", "columns", "examples", "standalone"
    ACTION_COMMANDS = "run", "eval", "play", "edit"
    REPORT_TITLE = "Your router"

    def __init__(self) -> None:
        super().__init__()
        self.source: DataSource | None = None
        self.example_count: int | None = None  # None: train a classifier
        self.standalone = False
        self.scaffold_result: ScaffoldResult | None = None

    def on_mount(self) -> None:
        self.panes.show_report(render_intro(NEW_ROUTER_INTRO), listings=())

    @property
    def target(self) -> RouterTarget:
        assert self.scaffold_result
        return RouterTarget(path=self.scaffold_result.router.resolve())

    def get_command_labels(self) -> dict[str, str]:
        if not self.source:
            return {"data": "data: none ▾", "run": "▶ Choose a file"}
        labels = {
            "data": f"data: {self.source.display_name} ▾",
            "columns": "columns ▾",
            "examples": f"examples: {self._format_example_count()} ▾",
            "standalone": f"standalone: {'on' if self.standalone else 'off'}",
            "run": "▶ Create another" if self.scaffold_result else "▶ Create",
        }
        if self.scaffold_result:
            labels |= {"play": "Play", "edit": "Edit"}
            if self.scaffold_result.tuning_count:
                labels["eval"] = "Eval"
        return labels

    def _format_example_count(self) -> str:
        if self.example_count is not None:
            return str(self.example_count)
        return str(STANDALONE_EXAMPLE_COUNT) if self.standalone else _NO_EXAMPLES

    def handle_events(self, events: list[JobEvent]) -> None:
        for event in events:
            if isinstance(event, SelectionProgress):
                self.show_status(render_example_progress(event))
            elif isinstance(event, TrainingProgressed):
                self.show_status(render_training_progress(event.progress))

    async def handle_data_command(self) -> None:
        if selected := await self.app.push_screen_wait(FilePickerDialog("Your labelled tickets", {})):
            await self._load_source(DataSource(path=parse_typed_path(selected[0]).absolute()))

    async def handle_columns_command(self) -> None:
        assert self.source
        await self._load_source(self.source, always_ask=True)

    async def _load_source(self, source: DataSource, *, always_ask: bool = False) -> None:
        with self.track_operation(f"Reading {source.display_name}…"):
            loaded = await load_source(self.app, source, always_ask=always_ask)
            self.show_status("")
            if loaded:
                self._show_dataset(*loaded)

    def _show_dataset(self, source: DataSource, data: Dataset) -> None:
        self.source = source
        self.scaffold_result = None
        self.panes.show_report(render_dataset_summary(data, map(format_note, data.notes)), listings=())
        self.show_status(f"{format_dataset_size(data)} · `Ctrl+R` creates the router")

    async def handle_examples_command(self) -> None:
        def parse_example_count(text: str) -> int | None:
            return None if text.strip().lower() == _NO_EXAMPLES else parse_integer(text, 0, MAX_EXAMPLES)

        description = (
            f"The number of few-shot examples per route, or `{_NO_EXAMPLES}` to train a classifier on all rows."
        )
        if text := await self.app.push_screen_wait(
            InputDialog("Examples", description, self._format_example_count(), parse_example_count)
        ):
            self.example_count = parse_example_count(text)

    async def handle_standalone_command(self) -> None:
        self.standalone = not self.standalone

    async def handle_run_command(self) -> None:
        if not (source := self.source):
            await self.handle_data_command()
            return
        description = "`NAME.py` is the router, and `NAME.data/` gets its evaluation cases. Nothing is overwritten."
        default_name = re.sub(r"\W+", "_", source.path.stem.lower()).strip("_")[:40]
        if name := await self.app.push_screen_wait(
            InputDialog("Name the router", description, default_name, _parse_router_path)
        ):
            with self.track_operation("Creating the router…"):
                await self._write_router(source, _parse_router_path(name))
            if self.scaffold_result and self.display and self.app.is_running:
                self.screen.set_focus(
                    self.action_toolbar.buttons["eval" if self.scaffold_result.tuning_count else "play"]
                )

    async def _write_router(self, source: DataSource, router: Path) -> None:
        services = self.app.services
        worker = self.app.services.batch_worker
        options = ScaffoldOptions(
            router=router,
            dataset=await self.app.run_task(lambda *_: source.read_dataset()),
            root=self.workspace.root,
            settings=services.settings,
            examples=self.example_count,
            standalone=self.standalone,
        )
        result = await self.app.run_task(
            lambda emit, is_cancelled: create_router(options, lambda job: worker.run_job(job, emit, is_cancelled)),
            self.handle_events,
        )
        self.scaffold_result = result
        notes = (render_plain(format_note(note), "yellow") for note in result.notes)
        self.panes.show_report(render_created_files(result), *notes, "", render_key_help(NEXT_STEP_KEYS), listings=())
        self.show_status(render_plain(f"✓ {router.name}", "green"))

    async def handle_eval_command(self) -> None:
        await self.app.run_action("evaluate_new_router", self.screen)

    async def handle_play_command(self) -> None:
        await self.app.run_action("open_in_play", self.screen)

    async def handle_edit_command(self) -> None:
        await run_external_editor(self.app, self.target.path)
