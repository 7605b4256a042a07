"""Helpers for tests of the Learn screen."""

from routelings.course.catalog import find_challenge
from textual import events

from tests.support.screens import wait_until

P2 = find_challenge("p2")
_KEY_NAMES = {"\n": "enter", "\t": "tab"}


async def type_text(pilot, text):
    """Post one key event per character, without the delay that `pilot.press` adds after each."""
    for character in text:
        pilot.app.post_message(events.Key(_KEY_NAMES.get(character, character), character))
    await pilot.pause()


async def wait_for_check_report(pilot, *, completed_todos):
    """Wait for a check report whose completed TODO numbers equal `completed_todos`."""
    workbench = await wait_until(pilot, lambda: getattr(pilot.app.screen, "workbench", None))
    await wait_until(
        pilot,
        lambda: (
            (report := workbench.checklist.check_report) and report.loaded and report.completed_todos == completed_todos
        ),
    )
