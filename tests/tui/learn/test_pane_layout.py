import pytest
from routelings.lab.decision_log.decision import build_decision
from routelings.runner.jobs import USER_SIDE

from tests.support.learn import P2, wait_for_check_report
from tests.support.screens import get_screen_text, wait_for_text, wait_until

ROUTER = """
import asyncio
from pydantic_ai import Agent
from pydantic_ai.models.function import FunctionModel

async def stream_words(messages, info):
    await asyncio.sleep(DELAY_SECONDS)
    yield "line\\n" * 8

writer = Agent(FunctionModel(stream_function=stream_words), name="writer")
QUERIES = ["first query", "second query", "third query"]

async def handle(query):
    print("[route] general")
    async with writer.run_stream(query) as result:
        return await result.get_output()
"""


@pytest.fixture
def write_routers(workspace, monkeypatch):
    monkeypatch.setattr("routelings.models.local.store.is_chat_model_ready", lambda spec: True)

    def write_files(delay_seconds):
        for path in workspace.get_start_path(P2), workspace.get_reference_path(P2):
            path.write_text(ROUTER.replace("DELAY_SECONDS", str(delay_seconds)))

    return write_files


@pytest.mark.parametrize("size", [(120, 36), (150, 40)])
async def test_a_focus_change_preserves_pane_sizes_and_the_reading_position(open_app, size):
    async with open_app(challenge=P2, size=size) as pilot:
        await wait_for_text(pilot, "Quick path")
        await wait_for_check_report(pilot, completed_todos=())
        lesson = pilot.app.screen.query_one("#lesson")
        lesson.scroll_to(y=20, animate=False, immediate=True)
        await pilot.pause()
        lesson_state = lesson.region, lesson.scroll_y
        editor = pilot.app.screen.workbench.code_pane.editor
        await pilot.press("ctrl+l")
        editor_region = editor.region
        assert editor.wrap_width >= 68
        await pilot.press("ctrl+l")
        assert editor.region == editor_region
        await pilot.press("ctrl+l")
        assert (lesson.region, lesson.scroll_y) == lesson_state


async def test_a_hint_taller_than_the_pane_shows_its_first_line(open_app):
    async with open_app(challenge=P2, size=(80, 17)) as pilot:
        await wait_for_check_report(pilot, completed_todos=())
        checklist = pilot.app.screen.workbench.checklist
        checklist.styles.max_height = 5
        await pilot.press("ctrl+g", "ctrl+g", "ctrl+g")
        await wait_for_text(pilot, "the lines")
        assert checklist.query_one("#newest-hint").size.height > checklist.size.height


async def test_results_open_at_the_top_and_show_the_model_caveat_once(open_app, write_routers, monkeypatch):
    monkeypatch.setattr("routelings.tui.results.pane.used_builtin_chat_model", lambda records: True)
    write_routers(0)
    async with open_app(challenge=P2, size=(80, 24)) as pilot:
        await pilot.press("ctrl+r")
        await wait_for_text(pilot, "3 of 3 routes match")
        await wait_for_text(pilot, "first query")
        assert "third query" not in get_screen_text(pilot)
        assert "This tiny model invents facts. F9 selects a better one." in get_screen_text(pilot)
        await pilot.press("ctrl+k", "x", "enter")
        await wait_for_text(pilot, "1 of 1 routes match")
        assert "tiny model" not in get_screen_text(pilot)


async def test_a_running_span_has_a_growing_bar_and_a_stopped_free_run_costs_nothing(open_app, write_routers):
    write_routers(600)
    async with open_app(challenge=P2, size=(80, 24)) as pilot:
        await pilot.press("ctrl+r")
        await wait_for_text(pilot, "━━━━━━━ writer  running…")
        results = pilot.app.screen.workbench.run_pane.results
        [record] = results.transcript.get_records(USER_SIDE)
        await wait_until(pilot, lambda: record.request_spans)
        await pilot.press("escape")
        assert build_decision(record, router="", source="run").cost == 0
