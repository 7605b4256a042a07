import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from routelings.datasets.cases import read_cases
from routelings.datasets.export import export_rows
from routelings.lab.experiments.bench.document import build_bench_document
from routelings.lab.experiments.consent import SpendingDeclinedError
from routelings.lab.experiments.evaluation.document import build_eval_document
from routelings.lab.playground.jobs import PlaygroundQuery
from routelings.lab.playground.playground import Playground
from routelings.lab.scaffold.create import ScaffoldOptions, create_router
from routelings.lab.scaffold.layout import get_cases_path, get_data_directory
from routelings.lab.scaffold.retrain import NoClassifierError, RetrainOptions, retrain_router
from routelings.lab.scaffold.source import generate_trained_router_source
from routelings.models.settings import Settings
from routelings.runner.jobs import JobFailedError
from routelings.views.eval import render_eval_report
from routelings.views.explanation import render_trained_decision

from tests.support.lab import FIRST_WORD_ROUTER, render_to_text
from tests.support.provider_mock import FaultResponse

pytestmark = pytest.mark.slow

TEMPLATES = ("{}", "Hello, {}", "{} again", "Since Monday {}, says Zelda Quimby")
TOPICS = {
    "billing": ("I was charged twice", "my invoice is wrong", "the invoice shows a double charge", "refund the charge"),
    "crashes": ("the app crashes", "the app shows an error", "an error crashes the page", "the screen freezes"),
    "parcels": ("my parcel is late", "where is my parcel", "the delivery is late", "track the delivery"),
    "sign-in": ("I cannot log in", "my login is locked", "unlock my account", "I cannot log in to my account"),
}
ROWS = [(template.format(text), label) for label, texts in TOPICS.items() for text in texts for template in TEMPLATES]


def write_dataset(harness, rows, name="cases.csv"):
    export_rows(harness.workspace.root / name, ("text", "label"), rows)
    return read_cases(harness.workspace.root / name)


def create_trained_router(harness, rows=ROWS):
    root = harness.workspace.root
    options = ScaffoldOptions(
        router=root / "router.py", dataset=write_dataset(harness, rows), root=root, settings=Settings()
    )
    return create_router(options, harness.worker.run_job).router


def retrain(harness, **options):
    root = harness.workspace.root
    return retrain_router(RetrainOptions(router=root / "router.py", root=root, **options), harness.worker.run_job)


def edit_source(router, pattern, replacement):
    source, replacement_count = re.subn(pattern, replacement, router.read_text(), count=1, flags=re.DOTALL)
    assert replacement_count
    router.write_text(source)


def set_threshold(router, threshold):
    edit_source(router, r"THRESHOLD = [\d.]+", f"THRESHOLD = {threshold}")


def delete_route(router, label):
    edit_source(router, rf'    "{label}": Route\(.*?\n    \),\n', "")


@pytest.fixture
def router(harness):
    return create_trained_router(harness)


def test_committed_files_hold_no_ticket_text_and_eval_reports_the_classifier(harness, router):
    assert b"Quimby" not in router.read_bytes() + router.with_suffix(".classifier").read_bytes()
    report = harness.run_eval(data=None)
    document = build_eval_document(report)
    assert (document["cases"], document["out_of_fold"], document["llm_share"]) == (52, 52, 0)
    assert document["accuracy"] > 0.9
    assert document["tfidf_baseline"]["accuracy"] > document["baseline"]["accuracy"]
    assert 0 < document["threshold"]["coverage"] <= 1
    assert all("strongest words" in result.outcome.reasoning for result in report.scores.results if result.is_correct)
    text = render_to_text(render_eval_report(report))
    assert all(part in text for part in ("TF-IDF", "coverage", "scored out of fold", "Learning curve"))


