"""The editor never loses typed text or corrupts a file."""

import codecs
import errno
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from routelings.course.starters import build_starter
from routelings.tui.shell.dialogs import QuestionDialog
from routelings.tui.shell.edited_file import EditedFile
from textual import events

from tests.support.learn import P2, type_text
from tests.support.screens import get_screen_text, wait_for_text, wait_until

SOURCE = "name = 'café'\nnumber = 1\n"


@pytest.fixture
def starter_path(workspace):
    path = workspace.get_start_path(P2)
    path.write_bytes(SOURCE.encode())
    return path


def get_editor(pilot):
    return pilot.app.screen.workbench.code_pane.editor


def read_state_files(workspace, directory_name):
    return sorted(
        path.read_text(encoding="utf-8") for path in (workspace.root / ".routelings" / directory_name).glob("[!.]*")
    )


async def answer_dialog(pilot, *keys):
    await wait_until(pilot, lambda: isinstance(pilot.app.screen, QuestionDialog) and pilot.app.screen.focused)
    await pilot.press(*keys)
    await wait_until(pilot, lambda: not isinstance(pilot.app.screen, QuestionDialog))


@pytest.mark.parametrize(("bom", "newline"), [(b"", "\n"), (b"", "\r\n"), (codecs.BOM_UTF8, "\r\n")])
async def test_saving_preserves_the_bom_and_line_endings(open_app, starter_path, bom, newline):
    starter_path.write_bytes(bom + SOURCE.replace("\n", newline).encode())
    async with open_app(challenge=P2) as pilot:
        assert get_editor(pilot).text == SOURCE
        await type_text(pilot, "a = 0\n")
        await pilot.press("ctrl+s")
        await wait_until(pilot, lambda: b"a = 0" in starter_path.read_bytes())
    assert starter_path.read_bytes() == bom + f"a = 0\n{SOURCE}".replace("\n", newline).encode()


@pytest.mark.parametrize("content", [SOURCE.encode("cp1252"), SOURCE.encode("utf-16"), "a = '\u2028'\n".encode()])
async def test_a_file_that_cannot_round_trip_is_read_only(open_app, starter_path, content):
    starter_path.write_bytes(content)
    async with open_app(challenge=P2) as pilot:
        await pilot.press("x", "enter", "shift+tab", "ctrl+s")
        await wait_for_text(pilot, "read-only here")
        assert not pilot.app.screen.workbench.code_pane.has_unsaved_changes
    assert starter_path.read_bytes() == content


async def test_unsaved_text_survives_switching_and_quitting(open_app, starter_path, workspace):
    async with open_app(challenge=P2) as pilot:
        await type_text(pilot, "one")
        for keys in ("down", "enter"), ("up", "enter"):
            previous_workbench = pilot.app.screen.workbench
            await pilot.press("ctrl+o")
            await wait_for_text(pilot, "The course:")
            await pilot.press(*keys)
            await wait_until(
                pilot,
                lambda previous_workbench=previous_workbench: (
                    getattr(pilot.app.screen, "workbench", previous_workbench) is not previous_workbench
                ),
            )
        await wait_until(pilot, lambda: get_editor(pilot).has_focus)
        await type_text(pilot, "two ")
        await pilot.press("ctrl+q")
    assert starter_path.read_text(encoding="utf-8") == SOURCE
    async with open_app(challenge=P2) as pilot:
        assert get_editor(pilot).text == f"two one{SOURCE}"
        await wait_for_text(pilot, "● unsaved")
        await pilot.press("ctrl+s")
        await wait_until(pilot, lambda: not read_state_files(workspace, "drafts"))
    assert starter_path.read_text(encoding="utf-8") == f"two one{SOURCE}"


async def test_a_draft_is_written_while_the_app_runs(open_app, starter_path, workspace):
    async with open_app(challenge=P2) as pilot:
        await type_text(pilot, "precious")
        await wait_until(pilot, lambda: "precious" in "".join(read_state_files(workspace, "drafts")))
        reopened_file = EditedFile(workspace, starter_path, pytest.fail)
        reopened_file.reload_from_disk()
        assert reopened_file.recover_draft() == f"precious{SOURCE}"


def test_each_instance_has_its_own_draft_and_a_corrupt_draft_is_quarantined(workspace, starter_path):
    notices = []
    first, second, third = (EditedFile(workspace, starter_path, notices.append) for _ in range(3))
    first.save_draft("first")
    second.save_draft("second")
    assert len(read_state_files(workspace, "drafts")) == 2
    for path in workspace.prepare_state_path("drafts").iterdir():
        if "second" in path.read_text():
            path.write_text('{"format": 1, "te')
    assert third.recover_draft() == "first"
    assert len(read_state_files(workspace, "drafts")) == 2


