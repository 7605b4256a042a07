import csv

import pytest
from routelings.course.catalog import find_challenge, load_challenges
from routelings.course.prompt_check import load_labelled_cases
from routelings.course.starters import build_starter
from routelings.runner.jobs import REFERENCE_SIDE, USER_SIDE
from routelings.tui.learn.lesson import QuizQuestion
from routelings.tui.shell.dialogs import QuestionDialog, ScrollableDialog

from tests.support.learn import P2, type_text, wait_for_check_report
from tests.support.play import configure_mock_provider
from tests.support.provider_mock import FaultResponse, ProviderMock
from tests.support.screens import get_screen_text, wait_for_text, wait_until

PROMPT = (
    "weather: forecasts, rain, what to pack. booking: flights, hotels, trains. "
    "general: anything else, such as food and sights."
)


async def test_p2_is_solved_by_keystrokes_from_the_first_screen(open_app, workspace):
    async with open_app(size=(80, 24)) as pilot:
        await wait_for_text(pilot, "Routing sends each request")
        await pilot.press("enter")
        await wait_for_text(pilot, "Quick path")
        await wait_for_check_report(pilot, completed_todos=())
        workbench = pilot.app.screen.workbench

        await pilot.press("ctrl+t")
        await type_text(pilot, PROMPT)
        await pilot.press("ctrl+s")
        await wait_for_check_report(pilot, completed_todos=(1,))

        await pilot.press("ctrl+t")
        await type_text(pilot, 'd = (await triage.run(query)).output\nprint("[route]", d.category, d.reasoning)')
        await pilot.press("ctrl+s", "ctrl+n")
        await wait_for_check_report(pilot, completed_todos=(1, 2))
        assert pilot.app.screen.workbench is workbench

        await pilot.press("ctrl+t")
        await type_text(pilot, "agent = specialists[d.category]")
        await pilot.press("ctrl+t", "down", "end", "ctrl+u")
        await type_text(pilot, "\tanswer = await agent.run(query)")
        await pilot.press("ctrl+s")
        await wait_for_text(pilot, "p2 is solved")
        await wait_until(pilot, lambda: pilot.app.services.progress.read_progress().get_challenge_progress(P2).passed)
        assert pilot.app.screen.workbench is workbench
        assert "\n    agent = specialists[d.category]\n" in workspace.get_start_path(P2).read_text()

        await pilot.press("ctrl+n")
        await wait_until(pilot, lambda: pilot.app.services.progress.read_progress().current_challenge_id == "p3")

    async with open_app() as pilot:
        assert pilot.app.screen.workbench.challenge.id == "p3"
        await pilot.press("ctrl+o")
        await wait_for_text(pilot, f"1 of {len(load_challenges())} solved")
        assert any("✓ p2" in line and "●●●●" in line for line in get_screen_text(pilot).splitlines())


async def test_a_save_in_another_editor_is_loaded_and_checked(open_app, workspace):
    async with open_app(challenge=P2) as pilot:
        await wait_for_check_report(pilot, completed_todos=())
        workspace.get_start_path(P2).write_text(P2.reference)
        await wait_for_check_report(pilot, completed_todos=(1, 2, 3, 4))
        assert pilot.app.screen.workbench.code_pane.editor.text == P2.reference


async def test_a_syntax_error_marks_its_line_and_preserves_completed_todos(open_app, workspace):
    workspace.get_start_path(P2).write_text(build_starter(P2, solved_todos={1}))
    async with open_app(challenge=P2) as pilot:
        await wait_for_check_report(pilot, completed_todos=(1,))
        editor = pilot.app.screen.workbench.code_pane.editor
        row = editor.cursor_location[0]
        assert "# TODO 2" in editor.document[row - 2]
        await type_text(pilot, "x = = 1")
        await pilot.press("ctrl+s")
        await wait_for_text(pilot, f"{row + 1}✗     x = = 1")
        await wait_for_text(pilot, "SyntaxError")
        assert "1 of 4" in get_screen_text(pilot)
        await pilot.press("up", "ctrl+t")
        assert editor.cursor_location[0] == row
        await pilot.press("backspace")
        assert editor.error_row is None


async def test_the_app_survives_a_worker_crash(open_app, workspace):
    workspace.get_start_path(P2).write_text("import os\nos._exit(7)\n")
    async with open_app(challenge=P2, size=(200, 50)) as pilot:
        await wait_for_text(pilot, "ended abruptly")
        workspace.get_start_path(P2).write_text(P2.reference)
        await wait_for_text(pilot, "p2 is solved")


