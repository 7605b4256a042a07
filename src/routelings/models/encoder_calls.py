"""Run a router's direct calls of an encoder off the event loop, where the execution pipeline can observe them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

import anyio.to_thread

# Wraps each call. The execution pipeline sets it.
encoder_call_context: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar(
    "encoder_call_context", default=nullcontext
)


async def run_encoder_call[Result](function: Callable[[], Result]) -> Result:
    """Call `function` on a thread. It may block to download and load the encoder."""
    with encoder_call_context.get()():
        return await anyio.to_thread.run_sync(function, abandon_on_cancel=True)
