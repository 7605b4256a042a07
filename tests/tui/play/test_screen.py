import shlex

import pytest
from routelings.course.catalog import find_challenge
from routelings.datasets.cases import read_cases
from routelings.lab.decision_log.store import read_log

from tests.support.play import (
    PETS_ROUTER,
    edit_prompt,
    paste_text,
    select_option,
    send_ticket,
    wait_for_play_idle,
    write_router,
)
from tests.support.screens import get_screen_text, wait_for_text, wait_until

FIRST_SCREEN = """\
╭─ Ticket ─────────────────────────────────────────────────────────────────────╮
│ Type or paste a ticket, or press ↓ to pick one.                              │
│                                                                              │
│                                                                              │
╰────────────────────────────────────────────────── enter sends · ^n new line ─╯
  p4 reference ▾   preview: auto
╭─ Route ──────────────────────────────────────────────────────────────────────╮
│ triage ──┬── billing                       The ticket's route is highlighted │
│          ├── technical                     here.                             │
│          ├── account                                                         │
│          ├── product                                                         │
│          ├── general                                                         │
│          ╰── feedback                                                        │
╰──────────────────────────────────────────────────────────────────────────────╯
╭─ Tickets · Answer · Earlier · Prompt · Explain ──────────────────────────────╮
"""


async def test_default_router_previews_samples_without_side_effects(open_app, workspace):
    async with open_app("play", size=(80, 24)) as pilot:
        await wait_for_text(pilot, "highlighted")
        screen = await wait_for_play_idle(pilot)
        assert FIRST_SCREEN in get_screen_text(pilot)
        await pilot.press("down")
        await wait_for_text(pilot, "━▶ billing")
        await pilot.press("down", "down", "down")
        await wait_for_text(pilot, "━▶ technical")
        assert screen.ticket_editor.text.startswith("403 from the REST API\n")
        await wait_for_play_idle(pilot)
        assert {span.name for span in screen.session.previewer.preview.record.request_spans} == {"matcher", "test"}
    assert not read_log(workspace.root).decisions
    assert not list(workspace.root.rglob("audit.jsonl"))


async def test_preview_updates_on_typing_before_and_after_a_send(play):
    async with play() as pilot:
        await pilot.press(*"puppy")
        await wait_for_text(pilot, "━▶ dogs")
        await pilot.press("enter")
        await wait_for_play_idle(pilot)
        await pilot.press("backspace", *"kitten")
        await wait_for_text(pilot, "━▶ cats")
        assert "Route · preview" in get_screen_text(pilot)
        await pilot.press("f7")
        await wait_for_text(pilot, "- cats: cats and kittens")
        await pilot.press("f8")
        await wait_for_text(pilot, "fish · aquariums")


async def test_multiline_ticket_is_answered_traced_and_logged(play, workspace):
    async with play() as pilot:
        await pilot.press(*"Help", "ctrl+n", *"my puppy")
        await wait_for_text(pilot, "━▶ dogs")
        await pilot.press("enter")
        await wait_for_text(pilot, "The dogs desk read 13 characters")
        await wait_for_text(pilot, "triage  matcher")
        screen = await wait_for_play_idle(pilot)
        await pilot.press("x")
        assert screen.ticket_editor.text == "x"
    [decision] = read_log(workspace.root).decisions
    assert (decision.query, decision.routes, decision.source) == ("Help\nmy puppy", ("dogs",), "play")


async def test_browsing_samples_preserves_unsent_text(play):
    async with play() as pilot:
        screen = await wait_for_play_idle(pilot)
        await pilot.press(*"mine", "ctrl+t", "down")
        assert screen.ticket_editor.text == "mine"
        await pilot.press("enter")
        await wait_for_text(pilot, "The dogs desk")
        await pilot.press("escape", "escape", "ctrl+z")
        assert screen.ticket_editor.text == "mine"


