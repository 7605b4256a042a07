"""`run(handle, QUERIES)`: run a router file as a script, in a single process so that debuggers work."""

import asyncio
import inspect
import io
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TextIO

from routelings.core.redaction import redact
from routelings.core.text import escape_control_characters
from routelings.core.workspace import find_workspace_root
from routelings.models.current import model_interceptor, override_models
from routelings.models.local import store
from routelings.models.providers.errors import convert_to_setup_error
from routelings.models.settings import apply_env, load_settings
from routelings.runner.route_line import parse_route
from routelings.runner.router import accepts_history


class _RecordingOutput(io.TextIOBase):
    """Writes redacted and escaped text to `stream`, and buffers the original for `consume_route`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._chunks: list[str] = []

    def write(self, text: str) -> int:
        self._chunks.append(text)
        self._stream.write(escape_control_characters(redact(text)))
        self._stream.flush()
        return len(text)

    def consume_route(self) -> str:
        """Clear the buffer, and return the comma-separated labels of its first `[route]` line."""
        lines = "".join(self._chunks).split("\n")
        self._chunks = []
        return next((",".join(route.labels) for route in map(parse_route, lines) if route), "")


def _report_download(label: str, downloaded_bytes: int, total_bytes: int) -> None:
    if sys.stderr.isatty() or downloaded_bytes >= total_bytes:
        print(
            f"\r{label}: {downloaded_bytes / 1e6:.0f} of {total_bytes / 1e6:.0f} MB",
            end="\n" if downloaded_bytes >= total_bytes else "",
            file=sys.stderr,
        )


async def _answer_queries(handle: Callable[..., object], queries: Iterable[str], output: _RecordingOutput) -> None:
    history: list[tuple[str, str, str]] = []
    for query in queries:
        print(f"\n> {query}")
        output.consume_route()
        result = handle(query, history=list(history)) if accepts_history(handle) else handle(query)
        answer = await result if inspect.isawaitable(result) else result
        history.append((query, output.consume_route(), str(answer or "")))
        if answer is not None:
            print(answer)


def run(handle: Callable[..., object], queries: Iterable[str]) -> None:
    """Send each query, or each command-line argument if there are any, through `handle` and print the answers."""
    if model_interceptor.get():
        return  # the worker is loading a file that has no `__main__` guard, and will run the queries itself
    root = find_workspace_root(Path(inspect.stack(0)[1].filename).resolve().parent)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # on Windows, redirected output uses a legacy code page
    output = _RecordingOutput(sys.stdout)
    store.set_progress_reporter(_report_download)
    try:
        apply_env(root)
        settings = load_settings(root)
        with override_models(settings), redirect_stdout(output):
            print(f"model: {settings.model}, small model: {settings.small_model}")
            asyncio.run(_answer_queries(handle, sys.argv[1:] or queries, output))
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    except Exception as error:
        setup_error = convert_to_setup_error(error)
        if setup_error is None:
            raise
        print(escape_control_characters(redact(str(setup_error))), file=sys.stderr)
        raise SystemExit(2) from None
