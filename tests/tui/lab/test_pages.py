import csv
from datetime import UTC, datetime, timedelta

import pytest
from routelings.datasets.export import export_rows
from routelings.lab.decision_log.decision import Decision
from routelings.lab.decision_log.store import append_decisions

from tests.support.lab import ExperimentHarness
from tests.support.lab_screen import (
    press_and_wait,
    select_test_router,
    submit_dialog,
    wait_for_dialog,
    wait_for_lab_idle,
)
from tests.support.provider_mock import ProviderMock
from tests.support.screens import get_screen_text, wait_for_text, wait_until

TWO_VARIANT_ROUTER = """
import asyncio
from pathlib import Path

async def terse(query):
    return "No."

async def handle(query):
    print("[route] billing")
    while "held" in query and not Path(__file__).with_name("go").exists():
        await asyncio.sleep(0.01)
    return "A refund takes [b]30 days[/b]."

VARIANTS = {"terse": terse, "routed": handle}
"""
COLUMNS = "text", "label", "facts"
TICKETS = [(f"Ticket {number}", "billing", "30 days") for number in range(4)]


@pytest.fixture
def harness(worker, workspace):
    return ExperimentHarness(worker, workspace)


async def test_bench_shows_partial_metrics_then_lists_answers(open_app, harness, workspace):
    harness.write_router(
        TWO_VARIANT_ROUTER, [*TICKETS[:2], ("Ticket held", "billing", "30 days"), *TICKETS[2:]], COLUMNS
    )
    async with open_app("lab", size=(80, 24)) as pilot:
        await press_and_wait(pilot, "2")
        page = await select_test_router(pilot, workspace)
        await pilot.press("ctrl+r")
        await wait_for_text(pilot, "terse (baseline)")
        assert page.is_busy
        (workspace.root / "go").touch()
        await wait_for_lab_idle(pilot)
        assert [metrics.quality for metrics in page.bench_run.compute_metrics()] == [0, 1]

        await press_and_wait(pilot, "ctrl+l")
        await press_and_wait(pilot, "down")
        assert "A refund takes [b]30 days[/b]." in get_screen_text(pilot)
        await pilot.press("ctrl+s")
        await wait_for_dialog(pilot, "Export")
        await press_and_wait(pilot, "enter")
    with (workspace.root / "router-bench.csv").open(encoding="utf-8") as exported:
        assert len(list(csv.DictReader(exported))) == 10


async def test_saved_bench_run_is_judged_after_consent(open_app, harness, workspace):
    harness.write_router(TWO_VARIANT_ROUTER, TICKETS[:1], COLUMNS)
    async with open_app("lab") as pilot:
        await press_and_wait(pilot, "2")
        await select_test_router(pilot, workspace)
        await press_and_wait(pilot, "ctrl+r")
    with ProviderMock() as mock:
        harness.write_env(mock.build_environment() | {"ROUTELINGS_MODEL": "builtin"})
        async with open_app("lab") as pilot:
            await press_and_wait(pilot, "2")
            await pilot.press("o")
            await wait_for_dialog(pilot, "Saved runs")
            await press_and_wait(pilot, "enter")
            await pilot.press("j")
            await submit_dialog(pilot, "Judge", "gpt-6-luna")
            await wait_for_text(pilot, "Did you mean openai:gpt-6-luna?")
            await pilot.press("ctrl+u")
            await submit_dialog(pilot, "Judge", "openai-chat:mock")
            await wait_for_text(pilot, "About 6 calls to openai-chat:mock")
            assert not mock.requests
            await press_and_wait(pilot, "right", "enter")
            assert "judge: passed" in get_screen_text(pilot)
            assert len(mock.requests) == 6


async def test_created_router_opens_in_eval_and_play(open_app, workspace):
    products = "shirt", "lamp", "chair", "phone", "book", "desk", "kettle", "rug", "clock", "bike"
    rows = [(f"Refund my money for the {product}", "refunds") for product in products]
    rows += [(f"When will the courier deliver my {product}?", "delivery") for product in products]
    export_rows(workspace.root / "Shop May.csv", ("Message", "Category"), rows)
    (workspace.root / "shop_may.py").write_text("existing content")
    async with open_app("lab", size=(80, 24)) as pilot:
        await press_and_wait(pilot, "3")
        await pilot.press("enter")
        await submit_dialog(pilot, "tickets", "'Shop May.csv'")
        await wait_for_lab_idle(pilot)
        assert "20 rows, 2 labels" in get_screen_text(pilot)
        await pilot.press("x")
        await submit_dialog(pilot, "Examples", "2")
        await wait_for_lab_idle(pilot)

        await pilot.press("ctrl+r")
        await wait_for_dialog(pilot, "Name")
        await pilot.press("enter")
        await wait_for_text(pilot, "shop_may.py exists")
        await pilot.press("ctrl+u")
        await submit_dialog(pilot, "Name", "shop")
        scaffold_result = (await wait_for_lab_idle(pilot)).scaffold_result
        assert "2 routes, 4 examples" in get_screen_text(pilot)
        assert (workspace.root / "shop_may.py").read_text() == "existing content"

        await press_and_wait(pilot, "enter")
        eval_page = await wait_for_lab_idle(pilot)
        assert eval_page.report.scores.correct_count == scaffold_result.tuning_count

        await pilot.press("d")
        await wait_for_dialog(pilot, "Data")
        await press_and_wait(pilot, "down", "enter")
        await press_and_wait(pilot, "ctrl+r")
        assert len(eval_page.report.scores.results) == scaffold_result.final_count
        assert [listing.title for listing in eval_page.panes.listings] == ["Routes"]

        await pilot.press("p")
        await wait_until(
            pilot, lambda: pilot.app.current_mode == "play" and "refunds" in pilot.app.screen.session.playground.routes
        )


async def test_log_reloads_decisions_and_exports_the_filtered_ones(open_app, workspace):
    def build_decision(query, route, days=0, **fields):
        return Decision(time=datetime.now(UTC) - timedelta(days), query=query, routes=(route,), **fields)

    async with open_app("lab", size=(80, 24)) as pilot:
        await press_and_wait(pilot, "4")
        assert "No decisions yet" in get_screen_text(pilot)
        append_decisions(
            workspace.root,
            [
                build_decision("An old invoice", "billing", days=3),
                build_decision("=SUM(1) [/b] invoice", "billing", reasoning="it names an invoice"),
                build_decision("A refund", "billing", confidence=0.3),
                build_decision("The invoice page crashes", "technical"),
            ],
        )
        await press_and_wait(pilot, "1", "4")
        browser = (await wait_for_lab_idle(pilot)).panes.browser
        assert browser.matching_items[0].query == "The invoice page crashes"

        for key, title, choice, expected_count in (("r", "Routes", "billing", 3), ("w", "within", "a day", 2)):
            await pilot.press(key)
            await submit_dialog(pilot, title, choice)
            await wait_for_lab_idle(pilot)
            assert len(browser.matching_items) == expected_count
        await press_and_wait(pilot, "slash")
        await press_and_wait(pilot, *"sum(1", "enter")
        assert "it names an invoice" in get_screen_text(pilot)
        await pilot.press("ctrl+s")
        await wait_for_dialog(pilot, "Export")
        await press_and_wait(pilot, "enter")
    with (workspace.root / "decisions.csv").open(encoding="utf-8") as exported:
        assert [row["query"] for row in csv.DictReader(exported)] == ["'=SUM(1) [/b] invoice"]
