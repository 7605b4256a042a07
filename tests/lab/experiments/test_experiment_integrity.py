"""Eval and bench never score a fallback or a held-out row, leak a secret, or pay twice."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from routelings.core.errors import SetupError
from routelings.core.suggestions import Suggestion
from routelings.lab.experiments.bench.document import build_bench_document
from routelings.lab.experiments.bench.results import compute_answer_key
from routelings.lab.experiments.bench.store import load_run
from routelings.lab.experiments.evaluation.document import build_eval_document, build_prediction_document
from routelings.lab.experiments.evaluation.scores import FALLBACK
from routelings.runner.jobs import JobCancelledError, JobFailedError
from routelings.runner.worker import WorkerClient
from routelings.tui.lab.suggestion_texts import SUGGESTION_TEXTS, format_note
from routelings.views.bench import render_bench_report
from routelings.views.eval import render_eval_report, render_predictions

from tests.support.lab import CLASSIFIER_ROUTER, FIRST_WORD_ROUTER, build_billing_rows, render_to_text
from tests.support.provider_mock import MOCK_API_KEY, FaultResponse

# Falls back to `general`, raises after its route, or routes to the first word.
UNRELIABLE_ROUTER = """
async def handle(query):
    if "invalid" in query:
        print("[route] general (fallback)  no usable answer")
    elif "raise" in query:
        raise ValueError("no")
    else:
        print(f"[route] {query.split()[0]}")
