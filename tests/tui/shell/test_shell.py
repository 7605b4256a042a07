import asyncio
import threading

import pytest
from routelings.runner.events import DownloadProgress, JobEvent
from routelings.tui.shell.background import run_in_background
from textual.screen import ModalScreen
from textual.widgets import OptionList

from tests.support.learn import P2, type_text
from tests.support.screens import get_screen_text, wait_for_text, wait_until

WELCOME = """\
routelings  learn LLM routing in your terminal

Routing sends each request to the one agent made for it. A small
classifier labels the request, plain code looks the label up,
and that specialist answers.

╭──────────────────────────────────────────────────────────────╮
│                                           ╭─▶ weather_expert │
│ “Will it rain?” ─▶ classifier ─▶ lookup ──┼─▶ booking_expert │
│                  says “weather”           ╰─▶ general_expert │
╰──────────────────────────────────────────────────────────────╯
"""


async def test_the_welcome_page_fits_80_by_24(open_app):
    async with open_app(size=(80, 24)) as pilot:
        await wait_for_text(pilot, "Quit")
        lines = get_screen_text(pilot).splitlines()
        assert WELCOME in "\n".join(line[8:] for line in lines)
        assert lines[-1] == "⏎ Start ^o Course f1 Help ^q Quit"


async def test_the_footer_fits_80_columns_after_a_pass(open_app, workspace):
    workspace.get_start_path(P2).write_text(P2.reference)
    async with open_app(challenge=P2, size=(80, 24)) as pilot:
        await wait_for_text(pilot, "^s Save ^r Run ^t TODO ^g Hint ^l Pane ^o Course ^n Next f1 Help ^q Quit")


async def test_workers_start_eagerly_as_in_a_terminal(open_app):
    async def return_immediately():
        pass

    async with open_app() as pilot:
        assert pilot.app.run_worker(return_immediately).is_finished


def get_highlighted_header_text(pilot):
    header = get_screen_text(pilot).splitlines()[0]
    styles = [pilot.app.screen.get_style_at(column, 0) for column in range(len(header))]
    return "".join(character for character, style in zip(header, styles, strict=True) if style.reverse).strip()


async def click_text(pilot, text):
    await wait_for_text(pilot, text)
    lines = get_screen_text(pilot).splitlines()
    row = next(row for row, line in enumerate(lines) if text in line)
    await pilot.click(offset=(lines[row].index(text), row))


async def test_the_header_highlights_the_current_mode(open_app):
    async with open_app() as pilot:
        for key, label in ("f3", "F3 Play"), ("f4", "F4 Lab"), ("f2", "F2 Learn"), ("f3", "F3 Play"):
            await pilot.press(key)
            await wait_for_text(pilot, label)
            assert get_highlighted_header_text(pilot) == label


async def test_mode_and_page_tabs_can_be_clicked(open_app):
    async with open_app() as pilot:
        await click_text(pilot, "F4 Lab")
        await click_text(pilot, "4 Log")
        await wait_for_text(pilot, "What did the routers decide?")
        await click_text(pilot, "1 Eval")
        await wait_for_text(pilot, "How often is it right?")


async def test_a_theme_change_reaches_the_screens_of_other_modes(open_app, workspace):
    async with open_app() as pilot:
        await pilot.press("f4")
        assert not (workspace.root / ".routelings" / "app.json").exists()
        pilot.app.theme = "routelings-light"
        for key in "f4", "f2", "f3":
            await pilot.press(key)
            await wait_until(pilot, lambda: pilot.app.screen.query_one("#top-bar").styles.background.brightness > 0.9)


def test_without_a_terminal_the_course_is_listed(run_cli):
    result = run_cli()
    assert result.returncode == 0
    assert "needs a terminal" in result.stderr
    assert "start/agent.py" in result.stdout


async def test_help_and_the_palette_list_the_screen_bindings(open_app):
    async with open_app(challenge=P2) as pilot:
        await pilot.press("f1")
        await wait_for_text(pilot, "Ctrl+G")
        await pilot.press("escape", "ctrl+p")
        await type_text(pilot, "reset")
        await wait_for_text(pilot, "or restore a backup (F8)")
        await pilot.press("enter")
        await wait_for_text(pilot, "Reset the challenge?")


async def test_the_theme_is_persisted(open_app, workspace):
    async with open_app() as pilot:
        await pilot.press("ctrl+p")
        await type_text(pilot, "light or")
        await wait_until(
            pilot, lambda: "Switch between" in (text := get_screen_text(pilot)) and "Select from all" not in text
        )
        await pilot.press("enter")
        await wait_until(pilot, (workspace.root / ".routelings" / "app.json").exists)
    async with open_app() as pilot:
        assert pilot.app.theme == "routelings-light"
        assert pilot.app.screen.styles.background.brightness > 0.9


