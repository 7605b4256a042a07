"""The check that a router's `except` clauses catch no more than the lesson's exception type."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_ai.exceptions import (
    ModelAuthenticationError,
    ModelConnectionError,
    ModelRateLimitError,
    ModelServerError,
    UserError,
)
from routelings.course.check_api import CheckContext, assert_that
from routelings.course.stub_model import ModelCall, StubReply, StubScript, create_script

_ERROR_MESSAGE = "The check injected this error."


def _create_uncaught_errors(caught_type: type[Exception]) -> dict[str, Exception]:
    """Return errors that `except caught_type` does not catch, by a description of their cause."""
    provider_errors: dict[str, Exception] = {
        "reject the key (401)": ModelAuthenticationError("builtin", _ERROR_MESSAGE),
        "report a rate limit": ModelRateLimitError("builtin", _ERROR_MESSAGE),
        "report a server error": ModelServerError("builtin", _ERROR_MESSAGE),
        "refuse the connection": ModelConnectionError("builtin", _ERROR_MESSAGE, phase="connect"),
    }
    uncaught_errors = {cause: error for cause, error in provider_errors.items() if not isinstance(error, caught_type)}
    return uncaught_errors or {"raise `UserError` for a missing key": UserError(_ERROR_MESSAGE)}


async def assert_errors_propagate(
    context: CheckContext,
    target: str | Callable[[], Any],
    *,
    agent: str,
    caught_type: type[Exception],
    spec: str | None = None,
    script: StubScript | None = None,
    location: str = "",
) -> None:
    """Fail the check if `target`, a query or a function, suppresses an error that is not a `caught_type`.

    The requests of `agent` raise, on the model `spec` only if it is given; `script` answers the others.
    Passes if `target` makes no such request, as when a TODO is unfinished.
    """
    reply_normally = script or create_script()

    def is_failing_call(call: ModelCall) -> bool:
        return call.agent == agent and spec in (None, call.spec)

    for cause, error in _create_uncaught_errors(caught_type).items():

        def reply_or_raise(call: ModelCall, error: Exception = error) -> StubReply | Awaitable[StubReply]:
            if is_failing_call(call):
                raise error
            return reply_normally(call)

        if isinstance(target, str):
            run = await context.run_query(target, reply_or_raise, may_crash=True)
        else:
            run = await context.call_function(target, reply_or_raise, may_crash=True)
        if not any(map(is_failing_call, run.calls)):
            return
        assert_that(
            run.record.problem,
            f"The check had the provider of `{agent}` {cause}, and the router suppressed the error.",
            f"an `except` for {caught_type.__name__} only. A wider one, such as `except Exception`, hides this error.",
            location,
        )
