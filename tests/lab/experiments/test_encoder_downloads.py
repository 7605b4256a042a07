"""A batch loads the optional encoders that it needs before its first request."""

import pytest
from routelings.lab.experiments import handlers
from routelings.lab.experiments.inspection import inspect_router
from routelings.lab.experiments.jobs import InspectRouterJob, RunTasksJob
from routelings.lab.experiments.task import BatchTask
from routelings.models.current import override_models
from routelings.models.local.catalog import LARGE_ENCODER, MULTILINGUAL_ENCODER
from routelings.models.matcher import encoder_selection
from routelings.models.settings import Settings
from routelings.runner.jobs import FreeTextPolicy, StopAt

from tests.support.lab import CLASSIFIER_ROUTER

pytestmark = pytest.mark.slow

ENGLISH_TASK = BatchTask(key="english", text="Where is my invoice?")
GERMAN_TASK = BatchTask(key="german", text="Wo ist meine Rechnung?")
FOLLOW_UP_TASK = BatchTask(key="follow-up", text="PDF?", history=((GERMAN_TASK.text, "billing", "-"),))
GERMAN_ROUTER = CLASSIFIER_ROUTER.replace(
    "invoices and refunds", "Fragen zu einer Rechnung oder zu der Zahlung"
).replace("crashes and bugs", "Fehler, wenn etwas nicht geht")
FREE_TEXT_ROUTER = (
    CLASSIFIER_ROUTER.replace("output_type=Triage, ", "")
    .replace("verdict.route", "'billing'")
    .replace("verdict.reasoning", "verdict")
)


@pytest.mark.parametrize(
    ("source", "spec", "task", "expected_encoders"),
    [
        pytest.param(CLASSIFIER_ROUTER, "builtin", ENGLISH_TASK, [], id="english"),
        pytest.param(CLASSIFIER_ROUTER, "builtin", GERMAN_TASK, [MULTILINGUAL_ENCODER], id="query"),
        pytest.param(CLASSIFIER_ROUTER, "builtin", FOLLOW_UP_TASK, [MULTILINGUAL_ENCODER], id="history"),
        pytest.param(GERMAN_ROUTER, "builtin", ENGLISH_TASK, [MULTILINGUAL_ENCODER], id="prompt"),
        pytest.param(CLASSIFIER_ROUTER, "builtin:large", ENGLISH_TASK, [LARGE_ENCODER], id="large"),
        pytest.param(FREE_TEXT_ROUTER, "builtin:large", GERMAN_TASK, [], id="no-classifier"),
    ],
)
async def test_only_required_encoders_are_preloaded(tmp_path, monkeypatch, source, spec, task, expected_encoders):
    path = tmp_path / "router.py"
    path.write_text(source, encoding="utf-8")
    options = {"root": tmp_path, "path": path, "settings": Settings(model=spec), "stop_at": StopAt.FIRST_ROUTE}
    with override_models(options["settings"]):
        metadata = await inspect_router(InspectRouterJob(**options), lambda event: None)
    loaded_encoders = []
    monkeypatch.setattr(encoder_selection, "preload_encoder", loaded_encoders.append)
    monkeypatch.setattr(encoder_selection, "_last_failure", None)
    job = RunTasksJob(metadata=metadata, tasks=[ENGLISH_TASK, task], free_text_policy=FreeTextPolicy.NEVER, **options)
    await handlers._preload_models(job)
    assert loaded_encoders == expected_encoders