async def test_hints_are_revealed_in_stages_and_persisted(open_app):
    async with open_app(challenge=P2, size=(200, 50)) as pilot:
        await wait_for_check_report(pilot, completed_todos=())
        for stage in "nudge", "the API", "the lines":
            assert stage not in get_screen_text(pilot)
            await pilot.press("ctrl+g")
            await wait_for_text(pilot, stage)
    async with open_app(size=(200, 50)) as pilot:
        await wait_for_text(pilot, "the API")


async def test_the_reference_diff_needs_confirmation(open_app):
    solution = "specialist = specialists[decision.category]"
    async with open_app(challenge=P2, size=(200, 50)) as pilot:
        await pilot.press("f7")
        await wait_for_text(pilot, "whole solution")
        await pilot.press("enter")
        await wait_until(pilot, lambda: not isinstance(pilot.app.screen, QuestionDialog))
        assert solution not in get_screen_text(pilot)
        await pilot.press("f7")
        await wait_for_text(pilot, "whole solution")
        await pilot.press("right", "enter")
        await wait_for_text(pilot, solution)
        assert any("# TODO" in line and "+" in line for line in get_screen_text(pilot).splitlines())


async def test_the_quiz_accepts_keys_and_clicks_only_while_visible(open_app):
    async with open_app(challenge=P2, size=(200, 50)) as pilot:
        question = (await wait_until(pilot, lambda: pilot.app.screen.query(QuizQuestion))).first()
        await wait_for_text(pilot, "Quick path")
        await pilot.press("b")
        assert question.selected_index is None
        question.scroll_visible(animate=False, top=True)
        await wait_for_text(pilot, "or click")
        await pilot.press("a")
        await wait_for_text(pilot, "Not quite")
        await pilot.click(question.children[2])
        await wait_for_text(pilot, "✓ Correct.")


@pytest.mark.parametrize("challenge", load_challenges(), ids=lambda challenge: challenge.id)
async def test_every_challenge_opens_with_its_lesson_and_first_todo(open_app, challenge):
    async with open_app(challenge=challenge, size=(200, 50)) as pilot:
        await wait_for_text(pilot, "Quick path")
        await wait_for_check_report(pilot, completed_todos=())
        await pilot.press("ctrl+t")
        await wait_for_text(pilot, "# TODO 1")


STREAMING_ROUTER = """
import asyncio
from pydantic_ai import Agent
from pydantic_ai.models.function import FunctionModel

async def stream_words(messages, info):
    yield "first [/bold] \\x1b[31m "
    await asyncio.sleep(PAUSE)
    yield "last"

writer = Agent(FunctionModel(stream_function=stream_words), name="[b]writer", instructions="Be [i]brief.")
QUERIES = ["Will it [rain]?"]

async def handle(query):
    print("[route] LABEL  because [red]")
    async with writer.run_stream(query) as result:
        return await result.get_output()
"""


def write_routers(workspace, delay_seconds=0):
    for path, label in (workspace.get_start_path(P2), "booking"), (workspace.get_reference_path(P2), "weather"):
        path.write_text(STREAMING_ROUTER.replace("LABEL", label).replace("PAUSE", str(delay_seconds)))


@pytest.fixture
def chat_model_ready(monkeypatch):
    """Skip the chat model download: these routers define a stub model."""
    monkeypatch.setattr("routelings.models.local.store.is_chat_model_ready", lambda spec: True)


async def test_a_run_shows_both_results_as_plain_text_and_opens_step_details(open_app, workspace, chat_model_ready):
    write_routers(workspace)
    async with open_app(challenge=P2, size=(200, 50)) as pilot:
        await pilot.press("ctrl+r")
        await wait_for_text(pilot, "The routes differ")
        await wait_until(pilot, lambda: get_screen_text(pilot).count("first [/bold] ␛[31m last") == 2)
        lines = get_screen_text(pilot).splitlines()
        assert any("[route] booking  because [red]" in line and "[route] weather" in line for line in lines)
        await pilot.press("right", "enter")
        await wait_until(pilot, lambda: isinstance(pilot.app.screen, ScrollableDialog))
        await wait_for_text(pilot, "─ [b]writer ─")
        assert "Be [i]brief." in get_screen_text(pilot)


async def test_a_run_does_not_block_checks_and_can_be_cancelled(open_app, workspace, chat_model_ready):
    write_routers(workspace, delay_seconds=600)
    async with open_app(challenge=P2, size=(200, 50)) as pilot:
        run_pane = pilot.app.screen.workbench.run_pane
        await pilot.press("ctrl+r")
        await wait_until(
            pilot, lambda: any(record.routes for record in run_pane.results.transcript.get_records(USER_SIDE))
        )
        workspace.get_start_path(P2).write_text(P2.reference)
        await wait_for_text(pilot, "p2 is solved")
        assert run_pane.has_active_run
        await pilot.press("escape")
        await wait_for_text(pilot, "Stopped.")
        assert not run_pane.has_active_run
        assert "differ" not in get_screen_text(pilot)


