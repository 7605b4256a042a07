"""The only module that uses Textual's private API, for three behaviours that have no public hook.

tests/tui/test_textual_api.py fails if Textual changes one of them.
"""

from collections.abc import Iterable, Iterator

from textual._context import active_message_pump
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.events import Paste
from textual.message import Message
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.worker import WorkerFailed

_PASTE_START = "\x1b[200~"
_PASTE_END = "\x1b[201~"

unpatched_feed = XTermParser.feed


class ExceptionHookApp(App[None]):
    """An app with a hook for the exceptions that its handlers and workers do not catch."""

    def filter_exception(self, error: BaseException, source: MessagePump | None) -> Exception | None:
        """Return the exception that ends the app, or None to continue. `source` is the node that raised `error`."""
        raise NotImplementedError

    def _handle_exception(self, error: Exception) -> None:
        cause = error.error if isinstance(error, WorkerFailed) else error
        if fatal_error := self.filter_exception(cause, active_message_pump.get(None)):
            super()._handle_exception(fatal_error)


class FrameSkippingScreen(Screen[None]):
    """A screen that can skip rendering. At start-up, Textual renders a full frame and then discards it."""

    def should_skip_frame(self) -> bool:
        raise NotImplementedError

    def _compositor_refresh(self) -> None:
        if not self.should_skip_frame():
            super()._compositor_refresh()


class _BracketedPasteBuffer:
    """Buffers pasted text so that it bypasses the parser. Either marker can be split across two reads."""

    def __init__(self, parser: XTermParser) -> None:
        self._parser = parser
        self._previous_tail = ""
        self._chunks: list[str] | None = None  # None outside a paste

    def feed(self, data: str) -> Iterator[Message]:
        while data:
            marker = _PASTE_START if self._chunks is None else _PASTE_END
            chunk, marker_found = self._read_through_marker(data, marker)
            data = data[len(chunk) :]
            if self._chunks is None:
                yield from unpatched_feed(self._parser, chunk)
                if marker_found:
                    self._chunks = []
            else:
                self._chunks.append(chunk)
                if marker_found:
                    text = "".join(self._chunks).removesuffix(_PASTE_END)
                    self._chunks = None
                    list(unpatched_feed(self._parser, _PASTE_END))  # the parser sees an empty paste
                    yield Paste(text.replace("\0", ""))

    def _read_through_marker(self, data: str, marker: str) -> tuple[str, bool]:
        """Return `data` up to the end of `marker`, or all of it, and whether `marker` was found."""
        window = self._previous_tail + data
        index = window.find(marker)
        if index < 0:
            self._previous_tail = window[-len(marker) :]
            return data, False
        end = index + len(marker) - len(self._previous_tail)
        self._previous_tail = ""
        return data[:end], True


def _feed_through_buffer(parser: XTermParser, data: str) -> Iterable[Message]:
    if not data:  # end of input
        return unpatched_feed(parser, data)
    buffer: _BracketedPasteBuffer = vars(parser).setdefault("paste_buffer", _BracketedPasteBuffer(parser))
    return buffer.feed(data)


def patch_paste_parser() -> None:
    """Deliver each paste as one event. Textual replays the text after an escape code as keys, shortcuts included.

    The class is patched because each driver creates its own parser.
    """
    XTermParser.feed = _feed_through_buffer  # type: ignore[assignment, method-assign]