def test_random_labels_never_score_above_chance(harness):
    random = Random(0)
    words = ["".join(random.choices("abcdefghiklmnoprstu", k=7)) for _ in range(240)]
    rows = [(" ".join(words[index::80]), "abcd"[index % 4]) for index in range(80)]
    router = create_trained_router(harness, rows)
    assert harness.run_eval(data=None, final=True).scores.out_of_fold_count == 0
    retrain(harness, include_final=True)
    final_scores = harness.run_eval(data=None, final=True).scores
    assert final_scores.out_of_fold_count == len(final_scores.results) == 16
    shutil.rmtree(get_data_directory(router))  # as in a checkout
    write_dataset(harness, [(f"{text.upper()}!", label) for text, label in rows])
    scores = harness.run_eval().scores
    assert scores.out_of_fold_count == 80
    assert max(scores.accuracy, final_scores.accuracy) < 0.6


def test_two_rows_a_route_and_several_labels_a_row_are_enough(harness):
    rows = [(text, label) for label, texts in TOPICS.items() for text in texts[:2]]
    create_trained_router(harness, [*rows, ("my parcel is late and I was charged twice", ("parcels", "billing"))])
    scores = harness.run_eval(data=None).scores
    assert len(scores.routed) == scores.out_of_fold_count == 7  # two labels have a third row, which is final


async def test_classify_returns_the_confidence_that_eval_measured(harness, router):
    classify = runpy.run_path(str(router))["classify"]
    result = harness.run_eval(data=None, final=True).scores.results[0]
    decision = await classify(result.case.text)
    assert ((decision.route,), decision.confidence) == (result.predicted, result.outcome.confidence)
    decision = await classify("")
    assert (decision.unsure, decision.fallback) == (True, False)


def test_preview_explains_the_route_even_with_a_paid_model(harness, router, provider):
    set_threshold(router, 0)
    playground = Playground(harness.workspace, harness.workspace.resolve_target(str(router)))
    job = playground.build_job(
        Settings(model="openai-chat:mock"), [PlaygroundQuery("My invoice is wrong", {})], mode="preview"
    )
    [route] = harness.worker.run_job(job).query_results[0].record.routes
    assert route.labels == ("billing",)
    assert "invoice" in route.reasoning
    assert "invoice" in render_to_text(render_trained_decision(route.classification))
    assert provider.requests == []


def test_only_unsure_cases_reach_the_llm_with_only_the_candidate_routes(harness, router, request):
    confidences = sorted(result.outcome.confidence for result in harness.run_eval(data=None).scores.results)
    set_threshold(router, confidences[5])
    provider = request.getfixturevalue("provider")
    with pytest.raises(SpendingDeclinedError):
        harness.run_eval(harness.create_context(consent=False), data=None)
    report = harness.run_eval(data=None)
    assert len(provider.requests) == 5
    assert (report.scores.llm_share, report.threshold_score.coverage) == (5 / 52, 47 / 52)
    assert {
        sum(label in json.dumps(sent.body) for label in ("- billing:", "- crashes:", "- parcels:", "- sign-in:"))
        for sent in provider.requests
    } == {2}

    variants = {scores.variant: scores for scores in harness.run_eval(data=None, compare=True).variants}
    assert {name: scores.llm_share for name, scores in variants.items()} == {
        "cascade": 5 / 52,
        "trained": 0,
        "prompt-only": 1,
    }
    assert (variants["prompt-only"].accuracy, variants["trained"].mean_cost) == (0.25, 0)
    assert len(provider.requests) == 5 + 5 + 52

    document = build_bench_document(harness.run_bench(data=None, sample=4))
    assert [(metrics["variant"], metrics["llm_share"]) for metrics in document["variants"]][:2] == [
        ("trained", 0),
        ("prompt-only", 1),
    ]
    assert any("out of fold" in caveat for caveat in document["caveats"])


def test_outage_stops_the_run_and_a_fallback_is_not_a_prediction(harness, router, provider):
    set_threshold(router, 2)
    provider.responder = lambda request: FaultResponse(401)
    with pytest.raises(JobFailedError):
        harness.run_eval(data=None, sample=2)
    provider.responder = lambda request: {"reasoning": "none", "route": "no such route"}
    scores = harness.run_eval(data=None, sample=2).scores
    assert (len(scores.fallbacks), scores.correct_count) == (2, 0)


