import json
from dataclasses import replace

import pytest
from routelings.core.errors import SetupError
from routelings.course.catalog import find_challenge
from routelings.datasets.cases import read_cases
from routelings.runner.jobs import JobFailedError
from routelings.views.eval import render_eval_report

from tests.support.lab import CLASSIFIER_ROUTER, FIRST_WORD_ROUTER, build_billing_rows, render_to_text

ROWS = [("billing one", "billing"), ("billing two", "technical"), ("technical three", "technical")]


def build_challenge_target(harness, **changes):
    target = harness.workspace.resolve_target(str(harness.workspace.root / "router.py"))
    return replace(target, challenge=replace(find_challenge("p2"), **changes))


def test_the_matcher_is_scored_with_its_reasoning_and_confidence(harness):
    harness.write_router(
        CLASSIFIER_ROUTER, [("I want a refund", "billing"), ("The app crashes", "technical"), ("A bug!", "billing")]
    )
    report = harness.run_eval()
    (misroute,) = report.scores.misroutes
    assert (misroute.case.line, misroute.predicted) == (4, ("technical",))
    assert "bugs" in misroute.outcome.reasoning
    assert misroute.outcome.confidence > 0.5
    assert report.plan.estimates == []


def test_a_case_that_raises_or_prints_no_route_is_incorrect_and_listed(harness):
    router = """
    async def handle(query):
        if "two" in query:
            raise ValueError("no twos")
        if "one" in query:
            print("[route] billing")
    """
    harness.write_router(router, ROWS)
    report = harness.run_eval()
    assert report.scores.accuracy == 1 / 3
    text = render_to_text(render_eval_report(report))
    for expected_text in ("router.py, line 4: ValueError: no twos", "line 3: billing two", "line 4: technical three"):
        assert expected_text in text


def test_a_worker_crash_fails_only_the_case_that_caused_it(harness):
    router = "import os\n" + FIRST_WORD_ROUTER.replace(
        "    print", "    if '005' in query:\n        os._exit(3)\n    print"
    )
    harness.write_router(router, build_billing_rows(9))
    (crashed,) = harness.run_eval().scores.incorrect
    assert crashed.case.text == "billing question 005"
    assert "ended abruptly" in crashed.outcome.error


def test_a_router_that_does_not_load_is_not_scored(harness):
    harness.write_router("import nothing_like_this", ROWS)
    with pytest.raises(JobFailedError, match="nothing_like_this"):
        harness.run_eval()


def test_nothing_after_the_route_runs(harness, tmp_path):
    marker_path = tmp_path / "sent"
    harness.write_router(
        FIRST_WORD_ROUTER.replace('return "an answer"', f"open({str(marker_path)!r}, 'w').close()"), ROWS
    )
    assert harness.run_eval().scores.correct_count == 2
    assert not marker_path.exists()


def test_the_scored_key_of_a_challenge_selects_the_scored_routes(harness, provider):
    router = """
    from pydantic_ai import Agent
    from routelings import model

    async def handle(query):
        for word in query.split():
            print(f"[route] {word}")
            await Agent(model).run(word)
    """
    harness.write_router(router, [("a b", ("a", "b")), ("a c", ("a", "b"))])
    all_route_scores = harness.run_eval(target=build_challenge_target(harness, scored="all")).scores
    assert [result.predicted for result in all_route_scores.results] == [("a", "b"), ("a", "c")]
    assert all_route_scores.correct_count == 1
    assert harness.run_eval(target=build_challenge_target(harness, scored="first")).scores.correct_count == 2
    assert provider.requests == []
    with pytest.raises(SetupError, match="no routes"):
        harness.run_eval(target=build_challenge_target(harness, scored="none"))


def test_each_case_has_its_own_history(harness):
    router = """
    async def handle(query, history):
        print(f"[route] {history[-1][1] if history else 'new'}")
        history.append((query, "leaked", ""))
    """
    rows = [("and then?", "weather", "Will it rain?", "weather"), ("and then?", "new", "", ""), ("hi", "new", "", "")]
    harness.write_router(router, rows, ("text", "label", "previous", "previous_route"))
    assert harness.run_eval().scores.accuracy == 1


def test_the_routers_own_examples_are_not_scored(harness):
    examples = "from types import SimpleNamespace as Route\nROUTES = {'billing': Route(examples=['Billing one!'])}\n"
    harness.write_router(examples + FIRST_WORD_ROUTER, ROWS)
    report = harness.run_eval()
    assert [result.case.text for result in report.scores.results] == ["billing two", "technical three"]
    assert "1 row excluded" in " ".join(report.plan.notes)


