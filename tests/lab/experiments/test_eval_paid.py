"""Spending, rate limits, outages and resuming, against a mock provider."""

import json
import threading
import time

import pytest
from routelings.lab.experiments.consent import SpendingDeclinedError
from routelings.models.providers.catalog import PROVIDERS
from routelings.runner.jobs import JobCancelledError, JobFailedError

from tests.support.lab import CLASSIFIER_ROUTER, build_billing_rows
from tests.support.provider_mock import MOCK_API_KEY, FaultResponse, ProviderMock

RETRY_IMMEDIATELY = {"Retry-After": "0"}
ERROR_SUPPRESSING_ROUTER = (
    CLASSIFIER_ROUTER.replace("async def handle", "async def route")
    + """
async def handle(query):
    try:
        return await route(query)
    except Exception:
        print("[route] technical (fallback)")
"""
)


def contains_text(request, text):
    return text in json.dumps(request.body)


def interrupt_eval(harness, provider, answer_count):
    provider.script += [None] * answer_count + [FaultResponse(401)]
    with pytest.raises(JobFailedError, match="refused the key"):
        harness.run_eval(concurrency=1)
    provider.requests.clear()


def test_a_plan_samples_estimates_and_spends_nothing(harness, provider):
    harness.write_env(provider.build_environment(PROVIDERS["openai"].example_spec))
    harness.write_router(
        CLASSIFIER_ROUTER, build_billing_rows(300) + [(f"crash {number}", "technical") for number in range(100)]
    )
    plan = harness.plan_eval()
    assert sum(case.labels == ("technical",) for case in plan.cases) == 50
    assert (len(plan.cases), plan.available_count, plan.estimates[0].call_count) == (200, 400, 200)
    assert 0 < plan.estimates[0].cost < 1
    with pytest.raises(SpendingDeclinedError):
        harness.run_eval(harness.create_context(consent=False))
    assert provider.requests == []


def test_only_the_classifier_is_paid_for_and_a_repeated_text_only_once(harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(5) * 2)
    report = harness.run_eval()
    assert (report.scores.correct_count, len(provider.requests), report.spending.call_count) == (10, 5, 5)
    assert not any(contains_text(request, "as a specialist") for request in provider.requests)
    assert (report.plan.estimates[0].cost, report.spending.cost) == (None, None)  # the mock model has no list price


@pytest.mark.parametrize(
    ("removed_code", "calls"), [("print(", 3), ("verdict = (await triage.run(query)).output\n    print(", 0)]
)
def test_a_router_that_prints_no_route_pays_no_specialist(harness, provider, removed_code, calls):
    harness.write_router(CLASSIFIER_ROUTER.replace(removed_code, "# "), build_billing_rows(3))
    assert len(harness.run_eval().scores.missing_routes) == 3
    assert len(provider.requests) == calls


def test_a_free_text_classifier_reaches_the_provider(harness, provider):
    router = """
    from pydantic_ai import Agent
    from routelings import model

    async def handle(query):
        label = (await Agent(model).run(query)).output
        if label == "billing":
            print("[route] billing")
        return (await Agent(model).run(query)).output
    """
    harness.write_router(router, build_billing_rows(3))
    provider.responder = lambda request: "billing"
    assert (harness.run_eval().scores.correct_count, len(provider.requests)) == (3, 3)


@pytest.mark.parametrize("model_expression", ['"openai-chat:mock"', 'get_model("openai-chat:mock")'])
def test_a_provider_named_in_the_file_needs_approval_too(harness, provider, model_expression):
    harness.write_env(provider.build_environment() | {"ROUTELINGS_MODEL": "builtin"})
    router = ERROR_SUPPRESSING_ROUTER.replace("import model", f"import get_model\nmodel = {model_expression}")
    harness.write_router(router, build_billing_rows(2))
    assert harness.plan_eval().estimates[0].call_count == 2
    assert provider.requests == []
    assert harness.run_eval().scores.correct_count == 2


def test_a_provider_that_only_some_queries_reach_is_refused_without_approval(harness, provider):
    harness.write_env(provider.build_environment() | {"ROUTELINGS_MODEL": "builtin"})
    router = ERROR_SUPPRESSING_ROUTER.replace("triage.run(query)", "triage.run(query, model=pick(query))")
    harness.write_router(
        router + "def pick(query):\n    return 'openai-chat:mock' if '004' in query else None", build_billing_rows(5)
    )
    with pytest.raises(JobFailedError, match="--yes"):
        harness.run_eval(harness.create_context(consent=False))
    assert provider.requests == []


