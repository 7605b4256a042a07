import csv
import json

import pytest
from routelings.lab.playground.saved_cases import save_misroute
from routelings.runner.worker import WorkerClient

from tests.support.lab import CLASSIFIER_ROUTER, FIRST_WORD_ROUTER, ExperimentHarness, build_billing_rows
from tests.support.lab_screen import (
    press_and_wait,
    select_test_router,
    submit_dialog,
    wait_for_dialog,
    wait_for_lab_idle,
)
from tests.support.learn import P2
from tests.support.provider_mock import FaultResponse, ProviderMock
from tests.support.screens import get_screen_text, wait_for_text, wait_until

ROWS = [
    ("billing is late", "billing"),
    ("billing [/bold] page crashes", "technical"),
    ("technical fault", "technical"),
    ("technical words about a refund", "billing"),
]
# Blocks on a query that contains "held" until the file "go" exists.
BLOCKING_ROUTER = """
import asyncio
from pathlib import Path

async def handle(query):
    while "held" in query and not Path(__file__).with_name("go").exists():
        await asyncio.sleep(0.01)
    print("[route] billing")
"""


@pytest.fixture
def harness(worker, workspace):
    return ExperimentHarness(worker, workspace)


async def test_opening_submits_no_job_and_enter_evaluates_the_default_router(open_app, monkeypatch):
    submitted_jobs = []
    original_run_job = WorkerClient.run_job

    def record_job(worker, job, *arguments, **options):
        submitted_jobs.append(job)
        return original_run_job(worker, job, *arguments, **options)

    monkeypatch.setattr(WorkerClient, "run_job", record_job)
    async with open_app("lab", size=(80, 24)) as pilot:
        assert "How often is your router right" in get_screen_text(pilot)
        await wait_for_lab_idle(pilot)
        assert submitted_jobs == []

        scores = (await press_and_wait(pilot, "enter")).report.scores
        assert submitted_jobs
        assert f"{scores.correct_count} of {len(scores.results)} · 95% interval" in get_screen_text(pilot)
        await pilot.resize_terminal(200, 50)
        await wait_for_text(pilot, "Confusion")
        assert all(part in get_screen_text(pilot) for part in ("recall", "coverage", "filters by keywords"))


async def test_keyboard_selects_data_filters_misroutes_and_exports_results(open_app, harness, workspace):
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    async with open_app("lab", size=(80, 24)) as pilot:
        await pilot.press("ctrl+o")
        await submit_dialog(pilot, "Router", "router.py")
        await press_and_wait(pilot, "ctrl+r")
        assert "router.py has no labelled cases of its own" in get_screen_text(pilot)
        await pilot.press("d")
        await submit_dialog(pilot, "Data", "cas")
        await wait_for_lab_idle(pilot)
        await press_and_wait(pilot, "ctrl+r")
        assert "50.0% accuracy · 2 of 4 incorrect" in get_screen_text(pilot)

        await press_and_wait(pilot, "slash")
        await press_and_wait(pilot, *"page", "enter")
        text = get_screen_text(pilot)
        assert "billing [/bold] page crashes" in text
        assert "it begins so" in text
        assert "a refund" not in text
        await press_and_wait(pilot, "escape")
        assert "a refund" in get_screen_text(pilot)

        await pilot.press("ctrl+s")
        await submit_dialog(pilot, "Export", "cases.csv")
        await wait_for_text(pilot, "cases.csv is the file being read")
        await pilot.press("ctrl+u")
        await submit_dialog(pilot, "Export", "out.csv")
        await wait_for_lab_idle(pilot)
    with (workspace.root / "out.csv").open(encoding="utf-8") as exported:
        assert [row["right"] for row in csv.DictReader(exported)] == ["true", "false", "true", "false"]


async def test_mouse_rerun_lists_fixed_and_regressed_cases(open_app, harness, workspace):
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    async with open_app("lab", size=(80, 24)) as pilot:
        page = await select_test_router(pilot, workspace)
        await pilot.click("Button.-run")
        await wait_for_lab_idle(pilot)
        harness.write_router(FIRST_WORD_ROUTER.replace("{query.split()[0]}", "billing"))
        await wait_until(pilot, lambda: not page.action_toolbar.buttons["run"].has_class("-active"))
        await pilot.click("Button.-run")
        await wait_for_lab_idle(pilot)
        assert "1 fixed, 1 regressed" in get_screen_text(pilot)

        row, line = next(
            (row, line) for row, line in enumerate(get_screen_text(pilot).splitlines()) if "Changed 2" in line
        )
        await pilot.click(offset=(line.index("Changed"), row))
        await wait_for_text(pilot, "technical, predicted billing · was technical")
        await pilot.click("VirtualList", offset=(5, 1))
        await wait_for_text(pilot, "billing, predicted billing · was technical")