def test_enum_routes_are_described_under_their_member_names(harness):
    team = "from enum import IntEnum\nTeam = IntEnum('Team', 'billing technical sales')\n"
    harness.write_router(team + CLASSIFIER_ROUTER.replace('Literal["billing", "technical"]', "Team"), [("a", "1")])
    assert harness.plan_eval().job.metadata.undescribed_routes == ("3",)


def test_recommendations_name_the_affected_routes(harness, provider):
    router = CLASSIFIER_ROUTER.replace('"technical"]', '"technical", "sales"]')
    harness.write_router(router, [*build_billing_rows(2), ("a", "technical"), ("b", "technical"), ("c", "legal")])
    recommendations = "\n".join(harness.run_eval().recommendations)
    assert "no route for `legal`" in recommendations
    assert "No description in the prompt: `sales`" in recommendations
    assert "No cases for `sales`" in recommendations
    assert "`technical` has 2 cases misrouted to `billing`" in recommendations


def test_a_run_is_compared_with_the_previous_one(harness):
    rows = [*build_billing_rows(9), ("technical one", "technical")]
    harness.write_router("async def handle(query):\n    print('[route] technical')", rows)
    assert harness.run_eval().comparison is None
    harness.write_router("async def handle(query):\n    print('[route] billing')")
    report = harness.run_eval()
    assert (len(report.comparison.fixed), len(report.comparison.regressed), report.comparison.previous_accuracy) == (
        9,
        1,
        0.1,
    )
    assert "9 fixed, 1 regressed: significantly better" in render_to_text(render_eval_report(report))
    harness.write_router(FIRST_WORD_ROUTER)
    assert "1 fixed, 0 regressed: not significant" in render_to_text(render_eval_report(harness.run_eval()))


def test_abstentions_are_compared_by_misroutes_and_coverage(harness):
    rows = [*build_billing_rows(4), *((f"billing crash {index}", "technical") for index in range(6))]
    harness.write_router(FIRST_WORD_ROUTER, rows)
    harness.run_eval()
    harness.write_router(
        "async def handle(query):\n    print('[route] ?' if 'crash' in query or '000' in query else '[route] billing')"
    )
    text = render_to_text(render_eval_report(harness.run_eval()))
    assert "misroutes 6 → 0: significantly fewer (p = 0.031)" in text
    assert "coverage 100% → 30%" in text
    assert "abstained billing question 000" in text
    assert "regressed" not in text
    harness.write_router(FIRST_WORD_ROUTER)
    assert "misroutes 0 → 6: significantly more" in render_to_text(render_eval_report(harness.run_eval()))


def test_a_run_in_which_every_case_raised_is_not_the_next_ones_baseline(harness):
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    harness.run_eval()
    harness.write_router(FIRST_WORD_ROUTER.replace("print", "prnt"))
    assert len(harness.run_eval().comparison.regressed) == 2
    harness.write_router(FIRST_WORD_ROUTER)
    comparison = harness.run_eval().comparison
    assert (comparison.previous_correct_count, comparison.fixed) == (2, [])


def test_a_corrected_label_is_no_improvement(harness):
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    harness.run_eval()
    harness.write_router(FIRST_WORD_ROUTER, [("billing two", "billing"), ("a new row", "a")])
    comparison = harness.run_eval().comparison
    assert (comparison.shared_count, comparison.fixed, comparison.regressed) == (1, [], [])


@pytest.mark.parametrize("content", ["{", '{"format": 1, "routed": 7}'])
def test_a_corrupt_previous_run_is_quarantined(harness, content):
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    harness.run_eval()
    (saved,) = (harness.workspace.root / ".routelings" / "evals").glob("*.json")
    assert json.loads(saved.read_text())["format"] == 1
    saved.write_text(content)
    assert harness.run_eval().comparison is None
    assert [path.read_text() for path in saved.parent.glob("*.damaged-*")] == [content]
    assert "was damaged" in harness.notices[0]
    assert harness.run_eval().comparison


def test_a_workspace_that_cannot_be_written_still_gets_its_report(harness):
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    for name in ("evals", "unfinished"):
        harness.workspace.prepare_state_path(name).write_text("in the way")
    assert harness.run_eval().scores.correct_count == 2
    assert ["could not be resumed" in harness.notices[0], "not saved" in harness.notices[1]] == [True, True]


