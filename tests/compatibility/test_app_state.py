"""The current app opens the theme, the draft and the edited prompt that 0.1.0 stored."""

import json

from routelings.course.catalog import find_challenge
from routelings.lab.playground.playground import Playground
from routelings.tui.app import RoutelingsApp
from routelings.tui.shell.services import AppServices
from textual.widgets import TextArea

from tests.compatibility.driver import RELEASED, copy_fixtures
from tests.support.screens import wait_until


def get_editor_texts(pilot):
    return [editor.text for editor in pilot.app.screen.query(TextArea)]


def read_state(workspace, pattern):
    return [json.loads(path.read_bytes()) for path in (workspace.root / ".routelings").glob(pattern)]


async def test_theme_and_draft_are_restored_and_written_with_the_released_keys(workspace, worker):
    copy_fixtures(RELEASED / "workspace", workspace.root)
    (released_draft,) = read_state(workspace, "drafts/*.json")
    app = RoutelingsApp(AppServices(workspace, worker, batch_worker=worker), "learn", challenge=find_challenge("p2"))
    async with app.run_test(size=(120, 40)) as pilot:
        await wait_until(pilot, lambda: "# Saved: café\n# Unsaved: naïve\n" in get_editor_texts(pilot))
        assert app.theme == "routelings-light"
        app.theme = "routelings-dark"
        await wait_until(pilot, lambda: read_state(workspace, "app.json")[0]["theme"] == "routelings-dark")
    (draft,) = read_state(workspace, "drafts/*.json")
    assert draft.items() >= released_draft.items()


async def test_edited_prompt_is_restored(workspace, worker):
    copy_fixtures(RELEASED / "workspace", workspace.root)
    copy_fixtures(RELEASED.parent / "inputs", workspace.root)
    playground = Playground(workspace, workspace.resolve_target(str(workspace.root / "helpdesk.py")))
    app = RoutelingsApp(AppServices(workspace, worker, batch_worker=worker), "play", playground=playground)
    async with app.run_test(size=(120, 40)) as pilot:
        await wait_until(
            pilot, lambda: any("parcels, couriers and customs" in text for text in get_editor_texts(pilot))
        )