def test_a_missing_key_is_reported_during_planning(harness):
    harness.write_env({"ROUTELINGS_MODEL": PROVIDERS["anthropic"].example_spec})
    harness.write_router(ERROR_SUPPRESSING_ROUTER, build_billing_rows(2))
    with pytest.raises(JobFailedError, match="ANTHROPIC_API_KEY") as failure:
        harness.plan_eval()
    assert failure.value.problem.kind == "setup"


@pytest.mark.parametrize("status", [400, 401, 404, 429, 500, 503])
def test_a_failing_provider_is_no_misroute_even_if_the_router_hides_it(harness, provider, status):
    harness.write_router(ERROR_SUPPRESSING_ROUTER, build_billing_rows(100))
    provider.responder = lambda request: FaultResponse(status, headers=RETRY_IMMEDIATELY, message=f"no, {MOCK_API_KEY}")
    with pytest.raises(JobFailedError) as failure:
        harness.run_eval()
    assert failure.value.problem.kind == "setup"
    assert MOCK_API_KEY not in failure.value.problem.summary
    assert len(provider.requests) < 30
    assert harness.plan_eval().resumed == {}


def test_a_failure_of_a_provider_named_in_the_file_is_no_misroute(harness, provider):
    harness.write_env(provider.build_environment() | {"ROUTELINGS_MODEL": "builtin"})
    harness.write_router(
        ERROR_SUPPRESSING_ROUTER.replace("from routelings import model", "model = 'openai-chat:mock'"),
        build_billing_rows(9),
    )
    provider.responder = lambda request: FaultResponse(401)
    with pytest.raises(JobFailedError, match="refused the key"):
        harness.run_eval()
    assert len(provider.requests) == 1


def test_a_rejected_request_fails_only_its_case(harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(6))
    provider.responder = lambda request: FaultResponse(400) if contains_text(request, "005") else None
    scores = harness.run_eval().scores
    assert (scores.correct_count, [result.case.text for result in scores.errors]) == (5, ["billing question 005"])


def test_a_case_with_a_server_error_is_unscored_and_retried_on_resume(harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(12))
    provider.responder = lambda request: (
        FaultResponse(500, headers=RETRY_IMMEDIATELY) if contains_text(request, "005") else None
    )
    report = harness.run_eval()
    assert (report.scores.accuracy, report.unanswered_count, report.problem.kind) == (1, 1, "setup")
    provider.responder = lambda request: None
    provider.requests = []
    assert (harness.run_eval().scores.correct_count, len(provider.requests)) == (12, 1)


def test_concurrency_is_bounded(harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(10))
    provider.script.append(None)  # the first query runs alone
    barrier = threading.Barrier(3)
    running = []
    concurrency_samples = []

    def build_reply(request):
        running.append(request)
        barrier.wait(20)
        time.sleep(0.05)
        concurrency_samples.append(len(running))
        running.pop()

    provider.responder = build_reply
    assert harness.run_eval(concurrency=3).scores.correct_count == 10
    assert max(concurrency_samples) == 3


def test_a_rate_limit_is_retried_after_the_requested_delay(harness, provider):
    harness.write_router(ERROR_SUPPRESSING_ROUTER, build_billing_rows(4))
    times = []

    def build_reply(request):
        times.append(time.monotonic())
        return FaultResponse(429, headers={"Retry-After": "1"}) if len(times) == 2 else None

    provider.responder = build_reply
    assert harness.run_eval(concurrency=1).scores.correct_count == 4
    assert times[2] - times[1] >= 1
    assert any("rate limit" in getattr(event, "pause_reason", "") for event in harness.events)


def test_an_interrupted_run_resumes_without_paying_twice(harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(8))
    interrupt_eval(harness, provider, 5)
    assert harness.plan_eval(fresh=True).estimates[0].call_count == 8
    report = harness.run_eval()
    assert (report.plan.estimates[0].call_count, len(provider.requests), report.scores.correct_count) == (3, 3, 8)
    assert harness.plan_eval().resumed == {}


def test_a_cancelled_run_keeps_its_results(harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(8))
    provider.script += [None, None, FaultResponse(hang=True)]
    context = harness.create_context(is_cancelled=lambda: len(provider.requests) == 3)
    with pytest.raises(JobCancelledError):
        harness.run_eval(context, concurrency=1)
    assert len(harness.plan_eval().resumed) == 2


