"""The worker's only monkeypatches. Each wraps a public method for which its library has no process-wide hook."""

import sys
from asyncio.proactor_events import BaseProactorEventLoop
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache, partial, wraps
from typing import Any

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability

type CapabilitySelector = Callable[[object], AbstractCapability[Any] | None]  # takes a run's `model` argument

capability_selector: ContextVar[CapabilitySelector | None] = ContextVar("capability_selector", default=None)


@cache
def enable_capability_injection() -> None:
    """Apply `capability_selector` to every agent run. pydantic-ai accepts capabilities only per agent or per run."""
    original_iter: Callable[..., Any] = Agent.iter

    @wraps(original_iter)
    def iter_with_capability(agent: Agent[Any, Any], *args: Any, **kwargs: Any) -> Any:
        select_capability = capability_selector.get()
        if select_capability and (capability := select_capability(kwargs.get("model") or agent.model)):
            kwargs["capabilities"] = [*(kwargs.get("capabilities") or ()), capability]
        return original_iter(agent, *args, **kwargs)

    Agent.iter = iter_with_capability  # type: ignore[method-assign,assignment]


@cache
def propagate_context_to_thread_pools() -> None:
    """Run each work item in its submitter's context. `thread_inherit_context` gives a pool thread only the first's."""
    original_submit = ThreadPoolExecutor.submit

    def submit(pool: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return original_submit(pool, copy_context().run, partial(function, *args, **kwargs))

    ThreadPoolExecutor.submit = submit  # type: ignore[method-assign,assignment]


@cache
def audit_proactor_connections() -> None:
    """Raise the `socket.connect` audit event on Windows' event loop, which connects without `socket.connect`."""
    original_connect = BaseProactorEventLoop.sock_connect

    async def sock_connect(loop: BaseProactorEventLoop, sock: Any, address: Any) -> None:
        sys.audit("socket.connect", sock, address)
        await original_connect(loop, sock, address)

    BaseProactorEventLoop.sock_connect = sock_connect  # type: ignore[method-assign,assignment]
