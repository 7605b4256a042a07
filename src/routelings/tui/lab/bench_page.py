"""The Bench page: compare the quality and cost of a router's variants."""

from functools import partial

from rich.console import Group, RenderableType
from routelings.core.redaction import redact
from routelings.core.text import format_count
from routelings.course.workspace import RouterTarget
from routelings.lab.experiments.bench.catalog import resolve_bench_target
from routelings.lab.experiments.bench.document import export_answers
from routelings.lab.experiments.bench.judging import judge_saved_run
from routelings.lab.experiments.bench.plan import DEFAULT_SAMPLE_SIZE, LOCAL_SAMPLE_SIZE, BenchOptions
from routelings.lab.experiments.bench.results import BenchReport, BenchRun
from routelings.lab.experiments.bench.run import PartialResults, run_bench
from routelings.lab.experiments.bench.store import list_saved_run_names, load_run
from routelings.lab.experiments.run import PlanBuilt
from routelings.lab.scaffold.layout import get_cases_path
from routelings.models.specs import normalize_spec
from routelings.runner.events import JobEvent
from routelings.tui.lab.experiment_page import DEFAULT_DATASET, ExperimentPage
from routelings.tui.lab.input_dialog import InputDialog
from routelings.tui.lab.suggestion_texts import format_note
from routelings.tui.play.picker_dialog import PickerDialog
from routelings.views.bench import MetricsTable, render_bench_heading, render_bench_report
from routelings.views.bench_listings import build_answers_listing
from routelings.views.lab_intros import BENCH_INTRO, render_intro

_JUDGE_DESCRIPTION = (
    "The model that scores each answer for helpfulness, soundness and tone. A provider's model, such as "
    "`openai:gpt-6-luna`, shows a cost estimate first. The built-in models are too small to judge well."
)


class BenchPage(ExperimentPage):
    ACTION_COMMANDS = "run", "restart", "judge", "export", "saved"
    NEEDS_LABELS = False
    DEFAULT_SAMPLE_DESCRIPTION = f"{DEFAULT_SAMPLE_SIZE}, or {LOCAL_SAMPLE_SIZE} on a local model"

    def __init__(self) -> None:
        super().__init__()
        self.bench_run: BenchRun | None = None
        self._heading: RenderableType = Group()
        self._judge_model = ""
        self._last_run_was_judging = False  # Run does not resume an interrupted judging
        self._has_saved_runs = bool(list_saved_run_names(self.workspace))

    def on_mount(self) -> None:
        self.panes.show_report(render_intro(BENCH_INTRO), listings=())

    def get_default_target(self) -> RouterTarget:
        return resolve_bench_target(self.workspace, None)

    def list_bundled_datasets(self) -> dict[str, str]:
        return {DEFAULT_DATASET: "the router's own tickets"}

    def get_command_labels(self) -> dict[str, str]:
        labels = super().get_command_labels()
        if self.bench_run:
            labels |= {"judge": "Judge", "export": "Export"}
        if self._last_run_was_judging:
            labels |= {"run": "▶ Run", "restart": ""}
        if self._has_saved_runs:
            labels["saved"] = "Saved"
        return labels

    def handle_events(self, events: list[JobEvent]) -> None:
        super().handle_events(events)
        for event in events:
            if isinstance(event, PlanBuilt):
                plan = event.plan
                file = self.workspace.format_path(plan.options.target.path)
                self._heading = render_bench_heading(
                    file, len(plan.cases), plan.available_count, plan.settings, plan.notes, format_note
                )
        if latest := next((event for event in reversed(events) if isinstance(event, PartialResults)), None):
            self.bench_run = None
            self.panes.show_report(self._heading, MetricsTable(latest.run), listings=())

    async def run_experiment(self, *, fresh: bool) -> None:
        self._last_run_was_judging = False
        options = BenchOptions(fresh=fresh, **self.get_shared_options())
        self._show_report(await self.run_in_context(partial(run_bench, options=options)))

    def _show_report(self, report: BenchReport) -> None:
        run = report.run
        self.bench_run = run
        self._has_saved_runs = self._has_saved_runs or bool(run.name)
        self.panes.show_problem(None)
        self.panes.show_report(
            self._heading, render_bench_report(run, format_note), listings=[build_answers_listing(run)]
        )
        self.show_status(f"{format_count(len(run.outcomes), 'answer')} · `Ctrl+L` shows them")
        if report.problem:
            self.show_problem(report.problem)

    async def handle_judge_command(self) -> None:
        assert self.bench_run
        run = self.bench_run
        settings = self.app.services.settings
        default_judge = self._judge_model or (redact(settings.model) if settings.is_paid else "")
        dialog = InputDialog(
            "Judge", _JUDGE_DESCRIPTION, default_judge, partial(normalize_spec, root=self.workspace.root)
        )
        if not (judge := await self.app.push_screen_wait(dialog)):
            return
        self._judge_model = judge
        self._last_run_was_judging = True
        with self.track_experiment("Judging the answers…"):
            self._show_report(await self.run_in_context(partial(judge_saved_run, run=run, judge=judge)))

    async def handle_saved_command(self) -> None:
        names = dict.fromkeys(list_saved_run_names(self.workspace), "")
        if selected := await self.app.push_screen_wait(PickerDialog("Saved runs, newest first", names)):
            run = await self.app.run_task(lambda *_: load_run(self.workspace, selected[0], self.app.services.on_notice))
            notes = [f"Run on {run.time.astimezone():%Y-%m-%d at %H:%M}."]
            self._heading = render_bench_heading(
                run.file, len(run.tickets), run.available_count, run.settings, notes, format_note
            )
            self._show_report(BenchReport(run=run))

    async def handle_export_command(self) -> None:
        assert self.bench_run
        router = self.workspace.root / self.bench_run.file
        description = format_count(len(self.bench_run.outcomes), "answer")
        protected_paths = [get_cases_path(router), get_cases_path(router, final=True)]
        if self.source:
            protected_paths.append(self.source.path)
        await self.export_to_file(
            description, f"{router.stem}-bench.csv", partial(export_answers, run=self.bench_run), protected_paths
        )
