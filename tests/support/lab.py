"""Small routers and data for the tests of `eval` and `bench`."""

import io
import textwrap
from dataclasses import dataclass, field, replace

import pytest
from rich.console import Console
from routelings.course.workspace import Workspace
from routelings.datasets.export import export_rows
from routelings.lab.experiments.bench.plan import BenchOptions
from routelings.lab.experiments.bench.run import run_bench
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.evaluation.plan import EvalOptions
from routelings.lab.experiments.evaluation.run import run_eval, run_prediction
from routelings.lab.experiments.run import PlanBuilt
from routelings.models.settings import load_settings
from routelings.runner.worker import WorkerClient

# Routes a query to its first word.
FIRST_WORD_ROUTER = """
async def handle(query):
    print(f"[route] {query.split()[0]}  it begins so")
    return "an answer"
"""

CLASSIFIER_ROUTER = """
from typing import Literal
from pydantic import BaseModel
from pydantic_ai import Agent
from routelings import model

class Triage(BaseModel):
    reasoning: str
    route: Literal["billing", "technical"]

PROMPT = "Pick one.\\n- billing: invoices and refunds\\n- technical: crashes and bugs"
triage = Agent(model, name="triage", output_type=Triage, instructions=PROMPT)
specialist = Agent(model, name="specialist", instructions="Answer as a specialist.")

async def handle(query):
    verdict = (await triage.run(query)).output
    print(f"[route] {verdict.route}  {verdict.reasoning}")
    return (await specialist.run(query)).output
"""


def build_billing_rows(row_count):
    return [(f"billing question {index:03}", "billing") for index in range(row_count)]


class _PlanCapturedError(Exception):
    pass


@dataclass
class ExperimentHarness:
    """A workspace with a router and its data, and methods that run experiments on them."""

    worker: WorkerClient
    workspace: Workspace
    notices: list = field(default_factory=list)
    events: list = field(default_factory=list)

    def create_context(self, *, consent=True, **changes):
        context = ExperimentContext(
            worker=self.worker,
            workspace=self.workspace,
            settings=load_settings(self.workspace.root),
            on_notice=self.notices.append,
            request_consent=lambda request: consent,
            on_event=self.events.append,
        )
        return replace(context, **changes)

    def write_file(self, name, text):
        path = self.workspace.root / name
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def write_router(self, router, rows=None, columns=("text", "label")):
        self.write_file("router.py", router)
        if rows is not None:
            export_rows(self.workspace.root / "cases.csv", columns, rows)

    def write_env(self, variables):
        self.write_file(".env", "".join(f"{name}={value}\n" for name, value in variables.items()))

    def _add_defaults(self, options):
        root = self.workspace.root
        if "target" not in options:
            options["target"] = self.workspace.resolve_target(str(root / "router.py"))
        return {"data": root / "cases.csv", **options}

    def run_eval(self, context=None, **options):
        return run_eval(context or self.create_context(), EvalOptions(**self._add_defaults(options)))

    def run_prediction(self, output, **options):
        return run_prediction(self.create_context(), EvalOptions(predict=output, **self._add_defaults(options)))

    def run_bench(self, context=None, **options):
        return run_bench(context or self.create_context(), BenchOptions(**self._add_defaults(options)))

    def plan_eval(self, **options):
        return self._capture_plan(self.run_eval, options)

    def plan_bench(self, **options):
        return self._capture_plan(self.run_bench, options)

    def _capture_plan(self, run, options):
        def stop_at_plan(event):
            if isinstance(event, PlanBuilt):
                raise _PlanCapturedError(event.plan)

        with pytest.raises(_PlanCapturedError) as stop:
            run(self.create_context(on_event=stop_at_plan), **options)
        return stop.value.args[0]


def render_to_text(view, width=80):
    console = Console(file=io.StringIO(), width=width)
    console.print(view)
    return console.file.getvalue()