async def test_export_overwrites_a_file_only_after_confirmation(open_app, harness, workspace):
    harness.write_router(FIRST_WORD_ROUTER, ROWS)
    existing_file = harness.write_file("out.json", "existing content")
    async with open_app("lab") as pilot:
        await select_test_router(pilot, workspace)
        await press_and_wait(pilot, "ctrl+r")
        for keys, is_preserved in ((["enter"], True), (["right", "enter"], False)):
            await pilot.press("ctrl+s")
            await submit_dialog(pilot, "Export", "out.json")
            await wait_for_dialog(pilot, "Replace the file?")
            await press_and_wait(pilot, *keys)
            assert (existing_file.read_text() == "existing content") is is_preserved
    assert len(json.loads(existing_file.read_text())) == len(ROWS)


async def test_cancelled_run_resumes_without_repeating_cases(open_app, harness, workspace):
    harness.write_router(
        BLOCKING_ROUTER, [*build_billing_rows(9), ("this one is held", "billing"), ("billing again", "billing")]
    )
    async with open_app("lab") as pilot:
        page = await select_test_router(pilot, workspace)
        await pilot.press("ctrl+r")
        await wait_for_text(pilot, "10 of 11")
        await press_and_wait(pilot, "escape")
        assert "10 of 11 results saved" in get_screen_text(pilot)
        assert "Resume" in get_screen_text(pilot)

        (workspace.root / "go").touch()
        await press_and_wait(pilot, "ctrl+r")
        assert page.report.scores.correct_count == 11
        assert len(page.report.plan.resumed) == 10


async def test_job_queued_behind_a_lab_run_shows_how_to_cancel_that_run(open_app, harness, workspace):
    harness.write_router(
        BLOCKING_ROUTER, [*build_billing_rows(9), ("this one is held", "billing"), ("billing again", "billing")]
    )
    workspace.get_start_path(P2).write_text(FIRST_WORD_ROUTER + "QUERIES = ['overdue invoice']")
    workspace.get_reference_path(P2).write_text(FIRST_WORD_ROUTER)
    async with open_app("lab", size=(80, 24)) as pilot:
        await select_test_router(pilot, workspace)
        await pilot.press("ctrl+r")
        await wait_for_text(pilot, "10 of 11")
        await pilot.press("f2")
        await wait_for_text(pilot, "Enter")
        await pilot.press("enter")
        await wait_until(pilot, lambda: getattr(pilot.app.screen, "workbench", None))
        await pilot.press("ctrl+r")
        await wait_for_text(pilot, "Waiting for the run in Lab to end. To stop that one: F4, then Ctrl+C.")
        await pilot.press("f4")
        assert "Waiting for" not in get_screen_text(pilot)
        await pilot.press("ctrl+c", "f2")
        await wait_for_text(pilot, "[route] overdue")
        await wait_until(pilot, lambda: "Waiting for" not in get_screen_text(pilot))


async def test_quitting_during_a_run_saves_partial_results(open_app, harness, workspace):
    harness.write_router(
        BLOCKING_ROUTER, [*build_billing_rows(9), ("this one is held", "billing"), ("billing again", "billing")]
    )
    async with open_app("lab") as pilot:
        await select_test_router(pilot, workspace)
        await pilot.press("ctrl+r", "ctrl+r")
        await wait_for_text(pilot, "10 of 11")
        await pilot.press("ctrl+q")
    assert len(harness.plan_eval().resumed) == 10


async def test_file_picker_browses_directories_and_prompts_for_ambiguous_columns(open_app, harness, workspace):
    harness.write_router(FIRST_WORD_ROUTER)
    (workspace.root / "my exports").mkdir()
    harness.write_file(
        "my exports/[b]may.csv", "id,head,rest,queue\n1,billing,is late,billing\n2,technical,fault,billing\n"
    )
    async with open_app("lab", size=(80, 24)) as pilot:
        page = await select_test_router(pilot, workspace)
        await pilot.press("d")
        await wait_for_dialog(pilot, "Data")
        await pilot.press(*"my", "tab")
        await wait_for_text(pilot, "[b]may.csv")
        await pilot.press("enter")
        await wait_for_dialog(pilot, "holds the text")
        assert 'such as "is late", "fault"' in get_screen_text(pilot)
        await pilot.press("down", "tab", "down", "tab", "enter")
        await submit_dialog(pilot, "holds the label", "queue")
        await wait_for_lab_idle(pilot)
        await press_and_wait(pilot, "ctrl+r")
        assert [(result.case.text, result.is_correct) for result in page.report.scores.results] == [
            ("billing\n\nis late", True),
            ("technical\n\nfault", False),
        ]


async def test_misroutes_saved_in_play_are_selectable_as_data(open_app, workspace):
    save_misroute(workspace, workspace.resolve_target("p4", finish=True), "Where is my invoice?", ["billing"])
    async with open_app("lab") as pilot:
        await pilot.press("d")
        await wait_for_dialog(pilot, "Data")
        await press_and_wait(pilot, "down", "enter")
        page = await press_and_wait(pilot, "ctrl+r")
        assert [case.text for case in page.report.plan.cases] == ["Where is my invoice?"]


