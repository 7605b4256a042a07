import os
import termios

import pytest
from routelings.cli.keyboard import BACKSPACE, ENTER, ESCAPE, KeyReader


@pytest.fixture
def terminal(monkeypatch):
    """The controller of a pseudo-terminal that is standard input."""
    controller, device = os.openpty()
    with os.fdopen(controller, "wb", buffering=0) as keyboard, os.fdopen(device, encoding="utf-8") as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        yield keyboard


def test_keys_are_read_without_enter_and_an_escape_sequence_is_one_key(terminal):
    with KeyReader() as reader:
        terminal.write("qé\x1b[A\r\b\x1b".encode())
        assert [reader.read_key(5) for _ in range(6)] == ["q", "é", "\x1b[A", ENTER, BACKSPACE, ESCAPE]
        assert reader.read_key(0) is None


def test_ctrl_d_raises_eof_error_and_the_terminal_is_restored(terminal):
    attributes = termios.tcgetattr(terminal)
    with pytest.raises(EOFError), KeyReader() as reader:
        assert termios.tcgetattr(terminal) != attributes
        terminal.write(b"\x04")
        reader.read_key(5)
    assert termios.tcgetattr(terminal) == attributes


def test_redirected_input_is_read_to_its_end(tmp_path, monkeypatch):
    (tmp_path / "keys").write_bytes(b"1\r\n")
    with (tmp_path / "keys").open(encoding="utf-8") as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        with KeyReader() as reader:
            assert [reader.read_key(), reader.read_key()] == ["1", ENTER]
            with pytest.raises(EOFError):
                reader.read_key()
