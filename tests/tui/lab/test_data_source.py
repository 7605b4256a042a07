"""Selecting a workbook's sheet in the Lab, and reporting a failure to read it."""

from tests.support.lab_screen import press_and_wait, submit_dialog, wait_for_lab_idle
from tests.support.screens import wait_for_text
from tests.support.workbooks import write_workbook

ROUTER = 'async def handle(query):\n    print("[route] billing")\n    return ""\n'
SHEETS = {
    "Summary": [("Category", "Description"), ("billing", "About billing")],
    "Tickets": [("text", "label"), ("Charged twice", "billing")],
}


async def test_selected_sheet_is_evaluated(open_app, workspace):
    (workspace.root / "router.py").write_text(ROUTER)
    path = write_workbook(workspace.root / "tickets.xlsx", SHEETS)
    async with open_app("lab") as pilot:
        page = await wait_for_lab_idle(pilot)
        page.set_target(workspace.resolve_target("router.py"), None)
        await pilot.press("d")
        await submit_dialog(pilot, "Data", str(path))
        await submit_dialog(pilot, "Which sheet", "Tickets")
        await wait_for_lab_idle(pilot)
        await press_and_wait(pilot, "ctrl+r")
        assert [result.case.text for result in page.report.scores.results] == ["Charged twice"]


async def test_app_survives_a_memory_error_while_reading(open_app, workspace, monkeypatch):
    monkeypatch.setattr("routelings.tui.lab.data_source.read_cases", lambda *args, **options: bytearray(2**60))
    path = write_workbook(workspace.root / "tickets.xlsx", SHEETS)
    async with open_app("lab") as pilot:
        await wait_for_lab_idle(pilot)
        await pilot.press("d")
        await submit_dialog(pilot, "Data", str(path))
        await wait_for_text(pilot, "ran out of memory")
        assert pilot.app.is_running