async def test_prompt_edit_reroutes_turns_and_persists(play, workspace):
    async with play(size=(80, 24)) as pilot:
        await send_ticket(pilot, "My kitten is shy")
        await send_ticket(pilot, "My goldfish floats")
        screen = await edit_prompt(pilot, "cats and kittens\n- dogs: dogs", "lions\n- dogs: shy kittens")
        assert "≠ cats → dogs" in get_screen_text(pilot)
        assert "1 of 2 changed route" in get_screen_text(pilot)
        await send_ticket(pilot, "A shy kitten")
        assert "shy kittens" in screen.session.playground.turns[-1].get_record().request_spans[0].instructions
        await pilot.press("f7", "end", "!", "ctrl+q")
    assert (workspace.root / "pets.py").read_text() == PETS_ROUTER
    assert [decision.source for decision in read_log(workspace.root).decisions].count("play, edited prompt") == 1

    async with play() as pilot:
        await wait_for_text(pilot, "Your edited prompt")
        pilot.app.clear_notifications()
        screen = await send_ticket(pilot, "My kitten is shy")
        assert "━▶ dogs" in get_screen_text(pilot) and "edited prompt" in get_screen_text(pilot)
        assert "!" in screen.prompt_pane.editor.text
        await pilot.press("f7")
        await pilot.pause()
        await pilot.click("#revert")
        await wait_for_text(pilot, "≠ dogs → cats")


async def test_edit_that_conflicts_with_the_file_can_be_restored(play, workspace):
    async with play() as pilot:
        await wait_for_play_idle(pilot)
        screen = await edit_prompt(pilot, "cats and kittens", "lions")
        write_router(workspace, PETS_ROUTER.replace("cats and kittens", "tigers"))
        await wait_for_text(pilot, "Your edit conflicts")
        assert "tigers" in screen.prompt_pane.editor.text
        await pilot.click("#restore")
        await wait_for_play_idle(pilot)
        assert "- cats: lions" in screen.session.playground.get_part_text("triage")
        assert "Your edit conflicts" not in get_screen_text(pilot)


async def test_tool_description_edit_reroutes_without_modifying_the_reference(play, workspace):
    original_files = {path: path.read_bytes() for path in (workspace.root / "finish").rglob("*") if path.is_file()}
    async with play("p5") as pilot:
        screen = await wait_for_play_idle(pilot)
        await pilot.press("ctrl+t", "a")
        await wait_for_play_idle(pilot)
        naples = next(turn for turn in screen.session.playground.turns if "Naples" in turn.query.text)
        assert {"weather", "booking"} in [set(turn.current_labels) for turn in screen.session.playground.turns]
        await pilot.press("f7", "ctrl+n", "ctrl+a")
        await paste_text(pilot, "Which dishes to try in Naples")
        await wait_for_play_idle(pilot)
        assert (naples.initial_labels, naples.current_labels) == (("general",), ("weather",))
    assert {
        path: path.read_bytes() for path in (workspace.root / "finish").rglob("*") if path.is_file()
    } == original_files


async def test_prompt_buttons_switch_the_part_and_export_it(play):
    async with play("p5") as pilot:
        screen = await wait_for_play_idle(pilot)
        await pilot.press("f7")
        await wait_for_text(pilot, " 1 of ")
        await pilot.click("#part")
        await wait_for_text(pilot, " 2 of ")
        await pilot.click("#export")
        await wait_for_text(pilot, "Copied, and written")
        assert pilot.app.clipboard == screen.prompt_pane.editor.text


async def test_quiz_mode_hides_the_preview_until_the_route_is_predicted(play):
    async with play() as pilot:
        await wait_for_play_idle(pilot)
        await pilot.press("ctrl+g", *"My puppy barks")
        await wait_for_play_idle(pilot)
        await pilot.press("enter")
        await wait_for_text(pilot, "Predict the route")
        assert "▶" not in get_screen_text(pilot) and "━" not in get_screen_text(pilot)
        await select_option(pilot, "Predict the route", "cats")
        await wait_for_text(pilot, "✗ You guessed cats. 0 of 1")
        assert "━▶ dogs" in get_screen_text(pilot)
        await wait_for_play_idle(pilot)
        await pilot.press(*"kitten")
        await wait_for_play_idle(pilot)
        assert "▶" not in get_screen_text(pilot)
        await pilot.press("enter")
        await select_option(pilot, "Predict the route", "cats")
        await wait_for_text(pilot, "✓ As you guessed. 1 of 2")


