"""The store of finished bench runs, which can be displayed, exported or judged later."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from routelings.core.errors import SetupError, explain_os_error
from routelings.core.store import Document, StoredFormat, VersionedJsonStore
from routelings.core.workspace import WorkspacePaths
from routelings.lab.experiments.bench.results import BenchRun, compute_answer_key
from routelings.lab.experiments.bench.rubrics import Judgement
from routelings.lab.experiments.context import ExperimentContext
from routelings.lab.experiments.jobs import BenchTicket
from routelings.lab.experiments.redactor import ExperimentRedactor
from routelings.models.settings import Settings
from routelings.runner.outcome import CaseOutcome

_DIRECTORY_NAME = "benches"


def _decode_run(document: Document) -> BenchRun:
    run = BenchRun(
        time=datetime.fromisoformat(document["time"]),
        file=document["file"],
        settings=Settings(model=document["settings"]["model"], small_model=document["settings"]["small_model"]),
        variants=tuple(document["variants"]),
        tickets=[
            BenchTicket(text=ticket["text"], routes=tuple(ticket["routes"]), facts=tuple(ticket["facts"]))
            for ticket in document["tickets"]
        ],
        available_count=document["available"],
        outcomes={key: CaseOutcome.from_json(outcome) for key, outcome in document["outcomes"].items()},
        lists_routes=document.get("lists_routes", False),
        judge=document["judge"],
        judgements={
            key: {rubric: Judgement.from_json(judgement) for rubric, judgement in by_rubric.items()}
            for key, by_rubric in document["judgements"].items()
        },
        name=document["name"],
    )
    if not run.compute_metrics() or len(run.all_answers) != len(run.variants) * len(run.tickets):
        raise ValueError("answers are missing")
    return run


def _encode_run(run: BenchRun) -> Document:
    return {
        "time": run.time.isoformat(),
        "file": run.file,
        "settings": {"model": run.settings.model, "small_model": run.settings.small_model},
        "variants": run.variants,
        "tickets": [{"text": ticket.text, "routes": ticket.routes, "facts": ticket.facts} for ticket in run.tickets],
        "available": run.available_count,
        "outcomes": {key: outcome.to_json() for key, outcome in run.outcomes.items()},
        **({"lists_routes": True} if run.lists_routes else {}),
        "judge": run.judge,
        "judgements": {
            key: {rubric: judgement.to_json() for rubric, judgement in by_rubric.items()}
            for key, by_rubric in run.judgements.items()
        },
        "name": run.name,
    }


_FORMAT = StoredFormat(version=1, encode=_encode_run, decode=_decode_run)


def _open_store(
    workspace: WorkspacePaths, name: str, on_notice: Callable[[str], None]
) -> VersionedJsonStore[BenchRun, None]:
    return VersionedJsonStore(
        workspace=workspace, name=f"{_DIRECTORY_NAME}/{name}.json", format=_FORMAT, default=None, on_notice=on_notice
    )


def save_run(context: ExperimentContext, run: BenchRun) -> BenchRun:
    """Return `run` with its `name` set, or with an empty `name` if saving failed."""
    generated_name = f"{Path(run.file).stem}-{time.strftime('%Y%m%d-%H%M')}-{os.urandom(2).hex()}"
    named_run = replace(run, name=run.name or generated_name)
    try:
        _open_store(context.workspace, named_run.name, context.on_notice).update(lambda _: named_run)
    except OSError as error:
        context.on_notice(f"This run was not saved. {explain_os_error(error).cause}")
        return replace(run, name="")
    return named_run


def list_saved_run_names(workspace: WorkspacePaths) -> list[str]:
    """Return the names, newest first."""
    files = (workspace.state_directory / _DIRECTORY_NAME).glob("*.json")
    return [path.stem for path in sorted(files, key=lambda path: path.stat().st_mtime_ns, reverse=True)]


def load_run(workspace: WorkspacePaths, name: str | None, on_notice: Callable[[str], None]) -> BenchRun:
    """Load the run `name`, or the newest run if `name` is None."""
    names = list_saved_run_names(workspace)
    if not names:
        raise SetupError("No bench run is saved here.", "Run `routelings bench` first.")
    if name and name not in names:
        raise SetupError(f"No bench run is saved as {name}.", "`routelings bench --list` names them.")
    run = _open_store(workspace, name or names[0], on_notice).read()
    if run is None:
        raise SetupError(f"The run {name or names[0]} cannot be read.", "Run the bench again, or name another run.")
    return _redact_run(run)


def _redact_run(run: BenchRun) -> BenchRun:
    """A file may predate a secret pattern. Answers are keyed by ticket text, so their keys change with it."""
    redactor = ExperimentRedactor()
    new_keys = {
        compute_answer_key(variant, ticket.text): compute_answer_key(variant, redactor.redact_text(ticket.text))
        for variant in run.variants
        for ticket in run.tickets
    }
    return replace(
        run,
        tickets=[
            BenchTicket(
                text=redactor.redact_text(ticket.text),
                routes=redactor.redact_texts(ticket.routes),
                facts=redactor.redact_texts(ticket.facts),
            )
            for ticket in run.tickets
        ],
        outcomes={new_keys.get(key, key): redactor.redact_outcome(outcome) for key, outcome in run.outcomes.items()},
        judgements={
            new_keys.get(key, key): {
                rubric: replace(judgement, reason=redactor.redact_text(judgement.reason))
                for rubric, judgement in by_rubric.items()
            }
            for key, by_rubric in run.judgements.items()
        },
    )