@pytest.mark.parametrize(
    ("keys", "selected", "discarded"), [(["right"], "theirs", "mine"), (["left"], "mine", "theirs")]
)
@pytest.mark.parametrize("restart", [False, True])
async def test_a_save_conflict_backs_up_the_discarded_version(
    open_app, starter_path, workspace, keys, selected, discarded, restart
):
    versions = {"mine": f"mine{SOURCE}", "theirs": "theirs = 1\n"}
    if restart:
        async with open_app(challenge=P2) as pilot:
            await type_text(pilot, "mine")
        starter_path.write_text(versions["theirs"])
    async with open_app(challenge=P2) as pilot:
        if not restart:
            await type_text(pilot, "mine")
            starter_path.write_text(versions["theirs"])
        await wait_for_text(pilot, "changed on disk")
        await pilot.press("ctrl+s")
        await wait_for_text(pilot, "1 - theirs = 1")
        assert "1 + minename" in get_screen_text(pilot)
        await answer_dialog(pilot, "escape")
        assert (get_editor(pilot).text, starter_path.read_text()) == (versions["mine"], versions["theirs"])
        await pilot.press("ctrl+s")
        await answer_dialog(pilot, *keys, "enter")
        await wait_until(pilot, lambda: "changed on disk" not in get_screen_text(pilot))
        assert get_editor(pilot).text == starter_path.read_text(encoding="utf-8") == versions[selected]
    assert read_state_files(workspace, "backups") == [versions[discarded]]


async def test_a_full_disk_preserves_the_text_and_quitting_needs_confirmation(open_app, starter_path):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    async with open_app(challenge=P2) as pilot:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("os.fsync", raise_disk_full)
            await type_text(pilot, "mine")
            await pilot.press("ctrl+s")
            await wait_for_text(pilot, "Not saved")
            await pilot.press("ctrl+q")
            await answer_dialog(pilot, "enter")
            assert (get_editor(pilot).text, starter_path.read_text(encoding="utf-8")) == (f"mine{SOURCE}", SOURCE)
        await pilot.press("ctrl+s")
        await wait_until(pilot, lambda: starter_path.read_text(encoding="utf-8") == f"mine{SOURCE}")


async def test_reset_needs_confirmation_and_undo_restores_unsaved_text(open_app, starter_path):
    async with open_app(challenge=P2) as pilot:
        await type_text(pilot, "mine")
        await pilot.press("f8")
        await answer_dialog(pilot, "enter")
        assert get_editor(pilot).text == f"mine{SOURCE}"
        for key, expected in ("right", build_starter(P2)), ("left", f"mine{SOURCE}"):
            await pilot.press("f8")
            await answer_dialog(pilot, key, "enter")
            await wait_until(pilot, lambda expected=expected: get_editor(pilot).text == expected)
            assert starter_path.read_text(encoding="utf-8") == expected


async def test_a_missing_file_shows_a_warning(open_app, starter_path):
    starter_path.unlink()
    async with open_app(challenge=P2) as pilot:
        await wait_for_text(pilot, "This file is missing")


async def test_queued_key_events_are_processed_in_order(open_app, starter_path):
    async with open_app(challenge=P2) as pilot:
        for key in "a", "c", "left", "b", "right", "d", "ctrl+s":
            pilot.app.post_message(events.Key(key, None))
        await wait_until(pilot, lambda: starter_path.read_text(encoding="utf-8") == f"abcd{SOURCE}")


async def test_indentation_and_undo(open_app, starter_path):
    starter_path.write_text("")
    async with open_app(challenge=P2) as pilot:
        editor = get_editor(pilot)
        await type_text(pilot, "if a:\nb\n")
        await pilot.press("backspace", "c")
        assert editor.text == "if a:\n    b\nc"
        await pilot.press("ctrl+a", "tab")
        assert editor.text == "    if a:\n        b\n    c"
        await pilot.press("shift+tab", "shift+tab")
        assert editor.text == "if a:\nb\nc"
        await pilot.press("ctrl+z")
        assert editor.text == "if a:\n    b\nc"