def test_deleted_route_is_reported_fails_the_gates_and_stays_deleted(harness, router):
    baseline = router.with_name("baseline.json")
    harness.run_eval(data=None, save_baseline=baseline)
    delete_route(router, "parcels")
    report = harness.run_eval(data=None, min_accuracy=0.1, regression_baseline=baseline)
    assert [(gate.name, gate.has_passed) for gate in report.gates] == [("routes", False), ("fail_on_regression", False)]
    assert 'the router has no route "parcels"' in report.plan.notes[-1]
    assert "disagree" in report.scores.results[0].outcome.reasoning
    for _ in range(2):
        assert "parcels" not in retrain(harness).routes
    assert "parcels" not in router.read_text()
    assert harness.plan_eval(data=None).job.metadata.route_mismatch == ""


def test_retraining_adds_routes_and_preserves_edits_and_corrections(harness, router):
    set_threshold(router, 0.123)
    edit_source(router, 'description=""', 'description="mine"')
    source = router.read_text()
    cases_path = get_cases_path(router)
    first, *others = read_cases(cases_path).cases
    export_rows(
        cases_path, ("text", "label"), [(first.text, "parcels"), *((case.text, case.labels) for case in others)]
    )
    legal_rows = [(template.format("my lawyer will sue you"), "legal") for template in TEMPLATES]
    result = retrain(harness, dataset=write_dataset(harness, ROWS + legal_rows))
    assert (result.added_routes, result.threshold, result.merge.kept_correction_count) == (["legal"], 0.123, 1)
    assert read_cases(cases_path).cases[0].labels == ("parcels",)
    assert first.text in [suspect["text"] for suspect in result.report.to_document()["suspect_labels"]]
    assert first.text in [suspect.text for suspect in harness.run_eval(data=None).suspects]
    delete_route(router, "legal")
    assert router.read_text() == source
    assert f"THRESHOLD = {retrain(harness, precision=0.9).threshold} " in router.read_text()
    assert "0.123" not in router.read_text()


def test_damaged_classifier_is_named_and_train_replaces_it(harness, router):
    router.with_suffix(".classifier").write_bytes(b"damaged")
    with pytest.raises(JobFailedError, match=r"router\.classifier is damaged"):
        harness.run_eval(data=None)
    retrain(harness)
    assert harness.run_eval(data=None, sample=4).has_passed


def test_router_without_a_classifier_is_not_trained(harness):
    harness.write_router(FIRST_WORD_ROUTER)
    with pytest.raises(NoClassifierError):
        retrain(harness)


def test_train_command_rebuilds_a_checkout_and_redacts_suspects(harness, router, run_cli):
    shutil.rmtree(get_data_directory(router))
    secret = "sk-" + "x7" * 15
    path = harness.write_file(
        "export.csv", (harness.workspace.root / "cases.csv").read_text() + f"my invoice is wrong {secret},crashes\n"
    )
    result = run_cli("train", router, path, "--all", "--json")
    document = json.loads(result.stdout)
    assert (document["includes_final"], document["merge"]["added"]) == (True, 65)
    assert [suspect["text"] for suspect in document["suspect_labels"]] == ["my invoice is wrong [hidden]"]


@pytest.mark.parametrize("command", [["check"], ["format", "--diff"]])
def test_generated_source_passes_ruff(tmp_path, command):
    path = tmp_path / "made.py"
    path.write_text(generate_trained_router_source(path, ['Billing, "refunds"', "b"], threshold=0.5), encoding="utf-8")
    ruff = [sys.executable, "-m", "ruff", *command, "--config", Path(__file__).parents[3] / "pyproject.toml"]
    result = subprocess.run([*ruff, "--no-cache", path], capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout
