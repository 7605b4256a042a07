"""A route printed after a caught provider error is displayed with that error."""

import pytest
from rich.console import Console, Group
from routelings.runner.events import Route
from routelings.views.play import render_reasoning

from tests.support.play import configure_mock_provider, write_router
from tests.support.provider_mock import FaultResponse, ProviderMock

WARNING = "! The router caught a provider error before this route: "
CATCHING_ROUTER = """
from pydantic_ai import Agent
from routelings import model


async def handle(query):
    print("[route] before")
    try:
        await Agent(model).run(query)
    except Exception:
        pass
    print("[route] after")
    return "done"
"""


@pytest.mark.parametrize("arguments", [("run", "catching.py", "-q", "hello"), ("play", "catching.py")])
def test_warning_follows_only_the_route_printed_after_the_error(run_cli, workspace, arguments):
    write_router(workspace, CATCHING_ROUTER, "catching.py")
    with ProviderMock(responder=lambda request: FaultResponse(401)) as mock:
        configure_mock_provider(workspace, mock)
        result = run_cli(*arguments, stdin="hello\n", env={"COLUMNS": "300"})
    lines = [line.strip() for line in result.stdout.splitlines()]
    index = lines.index("[route] before")
    assert lines[index + 1] == "[route] after"
    assert lines[index + 2].startswith(WARNING)
    assert "key" in lines[index + 2]


@pytest.mark.parametrize(
    ("provider_error", "expected_lines"),
    [("Timed out.", [f"{WARNING}Timed out.", "default route"]), ("", ["default route"])],
)
def test_playground_reasoning_starts_with_the_warning(provider_error, expected_lines):
    route = Route(labels=("general",), reasoning="default route", provider_error=provider_error)
    console = Console(width=200, color_system=None)
    with console.capture() as capture:
        console.print(Group(*render_reasoning([route], ("general",))))
    assert capture.get().splitlines() == expected_lines
