"""Play's selection dialogs. Await these in a Textual worker; None means that the user cancelled."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from routelings.core.workspace import is_workspace
from routelings.course.catalog import load_challenges
from routelings.course.workspace import RouterTarget, Workspace
from routelings.lab.playground.playground import Playground, RouteLabels
from routelings.runner.events import ABSTAIN_LABEL
from routelings.tui.play.picker_dialog import PickerDialog
from textual.app import App


def _find_router_files(workspace: Workspace) -> list[str]:
    file_names = []
    for path in sorted(Path.cwd().glob("[!._]*.py"))[:200]:
        with suppress(OSError):
            if b"def handle(" in path.read_bytes() and not workspace.resolve_target(str(path)).challenge:
                file_names.append(path.name)
    return file_names


async def select_router(
    app: App[Any], workspace: Workspace, current_target: RouterTarget, *, offer_both: bool = True
) -> tuple[RouterTarget, bool] | None:
    """Return the target, and whether to run the reference beside it. Raises `SetupError`."""
    choices = {challenge.id: challenge.title for challenge in load_challenges()}
    choices |= dict.fromkeys(_find_router_files(workspace), "your own router")
    initial_name = current_target.challenge.id if current_target.challenge else current_target.path.name
    dialog = PickerDialog("Router", choices, initial_name=initial_name, custom_value_hint="a file path")
    if not (names := await app.push_screen_wait(dialog)):
        return None
    challenge = next((candidate for candidate in load_challenges() if candidate.id == names[0]), None)
    if challenge is None:
        return workspace.resolve_target(names[0].strip("'\"")), False
    if not is_workspace(workspace.root):
        return workspace.get_challenge_target(challenge, finish=True), False
    sides = {"yours": f"start/{challenge.file}", "reference": f"finish/{challenge.file}"}
    if offer_both:
        sides["both"] = "side by side"
    if not (side := await app.push_screen_wait(PickerDialog(f"{challenge.id} · {challenge.title}", sides))):
        return None
    return workspace.get_challenge_target(challenge, finish=side == ["reference"]), side == ["both"]


async def select_strategy(app: App[Any], playground: Playground) -> str | None:
    strategies = dict.fromkeys(playground.info.strategies, "")
    selected = await app.push_screen_wait(PickerDialog("Strategy", strategies, initial_name=playground.strategy))
    return selected[0] if selected else None


async def select_profiles(app: App[Any], playground: Playground) -> list[str] | None:
    any_profile = "(any)"
    profiles = {any_profile: "no profile filter", **dict.fromkeys(playground.info.profiles, "")}
    selected = await app.push_screen_wait(
        PickerDialog("Profiles", profiles, multiple=True, selected_names=playground.profiles)
    )
    return [] if selected and any_profile in selected else selected


def _build_label_choices(playground: Playground) -> dict[str, str]:
    return {**dict.fromkeys(playground.routes, ""), ABSTAIN_LABEL: "not routed"}


async def ask_route_guess(app: App[Any], playground: Playground, text: str) -> str | None:
    selected = await app.push_screen_wait(
        PickerDialog(
            "Predict the route", _build_label_choices(playground), description=text, custom_value_hint="another label"
        )
    )
    return selected[0] if selected else None


async def ask_expected_labels(
    app: App[Any], playground: Playground, text: str, predicted_labels: RouteLabels
) -> list[str] | None:
    labels = _build_label_choices(playground) | dict.fromkeys(predicted_labels, "current prediction")
    return await app.push_screen_wait(
        PickerDialog("Expected route", labels, description=text, multiple=True, custom_value_hint="a new label")
    )