@pytest.mark.parametrize(
    ("router", "label", "file"), [(PETS_ROUTER, "cats", "pets.data/cases.csv"), ("p2", "general", "my-cases/p2.csv")]
)
async def test_saved_misroute_is_scored_by_the_suggested_command(play, workspace, run_cli, router, label, file):
    text = '=My "puppy", rain\nor snow'
    async with play(router) as pilot:
        await wait_for_play_idle(pilot)
        await paste_text(pilot, text)
        await pilot.press("ctrl+f")
        await select_option(pilot, "Expected route", label)
        await wait_for_text(pilot, f"✗ should be {label}")
        [notice] = pilot.app._notifications
    assert file in notice.message
    assert [(case.text, case.labels) for case in read_cases(workspace.root / file).cases] == [(text, (label,))]
    eval_result = run_cli(*shlex.split(notice.message.partition("Score it: routelings ")[2]), "--json")
    assert '"cases": 1,' in eval_result.stdout and '"accuracy": 0.0' in eval_result.stdout


@pytest.mark.parametrize("fault", ["def (:", "import os; os._exit(3)"])
async def test_load_error_is_displayed_and_the_file_reloads_on_save(play, workspace, fault):
    async with play(f"{fault}\n{PETS_ROUTER}") as pilot:
        screen = await send_ticket(pilot, "My puppy")
        assert "pets.py" in screen.session.playground.turns[-1].problem.summary and "✗" in get_screen_text(pilot)
        assert screen.ticket_editor.text == "My puppy"
        write_router(workspace)
        await wait_for_text(pilot, "━▶ dogs")


async def test_hung_preview_does_not_block_the_next_preview(play):
    source = PETS_ROUTER.replace("    verdict =", "    while query == 'z':\n        pass\n    verdict =")
    async with play(source) as pilot:
        screen = await wait_for_play_idle(pilot)
        await pilot.press("z")
        await wait_until(pilot, lambda: screen.session.previewer.has_timed_out)
        await pilot.press("backspace", *"puppy")
        await wait_for_text(pilot, "━▶ dogs")


async def test_route_is_shown_and_logged_while_the_answer_is_pending(play, workspace):
    source = PETS_ROUTER.replace("    return f", "    await __import__('asyncio').Event().wait()\n    return f")
    async with play(source) as pilot:
        await pilot.press(*"puppy", "enter")
        await wait_for_text(pilot, "Route · as sent")
        assert "━▶ dogs" in get_screen_text(pilot) and pilot.app.screen.answer_pane.has_active_run
        await pilot.press("ctrl+q")
    assert [decision.routes for decision in read_log(workspace.root).decisions] == [("dogs",)]


async def test_markup_escape_codes_and_a_megabyte_ticket_are_treated_as_text(play):
    async with play() as pilot:
        screen = await send_ticket(pilot, "[/bold] \x1b[2J puppy")
        assert get_screen_text(pilot).count("[/bold] ␛[2J puppy") >= 4  # ticket, earlier, query and answer
        await pilot.press("ctrl+f")
        await select_option(pilot, "Expected route", "[/b]")
        await wait_for_text(pilot, "should be [/b]")
        await send_ticket(pilot, "My puppy barks. " * 65_536)
        assert "read 1048575 characters" in get_screen_text(pilot)
        assert len(screen.ticket_editor.text) == 2**20


ROUTER_WITH_OPTIONS = """
from typing import Literal

PROFILES = ["red", "green", "blue"]

async def handle(query, history=(), profiles=None, strategy: Literal["fast", "slow"] = "slow"):
    print(f"[route] {strategy}")
    return f"{[said for said, _, _ in history]} {profiles}"
"""


