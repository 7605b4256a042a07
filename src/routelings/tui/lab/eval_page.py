"""The Eval page: measure a router's accuracy on labelled cases."""

from functools import partial
from typing import Any

from rich.console import RenderableType
from routelings.core.text import format_count
from routelings.course.catalog import find_default_challenge
from routelings.course.workspace import RouterTarget
from routelings.lab.experiments.context import BatchProgress, ExperimentContext
from routelings.lab.experiments.estimate import PAID_SAMPLE_SIZE
from routelings.lab.experiments.evaluation.export import export_results
from routelings.lab.experiments.evaluation.plan import EvalOptions
from routelings.lab.experiments.evaluation.run import EvalReport, run_eval
from routelings.lab.experiments.run import PlanBuilt
from routelings.lab.scaffold.layout import get_cases_path
from routelings.runner.events import JobEvent
from routelings.tui.lab.experiment_page import DEFAULT_DATASET, ExperimentPage
from routelings.tui.lab.suggestion_texts import format_note
from routelings.views.eval import render_eval_plan, render_eval_report
from routelings.views.eval_listings import build_eval_listings, render_accuracy_line
from routelings.views.lab_intros import EVAL_INTRO, render_intro
from routelings.views.listings import ItemListing

_FINAL_ROWS = "final rows"


class EvalPage(ExperimentPage):
    ACTION_COMMANDS = "run", "restart", "export", "edit", "play"
    DEFAULT_SAMPLE_DESCRIPTION = f"all of them, or {PAID_SAMPLE_SIZE} on a paid model"

    def __init__(self) -> None:
        super().__init__()
        self.report: EvalReport | None = None
        self._heading: RenderableType | None = None  # of a plan whose run has not started

    def on_mount(self) -> None:
        self.panes.show_report(render_intro(EVAL_INTRO), listings=())

    def get_default_target(self) -> RouterTarget:
        return self.workspace.get_challenge_target(find_default_challenge("eval"), finish=True)

    def list_bundled_datasets(self) -> dict[str, str]:
        if challenge := self.target.challenge:
            return {DEFAULT_DATASET: f"{challenge.id}'s cases, model-labelled"}
        files = {
            DEFAULT_DATASET: get_cases_path(self.target.path),
            _FINAL_ROWS: get_cases_path(self.target.path, final=True),
        }
        annotations = {DEFAULT_DATASET: "the tuning set", _FINAL_ROWS: "the held-out test set"}
        return {name: annotations[name] for name, path in files.items() if path.is_file()}

    def get_command_labels(self) -> dict[str, str]:
        return super().get_command_labels() | {"export": "Export" if self.report else ""}

    def handle_events(self, events: list[JobEvent]) -> None:
        super().handle_events(events)
        for event in events:
            if isinstance(event, PlanBuilt):
                self._heading = render_eval_plan(event.plan, self.workspace, format_note)
        if self._heading and any(isinstance(event, BatchProgress) for event in events):  # consent has been given
            self.report = None
            self.panes.show_report(self._heading, listings=())
            self._heading = None

    async def run_experiment(self, *, fresh: bool) -> None:
        options = EvalOptions(final=self.bundled_dataset == _FINAL_ROWS, fresh=fresh, **self.get_shared_options())
        self.report, view, listings = await self.run_in_context(partial(_run_and_render, options=options))
        self.panes.show_report(
            render_eval_plan(self.report.plan, self.workspace, format_note), "", view, listings=listings
        )
        self.show_status(render_accuracy_line(self.report))
        if self.report.problem:
            self.show_problem(self.report.problem)

    async def handle_export_command(self) -> None:
        assert self.report
        plan = self.report.plan
        scores = self.report.scores
        assert plan.dataset
        router = plan.options.target.path
        protected_paths = plan.dataset.path, get_cases_path(router), get_cases_path(router, final=True)
        description = format_count(len(scores.results), "scored case")
        await self.export_to_file(
            description, f"{router.stem}-eval.csv", partial(export_results, scores=scores), protected_paths
        )


def _run_and_render(
    context: ExperimentContext, options: EvalOptions
) -> tuple[EvalReport, RenderableType, list[ItemListing[Any]]]:
    """The views iterate over every case, so they are built off the UI thread too."""
    report = run_eval(context, options)
    return report, render_eval_report(report, summary_first=True, format_note=format_note), build_eval_listings(report)
