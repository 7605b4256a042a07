"""The installed `routelings` command, driven by key presses in a pseudo-terminal."""

import json
import re

import psutil

from tests.support.play import write_router
from tests.support.terminal import (
    BACKSPACE,
    DOWN,
    END,
    ENTER,
    F2,
    F3,
    F4,
    F7,
    F8,
    WORKER_TIMEOUT_SECONDS,
    encode_ctrl,
    encode_paste,
)

NEXT_TODO = encode_ctrl("t")
DELETE_LINE_START = encode_ctrl("u")
SAVE = encode_ctrl("s")
CLEAR_INPUT = encode_ctrl("a") + BACKSPACE
PRINT_ROUTE = 'print("[route]", d.category, d.reasoning)'
P2_PROMPT = (
    "weather: forecasts, rain, what to pack. booking: flights, hotels, trains. "
    "general: anything else, such as food and sights."
)


def get_selected_routes(terminal):
    return re.findall(r"━▶ (\w+)", terminal.get_text())


def wait_for_route(terminal, route):
    terminal.wait_until(lambda: get_selected_routes(terminal) == [route], f"the route {route!r}")


def get_highlighted_modes(terminal):
    """Return the modes in the header whose style no other mode shares."""
    styles = {mode: terminal.get_style(mode, row=0) for mode in ("Learn", "Play", "Lab")}
    return [mode for mode, style in styles.items() if style and list(styles.values()).count(style) == 1]


def test_p2_is_solved_in_the_editor(start_app, run_cli):
    terminal = start_app("app", "p2")
    terminal.wait_for_text("0 of 4", "checked", timeout=WORKER_TIMEOUT_SECONDS)
    for keys, typed_text, progress in [
        (encode_paste(P2_PROMPT), "weather: forecasts", "1 of 4"),
        (f"d = (await triage.run(query)).output{ENTER}{PRINT_ROUTE}", PRINT_ROUTE, "2 of 4"),
        ("agent = specialists[d.category]", "specialists[d.category]", "2 of 4"),
        (f"{DOWN}{END}{DELETE_LINE_START}\tanswer = await agent.run(query)", "await agent.run(query)", "4 of 4"),
    ]:
        terminal.send_keys(NEXT_TODO)
        terminal.wait_for_stable_screen()
        terminal.send_keys(keys)
        terminal.wait_for_text(typed_text)
        terminal.send_keys(SAVE)
        terminal.wait_for_text(progress)
    terminal.wait_for_text("p2 is solved")
    assert json.loads(run_cli("check", "p2", "--json").stdout)["passed"]


def test_preview_follows_the_typed_ticket_and_fills_the_prompt_and_explanation(start_app):
    terminal = start_app("play")
    # The router must load while the input is empty. Typing during start-up takes another code path.
    terminal.wait_for_text("── billing", timeout=WORKER_TIMEOUT_SECONDS)
    terminal.send_keys("I was charged twice")
    wait_for_route(terminal, "billing")
    terminal.send_keys(CLEAR_INPUT + "The API returns error 500")
    wait_for_route(terminal, "technical")

    terminal.send_keys(F7)
    terminal.wait_for_text("Pick the single best category", "- billing: charges")
    terminal.send_keys(F8)
    terminal.wait_for_text("charges · payments · refunds")


def test_sent_ticket_is_answered_and_logged_and_the_route_follows_new_text(start_app, workspace, run_cli):
    write_router(workspace, name="pets.py")
    terminal = start_app("play", "pets.py")
    terminal.wait_for_text("My kitten is shy", "── dogs", timeout=WORKER_TIMEOUT_SECONDS)
    terminal.send_keys("My dog bites")
    wait_for_route(terminal, "dogs")
    terminal.send_keys(ENTER)
    terminal.wait_for_text("The dogs desk read 12 characters", timeout=WORKER_TIMEOUT_SECONDS)

    terminal.send_keys(CLEAR_INPUT + "My aquarium leaks")
    wait_for_route(terminal, "fish")
    decision_log = run_cli("log", "--json").stdout
    assert "My dog bites" in decision_log
    assert "aquarium leaks" not in decision_log


def test_eval_shows_the_same_score_as_the_command(start_app, run_cli):
    terminal = start_app("play")
    terminal.wait_for_text("Charged twice", timeout=WORKER_TIMEOUT_SECONDS)
    terminal.send_keys(F4)
    terminal.wait_for_text("How often is your router right")
    terminal.send_keys(encode_ctrl("r"))
    terminal.wait_for_text("95% interval", timeout=WORKER_TIMEOUT_SECONDS)
    report = json.loads(run_cli("eval", "--json").stdout)
    terminal.wait_for_text(f"{report['accuracy']:.1%}", f"{report['right']} of {report['cases']}", "Confusion")


def test_header_highlights_the_current_mode_and_quitting_stops_the_workers(start_app):
    terminal = start_app("app", "p2")
    terminal.wait_for_text("0 of 4", timeout=WORKER_TIMEOUT_SECONDS)
    assert get_highlighted_modes(terminal) == ["Learn"]
    for key, mode, body_text in [
        (F3, "Play", "Charged twice"),
        (F4, "Lab", "How often is your router right"),
        (F2, "Learn", "0 of 4"),
        (F4, "Lab", "How often is your router right"),
    ]:
        terminal.send_keys(key)
        terminal.wait_for_text(body_text, timeout=WORKER_TIMEOUT_SECONDS)
        terminal.wait_until(lambda mode=mode: get_highlighted_modes(terminal) == [mode], f"a highlight on {mode}")

    workers = terminal.process.children(recursive=True)
    assert workers
    terminal.send_keys(F2)
    terminal.wait_for_text("0 of 4")
    terminal.send_keys(NEXT_TODO)
    terminal.wait_for_text("# TODO 1")
    terminal.send_keys("x")
    terminal.wait_for_text("● unsaved")
    terminal.send_keys(encode_ctrl("q"))
    terminal.wait_for_text("start/agent.py were kept as a draft")
    terminal.wait_until(lambda: terminal.get_exit_code() == 0, "exit code 0")
    assert psutil.wait_procs(workers, timeout=5)[1] == []