async def test_invalid_data_and_router_errors_are_displayed(open_app, harness, workspace):
    harness.write_router("def handle(:\n", ROWS)
    (workspace.root / "binary.csv").write_bytes(b"\x81\x8d\xff\x00\x90")
    async with open_app("lab") as pilot:
        page = await select_test_router(pilot, workspace)
        for path_text, message in (("binary.csv", "a known encoding"), ("~nobody-here/x.csv", "Cannot read")):
            await pilot.press("d")
            await submit_dialog(pilot, "Data", path_text)
            await wait_for_lab_idle(pilot)
            assert message in " ".join(get_screen_text(pilot).replace("│", "").split())
            assert page.source.path.name == "cases.csv"

        await pilot.press("ctrl+o")
        await submit_dialog(pilot, "Router", "~nobody-here/x")
        await wait_for_text(pilot, "There is no router file")
        await press_and_wait(pilot, "ctrl+r")
        assert "router.py, line 1" in get_screen_text(pilot)
        harness.write_router("async def handle(query):\n    raise ValueError('[red]no\\x07[/red]')\n")
        await press_and_wait(pilot, "ctrl+r")
        assert "router.py, line 1" not in get_screen_text(pilot)
        await press_and_wait(pilot, "ctrl+l")
        assert "ValueError: [red]no␇[/red]" in get_screen_text(pilot)


async def test_paid_model_requires_consent_and_its_error_is_displayed(open_app, harness, workspace):
    harness.write_router(CLASSIFIER_ROUTER, build_billing_rows(6))
    with ProviderMock() as mock:
        harness.write_env(mock.build_environment())
        async with open_app("lab") as pilot:
            page = await select_test_router(pilot, workspace)
            await pilot.press("s")
            await submit_dialog(pilot, "Sample", "many")
            await wait_for_text(pilot, "Enter an integer")
            await pilot.press("ctrl+u")
            await submit_dialog(pilot, "Sample", "3")
            await wait_for_lab_idle(pilot)

            await pilot.press("ctrl+r")
            await wait_for_text(pilot, "About 3 calls to openai-chat:mock")
            await press_and_wait(pilot, "enter")
            assert "Nothing was run" in get_screen_text(pilot)
            assert not mock.requests

            await pilot.press("ctrl+r")
            await wait_for_dialog(pilot, "cost money")
            await press_and_wait(pilot, "right", "enter")
            assert (len(mock.requests), page.report.scores.correct_count) == (3, 3)

            mock.responder = lambda request: FaultResponse(401)
            await pilot.press("ctrl+r")
            await wait_for_dialog(pilot, "cost money")
            await press_and_wait(pilot, "right", "enter")
            assert "Failed." in get_screen_text(pilot)
            assert "OPENAI_API_KEY" in get_screen_text(pilot)
            assert page.report is None


async def test_unestimated_provider_call_is_blocked_until_consent(open_app, harness, workspace):
    direct_provider_router = """
        from pydantic_ai import Agent

        async def handle(query):
            if "hard" in query:
                await Agent("openai-chat:mock", output_type=bool).run(query)
            print("[route] billing")
    """
    rows = build_billing_rows(6)
    harness.write_router(direct_provider_router, [*rows[:4], ("billing is hard today", "billing"), *rows[4:]])
    with ProviderMock() as mock:
        harness.write_env(mock.build_environment() | {"ROUTELINGS_MODEL": "builtin"})
        async with open_app("lab") as pilot:
            page = await select_test_router(pilot, workspace)
            await press_and_wait(pilot, "ctrl+r")
            assert "running it again asks first" in get_screen_text(pilot)
            assert not mock.requests
            await pilot.press("ctrl+r")
            await wait_for_dialog(pilot, "cost money")
            await press_and_wait(pilot, "right", "enter")
            assert (len(mock.requests), page.report.scores.correct_count) == (1, 7)


async def test_long_list_renders_only_visible_rows_and_survives_resizing(open_app, harness, workspace):
    harness.write_router(
        FIRST_WORD_ROUTER, [(f"r{index % 150} case {index}", f"r{index % 149}") for index in range(1_000)]
    )
    async with open_app("lab", size=(80, 24)) as pilot:
        page = await select_test_router(pilot, workspace)
        await press_and_wait(pilot, "ctrl+r")
        await press_and_wait(pilot, "ctrl+l")
        rows = page.panes.browser.row_list
        rendered_indexes = set()
        original_render_row = rows._render_row

        def record_row(index, width):
            rendered_indexes.add(index)
            return original_render_row(index, width)

        rows._render_row = record_row
        await press_and_wait(pilot, "end")
        assert "851 of 851" in get_screen_text(pilot)
        assert 850 in rendered_indexes
        assert len(rendered_indexes) < 30
        for size in ((1, 1), (20, 6), (200, 50), (80, 24)):
            await pilot.resize_terminal(*size)
            await press_and_wait(pilot, "ctrl+l", "down")
        assert "Incorrect 851 · Routes 150 · All 1,000" in get_screen_text(pilot)
