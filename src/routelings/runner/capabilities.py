"""The pydantic-ai capabilities that the pipeline adds to every agent run, wherever the agent was constructed."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from pydantic_ai import AgentRunResult, RunContext, ToolCallPart, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.output import OutputContext
from routelings.models.current import CurrentModel, model_interceptor
from routelings.models.encoder_calls import encoder_call_context
from routelings.runner.case import get_current_case
from routelings.runner.interceptor import InterceptingModel
from routelings.runner.patches import capability_selector, enable_capability_injection
from routelings.runner.tracing import current_agent_name, format_value, record_span


class InterceptionCapability(AbstractCapability[Any]):
    """Applies the interceptor to the models that a router builds itself. `CurrentModel` applies it to the others."""

    def get_wrapper_model(self, model: Model) -> Model | None:
        inner = model
        while isinstance(inner, WrapperModel):
            if isinstance(inner, CurrentModel | InterceptingModel):
                return None
            inner = inner.wrapped
        if isinstance(inner, FallbackModel):  # each of its attempts is a request
            inner.models = [self.get_wrapper_model(member) or member for member in inner.models]
            return None
        return InterceptingModel(model)


class TracingCapability(InterceptionCapability):
    """Also records a span for each agent run, tool call and output function."""

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: Callable[[], Awaitable[AgentRunResult[Any]]]
    ) -> AgentRunResult[Any]:
        name = (ctx.agent.name if ctx.agent else None) or "agent"
        case = get_current_case()
        with current_agent_name.set(name), record_span(case, "agent", name) if case else nullcontext():
            return await handler()

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        return await _trace_tool_call(call.tool_name, call.args or "", lambda: handler(args))

    async def wrap_output_process(
        self,
        ctx: RunContext[Any],
        *,
        output_context: OutputContext,
        output: Any,
        handler: Callable[[Any], Awaitable[Any]],
    ) -> Any:
        if not output_context.has_function:
            return await handler(output)
        call = output_context.tool_call
        name = call.tool_name if call else output_context.function_name or "output_function"
        return await _trace_tool_call(name, output, lambda: handler(output))


async def _trace_tool_call(name: str, arguments: object, call_tool: Callable[[], Awaitable[Any]]) -> Any:
    case = get_current_case()
    if case is None:
        return await call_tool()
    with record_span(case, "tool", name, format_value(arguments)) as recorder:
        result = await call_tool()
        recorder.update_span(reply=format_value(result))
        return result


@contextmanager
def _track_encoder_call() -> Iterator[None]:
    """Count an encoder call as an open request, so that the encoder's download does not time the case out."""
    case = get_current_case()
    if case is None:
        yield
        return
    case.open_request_count += 1
    try:
        yield
    finally:
        case.open_request_count -= 1
        case.reset_timeout()


@contextmanager
def intercept_models(*, traced: bool, only_own_models: bool = False) -> Iterator[None]:
    """Within the block, every agent's model requests pass through `InterceptingModel`.

    A capability costs about a tenth of an agent run on the matcher. `only_own_models` omits it from runs that start
    on a `CurrentModel`, and so misses a model that `Agent.override` or another capability selects.
    """
    enable_capability_injection()
    capability = TracingCapability() if traced else InterceptionCapability()

    def select_capability(model: object) -> InterceptionCapability | None:
        return None if only_own_models and isinstance(model, CurrentModel) else capability

    with (
        model_interceptor.set(InterceptingModel),
        encoder_call_context.set(_track_encoder_call),
        capability_selector.set(select_capability),
    ):
        yield
