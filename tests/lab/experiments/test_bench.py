import json
import textwrap

import pytest
from routelings.core.errors import SetupError
from routelings.lab.experiments.bench.catalog import resolve_bench_target
from routelings.lab.experiments.bench.caveats import build_caveats
from routelings.lab.experiments.bench.document import build_bench_document
from routelings.lab.experiments.bench.judging import judge_saved_run
from routelings.lab.experiments.bench.results import BenchReport, compute_fact_recall
from routelings.lab.experiments.bench.run import PartialResults
from routelings.lab.experiments.bench.store import load_run
from routelings.lab.experiments.consent import SpendingDeclinedError
from routelings.lab.experiments.context import BatchProgress
from routelings.lab.experiments.jobs import BenchTicket
from routelings.models.providers.catalog import PROVIDERS
from routelings.runner.jobs import JobFailedError
from routelings.views.bench import MetricsTable, render_bench_report
from routelings.views.experiment_progress import render_progress_line

from tests.support.lab import CLASSIFIER_ROUTER, FIRST_WORD_ROUTER, render_to_text
from tests.support.provider_mock import FaultResponse

JUDGE = "openai-chat:judge"
COLUMNS = ("text", "label", "facts")
TICKETS = [("I want a refund", "billing", "30 days|a month; manager"), ("It crashes", "technical", "logs")]
TWO_VARIANT_ROUTER = (
    CLASSIFIER_ROUTER
    + """
async def alone(query):
    return (await specialist.run(query)).output

VARIANTS = {"alone": alone, "routing": handle}
"""
)
MODEL_FREE_ROUTER = (
    FIRST_WORD_ROUTER
    + """
async def other(query):
    return f"another answer to {query}"

VARIANTS = {"first": handle, "second": other}
"""
)


def run_bench(harness, **options):
    return harness.run_bench(**options).run


def build_grade(score, passed=True):
    return {"reason": "because", "pass": passed, "score": score}


def test_quality_is_the_recall_of_expected_facts():
    ticket = BenchTicket(text="", facts=("30 days|30-day", "5-7", "Manager"))
    assert compute_fact_recall(ticket, "A 30\nDays rule; it takes 5–7 days.") == 2 / 3
    assert compute_fact_recall(BenchTicket(text=""), "anything") is None


def test_variants_are_measured_against_the_first(harness, provider):
    harness.write_router(TWO_VARIANT_ROUTER, TICKETS, COLUMNS)
    provider.responder = lambda request: None if request.tools or request.schema else "Within a month."
    plan = harness.plan_bench()
    assert [estimate.call_count for estimate in plan.estimates] == [6]
    with pytest.raises(SpendingDeclinedError):
        harness.run_bench(harness.create_context(consent=False))
    run = run_bench(harness)
    alone, routing = run.compute_metrics()
    assert (alone.routing_accuracy, alone.mean_calls, alone.quality, alone.mean_cost) == (None, 1, 0.25, None)
    assert (routing.routing_accuracy, routing.mean_calls, len(provider.requests)) == (0.5, 2, 6)
    assert 0 < routing.p50_seconds <= routing.p95_seconds
    text = render_to_text(render_bench_report(run))
    assert all(expected_text in text for expected_text in ("alone (baseline)", "×2", "unknown", "n/a"))
    assert "free" not in text
    assert "stand-in" not in text
    assert all(render_to_text(MetricsTable(event.run)) for event in harness.events if isinstance(event, PartialResults))


def test_builtin_models_are_costed_at_stand_in_prices(harness):
    router = CLASSIFIER_ROUTER + textwrap.dedent("""
        from routelings import small_model

        async def classify_on_large(query):
            return (await triage.run(query)).output.route

        async def classify_on_small(query):
            return (await triage.run(query, model=small_model)).output.route

        VARIANTS = {"large": classify_on_large, "small": classify_on_small}
    """)
    harness.write_router(router, TICKETS, COLUMNS)
    run = run_bench(harness)
    large, small = run.compute_metrics()
    assert large.mean_cost == small.mean_cost == 0
    assert large.mean_stand_in_cost == pytest.approx(large.mean_tokens * 5 / 1e6)
    assert small.mean_stand_in_cost == pytest.approx(small.mean_tokens * 0.25 / 1e6)
    text = render_to_text(render_bench_report(run))
    assert all(expected_text in text for expected_text in ("stand-in cost", "×0.05", "$0.25"))


def test_a_known_price_is_counted(harness, provider):
    harness.write_env(provider.build_environment(PROVIDERS["openai"].example_spec))
    harness.write_router(TWO_VARIANT_ROUTER, TICKETS, COLUMNS)
    alone, routing = run_bench(harness).compute_metrics()
    assert 0 < alone.mean_cost < routing.mean_cost


def test_a_note_reports_that_demo_tickets_are_the_default_data(harness):
    harness.write_router(FIRST_WORD_ROUTER, [("billing one", "billing")])
    assert "demo tickets" in harness.plan_bench(data=None).notes[0]
    assert not any("demo tickets" in note for note in harness.plan_bench().notes)


def test_the_desk_has_three_variants_and_uses_the_demo_tickets(harness, provider):
    plan = harness.plan_bench(target=resolve_bench_target(harness.workspace, None), data=None)
    assert (len(plan.task_keys), next(iter(plan.task_keys))) == (3, "generalist")
    assert len(plan.cases) == plan.available_count > 10
    assert any(ticket.facts for ticket in plan.cases)
    assert plan.estimates[0].call_count == 5 * len(plan.cases)