async def test_on_a_paid_model_the_reference_runs_only_on_f5(open_app, workspace):
    write_routers(workspace)
    async with open_app(challenge=P2, size=(200, 50), model="openai:never-called") as pilot:
        results = pilot.app.screen.workbench.run_pane.results
        await pilot.press("ctrl+r")
        await wait_for_text(pilot, "the reference did not run")
        assert (
            len(results.transcript.get_records(USER_SIDE)),
            len(results.transcript.get_records(REFERENCE_SIDE)),
        ) == (1, 0)
        await pilot.press("f5")
        await wait_for_text(pilot, "[route] weather")


async def test_a_save_calls_no_provider_and_a_run_reports_a_provider_error(open_app, workspace):
    workspace.get_start_path(P2).write_text(P2.reference)
    with ProviderMock(lambda request: FaultResponse(401, "[/bold] no")) as provider:
        (workspace.root / ".env").write_text(
            "".join(f"{name}={value}\n" for name, value in provider.build_environment().items())
        )
        async with open_app(challenge=P2, size=(200, 50)) as pilot:
            await wait_for_text(pilot, "p2 is solved")
            assert not provider.requests
            run_pane = pilot.app.screen.workbench.run_pane
            await pilot.press("ctrl+r")
            await wait_until(
                pilot, lambda: run_pane.results.transcript.get_records(USER_SIDE) and not run_pane.has_active_run
            )
            problem = run_pane.results.transcript.get_records(USER_SIDE)[0].problem
            assert provider.requests
            assert problem.kind == "setup"
            await wait_for_text(pilot, f"✗ {problem.message[:20]}")


async def test_a_live_check_needs_confirmation_and_its_pass_is_persisted(open_app, workspace):
    vague_source = P2.reference.replace(
        P2.todos[0].replacements[0].reference, '    instructions="Use your judgement.",\n'
    )
    workspace.get_start_path(P2).write_text(vague_source)
    labels = dict(load_labelled_cases(P2.cases_path))
    with ProviderMock(lambda request: {"category": labels[request.body["messages"][-1]["content"]]}) as provider:
        configure_mock_provider(workspace, provider)
        async with open_app(challenge=P2, size=(200, 50)) as pilot:
            await wait_for_check_report(pilot, completed_todos=(2, 3, 4))
            await pilot.press("f12")
            await wait_for_text(pilot, "Check live?")
            assert not provider.requests
            await pilot.press("right", "enter")
            await wait_for_text(pilot, "p2 is solved")
            await wait_until(
                pilot, lambda: pilot.app.services.progress.read_progress().get_challenge_progress(P2).live_passes
            )
            await pilot.press("ctrl+s")
            await wait_for_text(pilot, "passed with --live")
            with P2.cases_path.open(encoding="utf-8", newline="") as file:
                assert len(provider.requests) == sum(row["difficulty"] == "basic" for row in csv.DictReader(file))


@pytest.mark.parametrize("fault", [FaultResponse(401), FaultResponse(hang=True)], ids=["fails", "is cancelled"])
async def test_a_failed_or_cancelled_live_check_preserves_the_check_report(open_app, workspace, fault):
    workspace.get_start_path(P2).write_text(P2.reference)
    with ProviderMock(lambda request: fault) as provider:
        configure_mock_provider(workspace, provider)
        async with open_app(challenge=P2, size=(200, 50)) as pilot:
            await wait_for_text(pilot, "p2 is solved")
            await pilot.press("f12")
            await wait_for_text(pilot, "Check live?")
            await pilot.press("right", "enter")
            await wait_until(pilot, lambda: provider.requests)
            if fault.hang:
                await wait_for_text(pilot, "checking live")
                await pilot.press("escape")
            else:
                await wait_for_text(pilot, "Your prompt was not scored")
            await wait_until(pilot, lambda: "checking live" not in get_screen_text(pilot))
            assert pilot.app.screen.workbench.checklist.has_passed


async def test_a_live_check_needs_a_scored_prompt_and_a_model_other_than_the_matcher(open_app):
    async with open_app(challenge=find_challenge("p1")) as pilot:
        assert "f12" not in pilot.app.screen.active_bindings
        await pilot.app.screen.action_open_challenge("p2")
        await pilot.press("f12")
        await wait_for_text(pilot, "Every save scores your prompt")


