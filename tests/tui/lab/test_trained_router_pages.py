import pytest
from routelings.datasets.export import export_rows

from tests.support.lab_screen import (
    press_and_wait,
    submit_dialog,
    wait_for_dialog,
    wait_for_lab_idle,
)
from tests.support.screens import wait_for_text


@pytest.mark.slow
async def test_new_page_trains_by_default_and_play_explains_the_ticket(open_app, workspace):
    products = "shirt", "lamp", "chair", "phone", "book"
    rows = [(f"Refund my money for the {product}", "refunds") for product in products]
    rows += [(f"When will the courier deliver my {product}?", "delivery") for product in products]
    export_rows(workspace.root / "shop.csv", ("text", "label"), rows)
    async with open_app("lab", size=(160, 50)) as pilot:
        await press_and_wait(pilot, "3")
        await pilot.press("enter")
        await submit_dialog(pilot, "tickets", "shop.csv")
        await wait_for_lab_idle(pilot)
        await pilot.press("ctrl+r")
        await wait_for_dialog(pilot, "Name")
        await pilot.press("enter")
        await wait_for_text(pilot, "shop.classifier")
        await wait_for_lab_idle(pilot)
        await pilot.press("p")
        await wait_for_text(pilot, "A question about")
        pilot.app.screen.action_focus_pane("explain")
        pilot.app.screen.ticket_editor.insert("courier")
        await wait_for_text(pilot, "Strongest words: courier")