def test_a_file_without_variants_runs_alone_on_its_queries(harness):
    harness.write_router(FIRST_WORD_ROUTER + "QUERIES = ['billing one']")
    run = run_bench(harness, data=None)
    assert (run.variants, run.tickets) == (("router",), [BenchTicket(text="billing one")])
    assert "VARIANTS" in " ".join(build_caveats(run))


def test_the_built_in_models_never_answer_from_a_cache_and_get_their_caveats(harness):
    router = """
    from pydantic_ai import Agent
    from routelings import small_model
    from routelings.models.matcher import encoder
    from typing import Literal

    async def handle(query):
        remembered = encoder._embed_cached.cache_info().currsize
        label = (await Agent(small_model, output_type=Literal["billing", "technical"]).run(query)).output
        print(f"[route] {label}")
        reply = (await Agent(small_model).run(query, model_settings={"max_tokens": 2})).response
        return f"{reply.provider_details['cached']} {remembered}"

    VARIANTS = {"one": handle, "two": handle}
    """
    harness.write_router(router, TICKETS[:1], COLUMNS)
    run = run_bench(harness)
    assert [answer.outcome.answer for answer in run.all_answers] == ["False 0", "False 0"]
    caveats = " ".join(build_caveats(run))
    assert "no evidence about larger" in caveats
    assert '"one" and "two" tie' in caveats


def test_a_ticket_that_raises_scores_nothing_and_is_not_timed(harness):
    harness.write_router(MODEL_FREE_ROUTER.replace('return f"another', 'raise KeyError("x")  # '), TICKETS, COLUMNS)
    run = run_bench(harness)
    broken = run.compute_metrics()[1]
    assert (broken.error_count, broken.quality, broken.p50_seconds) == (2, 0, None)
    assert "KeyError" in render_to_text(render_bench_report(run))


def test_an_interrupted_bench_resumes(harness, provider):
    harness.write_router(TWO_VARIANT_ROUTER, TICKETS, COLUMNS)
    provider.script += [None, None, None, FaultResponse(401)]
    with pytest.raises(JobFailedError):
        run_bench(harness, concurrency=1)
    provider.requests.clear()
    assert (len(run_bench(harness).outcomes), len(provider.requests)) == (4, 3)


def test_a_saved_run_is_judged_without_running_it_again(harness, provider):
    harness.write_router(MODEL_FREE_ROUTER, TICKETS, COLUMNS)
    original = run_bench(harness)
    (harness.workspace.root / "router.py").unlink()
    saved = load_run(harness.workspace, None, pytest.fail)
    assert build_bench_document(BenchReport(run=saved)) == build_bench_document(BenchReport(run=original))
    with pytest.raises(SpendingDeclinedError):
        judge_saved_run(harness.create_context(consent=False), saved, JUDGE)
    provider.responder = lambda request: (
        build_grade(0.9) if "another" in json.dumps(request.body) else build_grade(0.2, passed=False)
    )
    judge_saved_run(harness.create_context(), saved, JUDGE)
    first, second = load_run(harness.workspace, original.name, pytest.fail).compute_metrics()
    assert (first.rubric_scores["helpful"], first.judge_pass_rate) == (0.2, 0)
    assert (second.rubric_scores["tone"], second.judge_pass_rate) == (0.9, 1)


@pytest.mark.parametrize(
    "invalid_reply",
    [build_grade(7), "no JSON at all", FaultResponse(400), FaultResponse(500, headers={"Retry-After": "0"})],
)
def test_a_failed_judgement_is_counted_and_has_no_score(harness, provider, invalid_reply):
    harness.write_router(MODEL_FREE_ROUTER, TICKETS[:1], COLUMNS)
    provider.responder = lambda request: invalid_reply if "another" in json.dumps(request.body) else build_grade(1)
    run = run_bench(harness, judge=JUDGE)
    first, second = run.compute_metrics()
    assert (first.judge_pass_rate, first.failed_judgement_count) == (1, 0)
    assert (second.judge_pass_rate, second.failed_judgement_count, set(second.rubric_scores.values())) == (
        None,
        3,
        {None},
    )
    assert render_to_text(MetricsTable(run)).count("failed") == 4


def test_a_judge_that_fails_loses_no_paid_answer(harness, provider):
    harness.write_router(TWO_VARIANT_ROUTER, TICKETS, COLUMNS)
    provider.responder = lambda request: FaultResponse(404) if request.body["model"] == "judge" else None
    problem = harness.run_bench(judge=JUDGE).problem
    assert "not found" in problem.message
    assert len(harness.plan_bench(judge="openai-chat:mock").resumed) == 4


def test_a_corrupt_saved_run_is_quarantined(harness):
    harness.write_router(MODEL_FREE_ROUTER, TICKETS, COLUMNS)
    path = harness.workspace.root / ".routelings" / "benches" / f"{run_bench(harness).name}.json"
    document = json.loads(path.read_text())
    assert document["format"] == 1
    path.write_text(json.dumps(document | {"outcomes": {}}))
    with pytest.raises(SetupError, match="cannot be read"):
        load_run(harness.workspace, None, harness.notices.append)
    assert len(list(path.parent.glob("*.damaged-*"))) == len(harness.notices) == 1


@pytest.mark.parametrize("width", [50, 80, 160])
def test_seven_variants_render_without_truncation(harness, width):
    harness.write_router(FIRST_WORD_ROUTER + "VARIANTS = {f'[way{n}]': handle for n in range(7)}", TICKETS, COLUMNS)
    text = render_to_text(MetricsTable(run_bench(harness)), width)
    assert all(f"[way{number}]" in text for number in range(7))
    assert "…" not in text


def test_progress_renders_with_a_total_of_zero():
    assert "0 of 0" in render_to_text(render_progress_line(BatchProgress(title="Judging", done_count=0, total_count=0)))