def test_final_scores_the_held_out_rows_and_hides_their_misroutes(harness):
    harness.write_router(FIRST_WORD_ROUTER)
    (harness.workspace.root / "router.data").mkdir()
    harness.write_file("router.data/cases.csv", "text,label\nbilling tuning,billing\n")
    with pytest.raises(SetupError, match="no held-out rows"):
        harness.run_eval(data=None, final=True)
    harness.write_file("router.data/final.csv", "text,label\nbilling secret,technical\n")
    assert harness.run_eval(data=None).scores.accuracy == 1
    report = harness.run_eval(data=None, final=True)
    assert report.scores.accuracy == 0
    assert "secret" not in render_to_text(render_eval_report(report))


@pytest.mark.parametrize("suffix", [".csv", ".json"])
def test_an_export_reads_back_as_data(harness, suffix):
    harness.write_router(FIRST_WORD_ROUTER, [*ROWS, ("=SUM(A1) x", "billing")])
    export = harness.workspace.root / f"results{suffix}"
    harness.run_eval(export=export)
    assert [case.text for case in read_cases(export).cases] == [text for text, _ in ROWS] + ["=SUM(A1) x"]
    assert suffix == ".json" or ",=SUM" not in export.read_text()


def test_predict_fills_only_the_blank_labels(harness):
    rows = [("7", "billing one", "technical"), ("8", "billing two", ""), ("9", "? three", ""), ("10", "", "")]
    harness.write_router(FIRST_WORD_ROUTER, rows, ("id", "text", "label"))
    output_path = harness.workspace.root / "out.csv"
    predictions = harness.run_prediction(output_path)
    assert output_path.read_text().splitlines() == [
        "id,text,label,predicted,confidence",
        "7,billing one,technical,false,",
        "8,billing two,billing,true,",
        "9,? three,,false,",
        "10,,,false,",
    ]
    assert [case.line for case, _ in predictions.unlabelled] == [4]


def test_predicted_labels_use_the_format_of_existing_labels(harness):
    harness.write_router(FIRST_WORD_ROUTER, [("a one", "a|b"), ("a,b two", ""), ("b three", "")])
    output_path = harness.workspace.root / "out.json"
    harness.run_prediction(output_path)
    assert [row["label"] for row in json.loads(output_path.read_bytes())] == ["a|b", "a|b", "b"]


def test_predict_adds_a_label_column(harness):
    harness.write_router(FIRST_WORD_ROUTER, [("billing one",)], ("Message",))
    output_path = harness.workspace.root / "out.csv"
    harness.run_prediction(output_path)
    assert output_path.read_text().splitlines() == ["Message,label,predicted,confidence", "billing one,billing,true,"]


@pytest.mark.parametrize("option", ["predict", "export"])
def test_the_data_is_never_overwritten(harness, option):
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    with pytest.raises(SetupError, match="is the file being read"):
        harness.plan_eval(**{option: harness.workspace.root / "start" / ".." / "cases.csv"})


def test_markup_and_escape_sequences_in_cases_are_not_interpreted(harness):
    harness.write_router(FIRST_WORD_ROUTER, [("billing [bold]x[/] \x1b[31m", "[red]")])
    text = render_to_text(render_eval_report(harness.run_eval()))
    assert "[bold]x[/]" in text
    assert "[red]" in text
    assert "\x1b" not in text


def test_a_router_without_a_classifier_may_print_the_datas_labels_unquoted(harness):
    harness.write_router(
        "async def handle(query): print(f'[route] {query}: a keyword')",
        [("tech support", "Tech_Support"), ("tech", "tech"), ("Returns, swaps & more", "Returns, swaps & more")],
    )
    assert harness.run_eval().scores.correct_count == 3


def test_a_free_run_records_the_model_name(harness):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(1))
    assert harness.run_eval().scores.results[0].outcome.models == ("matcher",)


@pytest.mark.parametrize(
    ("line", "fix"),
    [("open('cases.csv')", "Path(__file__).parent / 'cases.csv'"), ("asyncio.run(handle('a'))", "__main__")],
)
def test_a_router_that_loads_only_as_a_script_gets_a_specific_fix(harness, line, fix):
    harness.write_router(f"import asyncio\n{FIRST_WORD_ROUTER}\n{line}", build_billing_rows(1))
    with pytest.raises(JobFailedError) as failure:
        harness.run_eval()
    assert fix in failure.value.problem.fix