@pytest.mark.parametrize(
    "fragment", ["[/bold] \x1b[2J x ", "[/bold] \x1b[2J x = (1,\n"], ids=["one line", "many lines"]
)
async def test_an_oversized_paste_is_shown_as_plain_text_and_can_be_undone(open_app, starter_path, fragment):
    paste = fragment * (1_000_000 // len(fragment))
    async with open_app(challenge=P2) as pilot:
        editor = get_editor(pilot)
        pilot.app.post_message(events.Paste(paste))
        await wait_for_text(pilot, "[/bold] ␛[2J x")
        assert "\x1b" not in get_screen_text(pilot)
        await pilot.press("ctrl+s")
        await wait_until(pilot, lambda: starter_path.read_text(encoding="utf-8") == paste + SOURCE)
        await pilot.press("ctrl+z")
        await wait_until(pilot, lambda: editor.text == SOURCE and editor.language == "python")


async def test_f6_saves_and_opens_the_external_editor(open_app, starter_path, tmp_path, monkeypatch):
    script = tmp_path / "editor.py"
    script.write_text("import sys\nwith open(sys.argv[-1], 'a') as file:\n    file.write('outside')\n")
    monkeypatch.setenv("VISUAL", "no-such-editor")
    async with open_app(challenge=P2) as pilot:
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)  # the headless driver cannot suspend
        await type_text(pilot, "mine")
        await pilot.press("f6")
        await wait_for_text(pilot, "no-such-editor was not found")
        monkeypatch.setenv("VISUAL", f'"{sys.executable}" "{script}"')
        await pilot.press("f6")
        await wait_until(pilot, lambda: get_editor(pilot).text == f"mine{SOURCE}outside")


@pytest.mark.skipif(sys.platform == "win32", reason="the default editor there is notepad")
async def test_a_default_editor_needs_confirmation(open_app, starter_path, monkeypatch):
    commands = []
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.delenv("EDITOR", raising=False)
    async with open_app(challenge=P2) as pilot:
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)
        module = "routelings.tui.shell.external_editor"
        monkeypatch.setattr(f"{module}.shutil", SimpleNamespace(which={"vim": "/bin/vim"}.get))
        monkeypatch.setattr(
            f"{module}.subprocess",
            SimpleNamespace(run=lambda command, check: commands.append(command) or SimpleNamespace(returncode=0)),
        )
        await pilot.press("f6")
        await wait_for_text(pilot, "Open agent.py in vim?")
        assert ":wq" in get_screen_text(pilot)
        await answer_dialog(pilot, "enter")
        assert not commands
        await pilot.press("f6")
        await answer_dialog(pilot, "right", "enter")
        assert await wait_until(pilot, lambda: commands) == [["/bin/vim", "+1", str(starter_path)]]


async def test_a_todo_jump_opens_an_indented_line_that_is_kept_only_if_edited(open_app, starter_path, workspace):
    source = "def f():\n    # TODO 1: a\n    # b\n    x = 1  # TODO 2: c\n    # TODO 3: d\n    return x\n"
    starter_path.write_text(source)
    async with open_app(challenge=P2) as pilot:
        editor = get_editor(pilot)
        code_pane = pilot.app.screen.workbench.code_pane
        assert (editor.cursor_location, editor.document[3]) == ((3, 4), "    ")
        assert not code_pane.has_unsaved_changes
        assert code_pane.save_draft() and not read_state_files(workspace, "drafts")
        await pilot.press("ctrl+t")
        assert (editor.cursor_location, editor.text) == ((3, 9), source)
        await pilot.press("ctrl+t", "y", "ctrl+t")
        assert editor.edited_text == source.replace("    return", "    y\n    return")


async def test_toggle_comment(open_app, starter_path):
    source = "    if a:  # why\n\n        b\n"
    starter_path.write_text(source)
    async with open_app(challenge=P2) as pilot:
        await pilot.press("ctrl+a", "ctrl+underscore")
        assert get_editor(pilot).text == "    # if a:  # why\n\n    #     b\n"
        await pilot.press("ctrl+slash")
        assert get_editor(pilot).text == source


async def test_find_selects_literal_matches_and_wraps_around(open_app, starter_path):
    starter_path.write_text("axb = 1\nA.b = a.b\n")
    async with open_app(challenge=P2) as pilot:
        editor = get_editor(pilot)
        await pilot.press("ctrl+f")
        await wait_for_text(pilot, " Find")
        await pilot.press(*"a.b")
        await wait_for_text(pilot, "1 of 2")
        for key, column in ("enter", 6), ("down", 0), ("up", 6):
            await pilot.press(key)
            assert editor.selection == ((1, column), (1, column + 3))
        await pilot.press("z")
        await wait_for_text(pilot, "no match")
        await pilot.press("escape", "c")
        assert editor.text == "axb = 1\nA.b = c\n"
        assert "no match" not in get_screen_text(pilot)
        assert not pilot.app.screen.workbench.run_pane.has_class("-has-run")
