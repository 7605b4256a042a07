"""Test helpers for the Lab screen."""

from routelings.tui.lab.data_source import DataSource

from tests.support.play import paste_text
from tests.support.screens import wait_until


async def wait_for_lab_idle(pilot):
    """Wait until no worker is active, and return the active page."""
    await pilot.pause()
    await wait_until(pilot, lambda: not pilot.app.workers)
    await pilot.pause()
    return pilot.app.screen.active_page


async def press_and_wait(pilot, *keys):
    await pilot.press(*keys)
    return await wait_for_lab_idle(pilot)


async def wait_for_dialog(pilot, title):
    await wait_until(pilot, lambda: title in getattr(pilot.app.screen, "_heading", "") and pilot.app.screen.focused)
    await pilot.pause()


async def submit_dialog(pilot, title, text):
    """Replace the default value of the dialog whose title contains `title` with `text`, and submit it."""
    await wait_for_dialog(pilot, title)
    await paste_text(pilot, text)
    await pilot.pause()
    await pilot.press("enter")


async def select_test_router(pilot, workspace):
    """Select router.py and cases.csv on the active page, and return the page."""
    page = await wait_for_lab_idle(pilot)
    page.set_target(workspace.resolve_target("router.py"), DataSource(path=workspace.root / "cases.csv"))
    await pilot.pause()
    return page