"""
MIXED_ROWS = [("general one", "general"), ("invalid two", "general"), ("invalid three", "billing")]
UNCONFIGURED_KEY = "sk-" + "a1B2c3D4" * 4


def test_a_fallback_is_not_a_prediction_of_the_default_route(harness):
    harness.write_router(UNRELIABLE_ROUTER, MIXED_ROWS)
    report = harness.run_eval()
    document = build_eval_document(report)
    assert (document["right"], document["fallbacks"], document["no_route"], document["errors"]) == (1, 2, 0, 0)
    assert [(route["label"], route["sent"], route["precision"], route["recall"]) for route in document["routes"]] == [
        ("billing", 0, None, 0),
        ("general", 1, 1, 0.5),
    ]
    assert report.scores.confusion == {("general", "general"): 1, ("general", FALLBACK): 1, ("billing", FALLBACK): 1}
    assert [(row["routed"], row["right"], row["fallback"]) for row in document["wrong"]] == [((), False, True)] * 2
    text = render_to_text(render_eval_report(report))
    assert "2 fell back" in text
    assert "Fallbacks" in text
    assert "Misroutes" not in text


@pytest.mark.parametrize("gate", [(), ("--min-accuracy", "0.9")])
def test_an_eval_of_only_fallbacks_fails(run_cli, harness, gate):
    harness.write_router(UNRELIABLE_ROUTER, [("invalid one", "general"), ("invalid two", "general")])
    result = run_cli("eval", "router.py", "cases.csv", "--json", *gate)
    assert (result.returncode, json.loads(result.stdout)["accuracy"]) == (1, 0)


def test_a_fallback_is_incorrect_in_the_previous_run_too(harness):
    harness.write_router(UNRELIABLE_ROUTER, MIXED_ROWS)
    harness.run_eval()
    harness.write_router("async def handle(query):\n    print('[route] general')")
    report = harness.run_eval()
    assert [result.case.text for result in report.comparison.fixed] == ["invalid two"]
    assert "was (fallback), now general" in render_to_text(render_eval_report(report))


def test_neither_a_fallback_nor_an_error_fills_a_label(harness):
    harness.write_router(UNRELIABLE_ROUTER, [("billing one", ""), ("invalid two", ""), ("raise three", "")])
    output = harness.workspace.root / "out.csv"
    report = harness.run_prediction(output)
    assert output.read_text().splitlines()[1:] == [
        "billing one,billing,true,",
        "invalid two,,false,",
        "raise three,,false,",
    ]
    document = build_prediction_document(report)
    assert (document["predicted"], document["fallbacks"], document["errors"]) == (1, 1, 1)
    assert "fell back" in render_to_text(render_predictions(report))


@pytest.mark.parametrize("command", ["run_eval", "run_bench"])
def test_an_outage_reports_the_calls_made(harness, provider, command):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(5))
    provider.script += [None, None]
    provider.responder = lambda request: FaultResponse(503, headers={"Retry-After": "0"})
    with pytest.raises(JobFailedError) as failure:
        getattr(harness, command)(concurrency=1)
    assert len(provider.requests) > 3
    assert f"This run made {len(provider.requests)} model calls." in failure.value.problem.message


def test_a_provider_error_fills_no_label_and_exits_with_2(run_cli, harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, [(f"question {index:02}", "") for index in range(10)])
    outage = FaultResponse(500, headers={"Retry-After": "0"})
    provider.responder = lambda request: outage if "question 05" in json.dumps(request.body) else None
    result = run_cli("eval", "router.py", "cases.csv", "--predict", "out.csv", "--yes", "--json")
    document = json.loads(result.stdout)
    assert (result.returncode, document["predicted"], document["spending"]["calls"]) == (2, 9, len(provider.requests))
    assert "question 05,,false," in (harness.workspace.root / "out.csv").read_text()


def test_bench_counts_fallbacks_separately(harness):
    harness.write_router(UNRELIABLE_ROUTER, MIXED_ROWS)
    report = harness.run_bench()
    document = build_bench_document(report)
    assert (document["variants"][0]["routing_accuracy"], document["variants"][0]["fallbacks"]) == (1 / 3, 2)
    assert [(row["routed"], row["fallback"]) for row in document["answers"]][:2] == [(("general",), False), ((), True)]
    assert "fallbacks" in render_to_text(render_bench_report(report.run))


def test_eval_and_bench_agree_on_which_routes_are_correct(harness):
    harness.write_router(
        UNRELIABLE_ROUTER, [("a,b one", "a|b"), ("a two", "a|b"), ("A three", "a"), ("invalid", "general")]
    )
    expected = [True, False, True, False]
    assert [result.is_correct for result in harness.run_eval().scores.results] == expected
    assert [answer.is_correct for answer in harness.run_bench().run.all_answers] == expected


@pytest.mark.parametrize("command", ["plan_eval", "plan_bench"])
def test_held_out_rows_in_the_data_are_excluded(harness, command):
    harness.write_router(FIRST_WORD_ROUTER)
    harness.write_file(
        "cases.csv", f"text,label\nbilling tuning,billing\nBilling  held out! {UNCONFIGURED_KEY},billing\n"
    )
    (harness.workspace.root / "router.data").mkdir()
    final_path = harness.write_file("router.data/final.csv", "text,label\nbilling held out [hidden],billing\n")
    plan = getattr(harness, command)()
    assert [case.text for case in plan.cases] == ["billing tuning"]
    (note,) = (note for note in plan.notes if "1 row excluded: held out in router.data/final.csv" in note)
    assert "--final" in note
    assert "--final" not in format_note(note)
    with pytest.raises(SetupError, match="Every case is held out"):
        getattr(harness, command)(data=final_path)


@pytest.mark.parametrize("command", ["plan_eval", "plan_bench"])
def test_numeric_labels_take_the_spelling_of_the_routes(harness, command):
    router = CLASSIFIER_ROUTER.replace("billing", "1").replace("technical", "2")
    harness.write_router(router, [("I want a refund", "1.0"), ("The app crashes", "2.0")])
    assert [case.labels for case in getattr(harness, command)(label="label").cases] == [("1",), ("2",)]


def test_the_app_has_its_own_wording_of_every_suggestion():
    assert set(SUGGESTION_TEXTS) == set(Suggestion)
    assert not any("--" in text for text in SUGGESTION_TEXTS.values())


def test_the_router_receives_a_secret_and_no_output_holds_it(harness, provider):
    texts = [f"my key {MOCK_API_KEY} fails", f"so does {UNCONFIGURED_KEY}"]
    harness.write_router(CLASSIFIER_ROUTER)
    harness.write_file(
        "cases.csv", f"text,label\n{texts[0]},technical\n{texts[1]},technical\nunlabelled {MOCK_API_KEY},\n"
    )
    root = harness.workspace.root

    def echo_secrets(request):
        echo = " and ".join(texts)
        return {"reasoning": echo, "route": "billing"} if request.tools or request.schema else echo

    provider.responder = echo_secrets
    report = harness.run_eval(export=root / "out-eval.csv")
    received = json.dumps([request.body for request in provider.requests])
    assert all(text in received for text in texts)
    bench_report = harness.run_bench(export=root / "out-bench.json")
    outputs = [
        render_to_text(render_eval_report(report, show_all=True), 200),
        json.dumps(build_eval_document(report)),
        json.dumps(build_bench_document(bench_report)),
        json.dumps(build_prediction_document(harness.run_prediction(root / "out-predict.csv"))),
        *(path.read_text() for path in (*root.glob("out-*"), *root.glob(".routelings/**/*.json*"))),
    ]
    assert len(outputs) >= 10
    assert "my key [hidden] fails" in outputs[0]
    assert [output for output in outputs if MOCK_API_KEY in output or UNCONFIGURED_KEY in output] == []


def test_a_secret_in_an_older_saved_bench_is_redacted_on_loading(harness):
    harness.write_router(FIRST_WORD_ROUTER, [("billing SECRET", "billing")])
    path = harness.workspace.state_directory / "benches" / f"{harness.run_bench().run.name}.json"
    old_key = compute_answer_key("router", f"billing {UNCONFIGURED_KEY}")
    content = path.read_text().replace(compute_answer_key("router", "billing SECRET"), old_key)
    path.write_text(content.replace("SECRET", UNCONFIGURED_KEY))
    (answer,) = load_run(harness.workspace, None, pytest.fail).all_answers
    assert (answer.ticket.text, answer.outcome.answer) == ("billing [hidden]", "an answer")


@pytest.fixture(scope="module")
def second_worker():
    with WorkerClient() as worker:
        yield worker


@pytest.mark.parametrize(
    ("command", "options", "expected_calls"),
    [("run_eval", {}, 3), ("run_eval", {"fresh": True}, 3), ("run_bench", {"judge": "openai-chat:judge"}, 6 + 9)],
)
def test_the_second_of_two_identical_runs_waits_and_pays_nothing(
    harness, provider, second_worker, command, options, expected_calls
):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(3))
    verdict = {"reason": "fine", "pass": True, "score": 1}
    provider.responder = lambda request: verdict if request.body["model"] == "judge" else None
    run = getattr(harness, command)
    is_waiting = threading.Event()
    second_runs = []

    def start_second_run(request):
        context = harness.create_context(worker=second_worker, on_notice=lambda notice: is_waiting.set())
        second_runs.append(executor.submit(run, context, **options))
        return is_waiting.wait(60)

    with ThreadPoolExecutor() as executor:
        run(harness.create_context(request_consent=start_second_run), **options)
        assert second_runs[0].result().problem is None
    assert len(provider.requests) == expected_calls
    run(**options)  # a later run is a new measurement
    assert len(provider.requests) == 2 * expected_calls


def test_a_run_that_finishes_while_another_is_planned_is_reused(harness, provider, monkeypatch):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(3))
    call = harness.worker.run_job

    def finish_another_run_first(*arguments):
        monkeypatch.setattr(harness.worker, "run_job", call)
        harness.run_eval()
        return call(*arguments)

    monkeypatch.setattr(harness.worker, "run_job", finish_another_run_first)
    report = harness.run_eval()
    assert (report.scores.correct_count, len(provider.requests)) == (3, 3)
    assert "identical concurrent run" in report.plan.notes[-1]


def test_waiting_for_an_identical_run_can_be_cancelled(harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(1))

    def cancel_second_run(request):
        with pytest.raises(JobCancelledError):
            harness.run_eval(harness.create_context(is_cancelled=lambda: bool(harness.notices)))
        return True

    harness.run_eval(harness.create_context(request_consent=cancel_second_run))
    assert len(provider.requests) == 1