async def test_history_profiles_and_strategy_options_are_passed_to_handle(play):
    async with play(ROUTER_WITH_OPTIONS, size=(80, 24)) as pilot:
        await wait_for_play_idle(pilot)
        assert "strategy: slow ▾ profiles: any ▾ history: on preview: auto" in " ".join(get_screen_text(pilot).split())
        await send_ticket(pilot, "one")
        await pilot.press("f6", "tab", "enter")
        await select_option(pilot, "Strategy", "fast")
        await wait_for_play_idle(pilot)
        await pilot.click("#profiles")
        await wait_for_text(pilot, "tab multi-selects")
        await pilot.press("down", "tab", "down", "down", "tab", "enter")
        await send_ticket(pilot, "two")
        assert "['one'] ['red', 'blue']" in get_screen_text(pilot) and "━▶ fast" in get_screen_text(pilot)
        await pilot.press("f6", "tab", "tab", "tab", "enter")
        await send_ticket(pilot, "three")
        assert "[] ['red', 'blue']" in get_screen_text(pilot)


@pytest.mark.parametrize(
    ("challenge", "ticket", "expected_texts"),
    [
        ("p1", "3 days in Rome", ["No routes: in a fixed chain"]),
        ("p3", "My card was charged twice. Also, the app crashes with an error.", ["━▶ billing", "━▶ technical"]),
        ("p6", "Paid for Pro, still on Basic", ["━▶ general (fallback)"]),
        ("p8", "Can you help me with the thing from last week?", ["second_opinion", "━▶ ? not routed"]),
        ("p10", "What is the capital of Peru?", ["━▶ small", "easy"]),
    ],
)
async def test_every_kind_of_route_is_previewed(play, challenge, ticket, expected_texts):
    async with play(challenge) as pilot:
        screen = await wait_for_play_idle(pilot)
        await paste_text(
            pilot, next((sample.text for sample in screen.sample_list.samples if sample.title == ticket), ticket)
        )
        await wait_for_play_idle(pilot)
        for expected_text in expected_texts:
            assert expected_text in get_screen_text(pilot)


async def test_mouse_sends_explains_saves_and_switches_router(play):
    async def click_text(text):
        await wait_for_text(pilot, text)
        row, line = next((row, line) for row, line in enumerate(get_screen_text(pilot).splitlines()) if text in line)
        await pilot.click(offset=(line.index(text) + 1, row))

    async with play(size=(80, 24)) as pilot:
        await wait_for_play_idle(pilot)
        await click_text("My puppy barks")
        await wait_for_text(pilot, "The dogs desk")
        await click_text("Explain")
        await wait_for_text(pilot, "fish · aquariums")
        await click_text("Misroute")
        await wait_for_text(pilot, "Expected route")
        await click_text("not routed")
        await wait_for_text(pilot, "Saved as ?")
        await click_text("pets.py ▾")
        await wait_for_text(pilot, "Type to filter")
        await pilot.press("p", "2")  # the list opens at its end, and other titles contain p2's
        await click_text(find_challenge("p2").title)
        await click_text("finish/agent.py")
        await wait_for_text(pilot, "p2 reference")


async def test_screen_survives_any_terminal_size(play):
    async with play() as pilot:
        screen = await send_ticket(pilot, "My puppy barks")
        for size in (1, 1), (20, 5), (200, 50), (130, 24), (80, 24):
            await pilot.resize_terminal(*size)
            await pilot.press(*["ctrl+l"] * 6)
            assert screen.ticket_editor.has_focus
        assert "━▶ dogs" in get_screen_text(pilot)


async def test_a_long_single_line_paste_is_wrapped(play):
    async with play(size=(80, 24)) as pilot:
        await paste_text(pilot, "My dog barks. " * 1_000 + "The end.")
        await wait_for_text(pilot, "The end.")
        assert sum("My dog barks." in line for line in get_screen_text(pilot).splitlines()[2:5]) >= 2
