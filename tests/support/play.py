"""Test routers and helpers for the Play screen."""

from textual import events

from tests.support.screens import wait_until

# Its prompt is built by code, and its answers need no chat model.
PETS_ROUTER = """
from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent
from routelings import model

ROUTES = {"cats": "cats and kittens", "dogs": "dogs and puppies", "fish": "fish and aquariums"}
QUERIES = ["My kitten is shy", "My puppy barks"]


class Triage(BaseModel):
    reasoning: str
    route: Literal["cats", "dogs", "fish"]


menu = "\\n".join(f"- {label}: {about}" for label, about in ROUTES.items())
triage = Agent(model, name="triage", output_type=Triage, instructions=f"Pick one.\\n{menu}")


async def handle(query):
    verdict = (await triage.run(query)).output
    print(f"[route] {verdict.route}  {verdict.reasoning}")
    return f"The {verdict.route} desk read {len(query)} characters: {query[:60]}"
"""
CHAT_MODEL_ROUTER = (
    PETS_ROUTER[: PETS_ROUTER.index("    return f")]
    + '    return (await Agent(model, name="expert").run(query)).output\n'
)


def write_router(workspace, source=PETS_ROUTER, name="pets.py"):
    (workspace.root / name).write_text(source, encoding="utf-8")
    return workspace.resolve_target(str(workspace.root / name))


def configure_mock_provider(workspace, mock):
    (workspace.root / ".env").write_text(
        "".join(f"{name}={value}\n" for name, value in mock.build_environment().items())
    )


async def wait_for_play_idle(pilot):
    """Wait until no preview, run or worker is active, and return the screen."""
    screen = pilot.app.screen_stack[0]
    for _ in range(2):  # the end of one job may start another
        await pilot.pause()
        await wait_until(
            pilot,
            lambda: (
                not screen.session.previewer.is_running
                and not screen.answer_pane.has_active_run
                and not pilot.app.workers
            ),
        )
    await pilot.pause()
    return screen


async def paste_text(pilot, text):
    pilot.app.post_message(events.Paste(text))
    await pilot.pause()


async def send_ticket(pilot, text):
    await pilot.press("escape", "ctrl+a")
    await paste_text(pilot, text)
    await pilot.press("enter")
    return await wait_for_play_idle(pilot)


async def select_option(pilot, title, name):
    """Select `name` in the picker dialog whose title contains `title`."""
    await wait_until(pilot, lambda: title in getattr(pilot.app.screen, "_heading", "") and pilot.app.screen.focused)
    await pilot.press(*name)
    await pilot.pause()
    await pilot.press("enter")


async def edit_prompt(pilot, old_text, new_text):
    await pilot.press("f7", "ctrl+a")
    await paste_text(pilot, pilot.app.screen.prompt_pane.editor.text.replace(old_text, new_text))
    return await wait_for_play_idle(pilot)