@pytest.mark.parametrize(
    "change", ["router", "module", "late import", "prompt", "data", "model", "server", "neighbour"]
)
def test_results_are_reused_only_while_the_fingerprint_is_unchanged(harness, provider, change):
    reads = "import pathlib, helper\nPROMPT += (pathlib.Path(__file__).parent / 'prompt.txt').read_text()\ntriage ="
    router = CLASSIFIER_ROUTER.replace("triage =", reads) + "def rarely():\n    import late\n"
    for name in ("helper.py", "late.py", "prompt.txt", "neighbour.py"):
        harness.write_file(name, "")
    harness.write_router(router, build_billing_rows(4))
    interrupt_eval(harness, provider, 2)
    with ProviderMock() as other:
        {
            "router": lambda: harness.write_router(router + "LIMIT = 2"),
            "module": lambda: harness.write_file("helper.py", "LIMIT = 2"),
            "late import": lambda: harness.write_file("late.py", "LIMIT = 2"),
            "prompt": lambda: harness.write_file("prompt.txt", " Think hard."),
            "data": lambda: harness.write_router(router, build_billing_rows(5)),
            "model": lambda: harness.write_env(provider.build_environment("openai-chat:another")),
            "server": lambda: harness.write_env(other.build_environment()),
            "neighbour": lambda: harness.write_file("neighbour.py", "LIMIT = 2"),
        }[change]()
        assert len(harness.plan_eval().resumed) == (2 if change == "neighbour" else 0)


def test_a_truncated_journal_resumes_and_quarantines_its_partial_line(harness, provider):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(5))
    interrupt_eval(harness, provider, 3)
    (journal,) = (harness.workspace.root / ".routelings" / "unfinished").iterdir()
    truncated = journal.read_bytes()[:-20]
    journal.write_bytes(truncated)
    assert (harness.run_eval().scores.correct_count, len(provider.requests)) == (5, 3)
    assert [path.read_bytes() for path in journal.parent.iterdir()] == [truncated.splitlines()[-1] + b"\n"]
    assert "Moved 1 damaged line" in harness.notices[0]


SDK_ROUTER = """
import openai

def ask(query):
    with openai.OpenAI() as client:
        return client.chat.completions.create(model="mock", messages=[{"role": "user", "content": query}])

async def async_ask(query):
    async with openai.AsyncOpenAI() as client:
        return await client.chat.completions.create(model="mock", messages=[{"role": "user", "content": query}])

async def handle(query):
    try:
        CALL
    except Exception:
        pass
    print("[route] billing")
"""


def write_sdk_router(harness, provider, call):
    harness.write_env(provider.build_environment() | {"ROUTELINGS_MODEL": "builtin"})
    harness.write_router(SDK_ROUTER.replace("CALL", call), build_billing_rows(5))


@pytest.mark.parametrize("call", ["ask(query)", "await async_ask(query)"])
def test_a_provider_sdk_needs_consent_and_has_unknown_cost(harness, provider, call):
    write_sdk_router(harness, provider, call)
    plan = harness.plan_eval()
    assert (plan.estimates[0].call_count, harness.plan_bench().estimates[0].call_count, provider.requests) == (5, 5, [])
    assert "not counted or priced" in plan.notes[-1]
    report = harness.run_eval()
    assert (report.scores.correct_count, len(provider.requests), report.spending) == (5, 5, None)
    run = harness.run_bench().run
    assert {outcome.cost for outcome in run.outcomes.values()} == {None}


def test_an_sdk_that_only_some_queries_reach_is_refused_without_approval(harness, provider):
    write_sdk_router(harness, provider, "'004' in query and await async_ask(query)")
    with pytest.raises(JobFailedError, match="--yes"):
        harness.run_eval(harness.create_context(consent=False))
    assert provider.requests == []


def test_a_file_that_needs_the_network_to_load_is_loaded_only_after_consent(harness, provider):
    write_sdk_router(harness, provider, "pass")
    harness.write_router(SDK_ROUTER.replace("CALL", "pass") + "ask('once')")
    for run in (harness.run_eval, harness.run_bench):
        with pytest.raises(SpendingDeclinedError):
            run(harness.create_context(consent=False))
    assert provider.requests == []

    requests = []
    report = harness.run_eval(harness.create_context(request_consent=lambda request: requests.append(request) or True))
    assert report.scores.correct_count == 5
    assert requests[0].estimates[0].unknown_reason == "The router uses the network while it loads."
    assert requests[1].estimates[0].call_count == 5