async def test_models_are_switched_without_a_restart(open_app, workspace):
    async with open_app() as pilot:
        services = pilot.app.services
        (workspace.root / ".env").write_text("ROUTELINGS_MODEL=ollama:from-env\n")
        await wait_for_text(pilot, "◆ ollama:from-env")
        await pilot.press("f9")
        await type_text(pilot, "[/bold]\n")
        await wait_for_text(pilot, "is not a model")
        assert services.settings.model == "ollama:from-env"
        await pilot.press("ctrl+u")
        await type_text(pilot, "builtin:small\n")
        await wait_until(pilot, lambda: "◆ builtin:small" in get_screen_text(pilot))
        assert not services.settings.is_paid


async def test_a_notification_is_plain_text(open_app):
    async with open_app() as pilot:
        pilot.app.screen.notify("[route] [/bold] \x1b[2J " + "x" * 1_000_000, title="[/]")
        await wait_for_text(pilot, "[route] [/bold] ␛[2J")


async def test_a_download_is_shown_until_its_job_ends(open_app):
    release = threading.Event()

    def emit_download_progress(emit, is_cancelled):
        emit(DownloadProgress("Downloading a model", 5_000_000, 20_000_000))
        release.wait(120)

    async with open_app() as pilot:
        pilot.app.run_worker(pilot.app.run_task(emit_download_progress))
        await wait_for_text(pilot, "5 of 20 MB")
        release.set()
        await wait_until(pilot, lambda: "20 MB" not in get_screen_text(pilot))


async def test_ctrl_c_quits_only_when_pressed_twice(open_app, monkeypatch):
    monkeypatch.setattr("routelings.tui.app._DOUBLE_INTERRUPT_INTERVAL", 600)
    async with open_app(challenge=P2) as pilot:
        await pilot.press("ctrl+t", "ctrl+c")
        await wait_for_text(pilot, "Press Ctrl+C again")
        assert pilot.app.return_code is None
        await pilot.press("ctrl+c")
    assert pilot.app.return_code == 0


async def test_a_crash_report_shows_no_local_variables(open_app, capfd):
    async def raise_error():
        secret = "hunter" + "2"
        raise ValueError(f"{len(secret)} went wrong")

    with pytest.raises(Exception, match="went wrong"):
        async with open_app() as pilot:
            await pilot.app.run_worker(raise_error()).wait()
    report = "".join(capfd.readouterr())
    assert "ValueError: 7 went wrong" in report
    assert "hunter2" not in report


async def test_background_events_arrive_in_order_and_in_batches():
    emitted_events = [JobEvent() for _ in range(20_000)]
    batches = []
    assert await run_in_background(lambda emit, _: len([*map(emit, emitted_events)]), batches.append) == len(
        emitted_events
    )
    assert [event for batch in batches for event in batch] == emitted_events
    assert len(batches) < len(emitted_events) / 10


async def test_cancelling_the_awaiting_task_signals_the_thread():
    started = asyncio.Event()
    cancellation_observed = threading.Event()

    def emit_until_cancelled(emit, is_cancelled):
        while not is_cancelled():
            emit(JobEvent())
            cancellation_observed.wait(0.001)
        cancellation_observed.set()

    task = asyncio.create_task(run_in_background(emit_until_cancelled, lambda _: started.set()))
    await started.wait()
    task.cancel()
    assert await asyncio.to_thread(cancellation_observed.wait, 120)


@pytest.mark.parametrize("late_action", [lambda dialog: dialog.query_one("#gone"), lambda dialog: dialog.dismiss()])
async def test_an_action_on_a_dismissed_dialog_does_not_crash_the_app(open_app, late_action):
    class SelfDismissingDialog(ModalScreen):
        def dismiss_and_act(self):
            self.dismiss()
            late_action(self)

    async with open_app("lab") as pilot:
        await pilot.app.push_screen(dialog := SelfDismissingDialog())
        dialog.call_next(dialog.dismiss_and_act)
        await wait_until(pilot, lambda: not dialog.is_attached)
        await pilot.press("4")
        await wait_for_text(pilot, "What did the routers decide?")


async def test_paging_a_zero_height_list_is_ignored(open_app):
    async with open_app("lab") as pilot:
        options = OptionList("one", "two")
        options.styles.height = 0
        await pilot.app.screen.mount(options)
        options.highlighted = 0
        options.focus()
        await wait_until(pilot, lambda: options.has_focus)
        await pilot.press("pagedown")
        assert options.highlighted == 0
        options.styles.height = 4
        await wait_until(pilot, lambda: options.scrollable_content_region)
        await pilot.press("pagedown")
        assert options.highlighted == 1


async def test_paging_a_zero_height_command_palette_does_not_crash_the_app(open_app):
    async with open_app("lab", size=(2, 2)) as pilot:
        await pilot.press("ctrl+p")
        await wait_until(pilot, lambda: pilot.app.screen.query_one(OptionList).highlighted is not None)
        await pilot.press("pagedown", "pageup")
        assert pilot.app.failure is None