async def test_a_lesson_that_mentions_eval_names_the_equivalent_key(open_app):
    async with open_app(challenge=find_challenge("p8"), size=(80, 24)) as pilot:
        await wait_for_text(pilot, "Press F4 (Eval, on your p8)")
        assert "make p8" not in get_screen_text(pilot)


async def test_a_custom_query_is_run_verbatim(open_app, workspace, chat_model_ready):
    write_routers(workspace)
    async with open_app(challenge=P2, size=(80, 24)) as pilot:
        await wait_for_text(pilot, "Checklist")
        await pilot.press("ctrl+k")
        await type_text(pilot, "Is [b] it far?\n")
        results = pilot.app.screen.workbench.run_pane.results
        await wait_for_text(pilot, "0 of 1 routes match")
        assert [record.query for record in results.transcript.get_records(USER_SIDE)] == ["Is [b] it far?"]


async def test_explain_shows_the_parsed_prompt_without_calling_the_provider(open_app, workspace):
    workspace.get_start_path(P2).write_text(P2.reference)
    async with open_app(challenge=P2, size=(200, 50), model="openai:never-called") as pilot:
        await pilot.press("ctrl+k")
        await type_text(pilot, "Will it snow in Oslo?")
        await pilot.press("ctrl+e")
        await wait_for_text(pilot, "How the matcher parsed your prompt")
        for expected_text in "These routes are the matcher's", "❯ Will it snow in Oslo?", "[route] weather":
            assert expected_text in get_screen_text(pilot)


async def test_routes_do_not_wait_for_the_chat_model(open_app, workspace):
    workspace.get_start_path(P2).write_text(P2.reference)
    async with open_app(challenge=P2, size=(200, 50)) as pilot:
        services = pilot.app.services
        with (
            pytest.MonkeyPatch.context() as patch,
            services.batch_worker._job_lock,
        ):  # simulates a download that never finishes
            patch.setattr("routelings.models.local.store.is_chat_model_ready", lambda spec: False)
            await pilot.press("ctrl+r")
            await wait_for_text(pilot, "once the chat model is downloaded")
            records = pilot.app.screen.workbench.run_pane.results.transcript.get_records(USER_SIDE)
            assert [record.labels for record in records] == [("weather",), ("booking",), ("general",)]
            await wait_for_text(pilot, "p2 is solved")
            await pilot.press("escape")


async def test_pane_tabs_and_the_challenge_picker_can_be_clicked(open_app):
    async with open_app(challenge=P2, size=(80, 24)) as pilot:
        await wait_for_text(pilot, "Quick path")
        await pilot.click(offset=(get_screen_text(pilot).splitlines()[1].index("Code"), 1))
        await wait_for_text(pilot, "import BaseModel")
        await wait_for_text(pilot, "Course")
        await pilot.click(offset=(get_screen_text(pilot).splitlines()[-1].index("Course"), 23))
        await wait_for_text(pilot, "The course:")
        row = next(y for y, line in enumerate(get_screen_text(pilot).splitlines()) if " p3 " in line)
        await pilot.click(offset=(20, row))
        await wait_until(pilot, lambda: pilot.app.services.progress.read_progress().current_challenge_id == "p3")
        await wait_for_text(pilot, "p3 ·")
        assert pilot.app.screen.workbench.challenge == find_challenge("p3")


@pytest.mark.parametrize("size", [(1, 1), (12, 5), (400, 3)])
async def test_extreme_terminal_sizes_do_not_crash_the_app(open_app, workspace, chat_model_ready, size):
    write_routers(workspace)
    async with open_app(size=size) as pilot:
        await pilot.press("enter")
        workbench = await wait_until(pilot, lambda: pilot.app.screen.workbench)
        await pilot.press("ctrl+l", "ctrl+l", "ctrl+l", "ctrl+g", "ctrl+t", "x", "backspace", "ctrl+r")
        await wait_until(
            pilot,
            lambda: (
                workbench.run_pane.results.transcript.get_records(REFERENCE_SIDE)
                and not workbench.run_pane.has_active_run
            ),
        )
        for key in "f1", "f7", "f8", "f9", "ctrl+o", "ctrl+p":
            await pilot.press(key)
            await wait_until(pilot, lambda: pilot.app.screen is not workbench.screen)
            await pilot.press("escape")
            await wait_until(pilot, lambda: pilot.app.screen is workbench.screen)
        await pilot.resize_terminal(200, 50)
        await wait_for_text(pilot, "The routes differ")
