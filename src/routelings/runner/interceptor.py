"""The model interceptor: applies a job's options to each model request, and records its usage and its failure."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, PartDeltaEvent, PartStartEvent, RunContext, TextPart
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import TextPartDelta
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from routelings.core.errors import SetupError
from routelings.core.redaction import redact
from routelings.models.local.prices import compute_stand_in_cost
from routelings.models.providers.catalog import is_self_hosted
from routelings.runner.case import InterceptedRequest, RunningCase, get_current_case
from routelings.runner.classification import extract_classification
from routelings.runner.events import TokenStreamed
from routelings.runner.jobs import FreeTextPolicy, StopAt
from routelings.runner.model_overrides import StubModel
from routelings.runner.network import check_network_access
from routelings.runner.tracing import SpanRecorder, current_agent_name, format_instructions, format_messages


class RequestCancelledError(SetupError):
    """The router cancelled a request to a provider, typically at its own timeout."""

    def __init__(self, model_name: str, elapsed_seconds: float) -> None:
        cause = f"{model_name} had not answered after {elapsed_seconds:.1f} s, when the router cancelled the request."
        super().__init__(redact(cause), "Check that the provider is up, or raise the timeout in the router file.")


@dataclass
class _ModelExchange:
    """The request to send, and its response once the sender has one."""

    request: InterceptedRequest
    on_token: Callable[[str], None] | None = None
    response: ModelResponse | None = None


class InterceptingModel(WrapperModel):
    def __init__(self, wrapped: Model, spec: str | None = None) -> None:
        super().__init__(wrapped)
        self._spec = spec

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with self._intercept_request(messages, model_settings, model_request_parameters) as exchange:
            request = exchange.request
            if exchange.on_token:
                exchange.response = await _stream_response(request, exchange.on_token)
            else:
                exchange.response = await request.model.request(request.messages, request.settings, request.parameters)
            return exchange.response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        """The router consumes this stream itself, so no `TokenStreamed` events are emitted."""
        with self._intercept_request(messages, model_settings, model_request_parameters) as exchange:
            request = exchange.request
            arguments = (request.messages, request.settings, request.parameters, run_context)
            async with request.model.request_stream(*arguments) as stream:
                try:
                    yield stream
                finally:
                    exchange.response = stream.get()

    @contextmanager
    def _intercept_request(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> Iterator[_ModelExchange]:
        case = get_current_case()
        request = InterceptedRequest(
            model=self.wrapped,
            spec=self._spec,
            agent_name=current_agent_name.get(),
            is_after_route=bool(case and case.record.routes),
            messages=messages,
            settings=settings,
            parameters=parameters,
        )
        if case:
            case.count_request()
            request = case.options.on_request(request) if case.options.on_request else request
            request = _apply_stop_condition(case, request)
        if request.is_remote:
            check_network_access("model")
        if case is None:
            yield _ModelExchange(request)
        else:
            with _record_exchange(case, request) as exchange:
                yield exchange


def _apply_stop_condition(case: RunningCase, request: InterceptedRequest) -> InterceptedRequest:
    """Keep a job that needs only routes from generating answers: stop the case, or substitute a placeholder."""
    if case.job.stop_at is StopAt.ANSWER or not request.is_free_text:
        return request
    policy = case.job.free_text_policy
    may_stop = request.spec is not None or request.is_remote  # the router's own in-process model costs nothing
    if request.is_after_route:
        if may_stop and policy is FreeTextPolicy.NEVER:
            case.stop_early()
        return replace(request, model=StubModel(is_placeholder=True))
    is_allowed = policy is FreeTextPolicy.BEFORE_ROUTE or (
        policy is FreeTextPolicy.BEFORE_STRUCTURED_OUTPUT and not case.has_structured_output
    )
    if may_stop and not is_allowed and not request.parameters.function_tools:  # a tool call may be the route
        case.stop_early()
    return request


@contextmanager
def _record_exchange(case: RunningCase, request: InterceptedRequest) -> Iterator[_ModelExchange]:
    recorder = SpanRecorder(
        case,
        "chat",
        request.model.model_name,
        cost=None if _is_billed(request) else 0.0,
        is_placeholder=isinstance(request.model, StubModel) and request.model.is_placeholder,
        instructions=format_instructions(request) if case.job.traced else "",
        prompt=format_messages(request.messages) if case.job.traced else "",
    )
    exchange = _ModelExchange(request)
    if case.options.stream_tokens and request.is_free_text and request.spec is not None:
        exchange.on_token = lambda text: case.emit_event(TokenStreamed(case.id, recorder.span.id, redact(text)))
    failure: BaseException | None = None
    case.open_request_count += 1
    try:
        yield exchange
    except BaseException as error:
        failure = error
        is_complete = exchange.response is not None and exchange.response.state == "complete"
        if isinstance(error, asyncio.CancelledError) and request.is_remote and not case.stopped and not is_complete:
            elapsed_seconds = case.elapsed_seconds - recorder.span.start
            failure = RequestCancelledError(request.spec or request.model.model_id, elapsed_seconds)
        if request.spec is not None or request.is_remote:
            case.record_provider_error(failure)
        raise
    finally:
        case.open_request_count -= 1
        case.reset_timeout()
        if exchange.response is not None:
            _record_response(case, recorder, request, exchange.response)
        elif isinstance(failure, ModelHTTPError):
            recorder.update_span(cost=0.0)  # a rejected request is not billed, so the total stays known
        recorder.finish_span(failure)


def _record_response(
    case: RunningCase, recorder: SpanRecorder, request: InterceptedRequest, response: ModelResponse
) -> None:
    case.classification = extract_classification(response, request.parameters) or case.classification
    case.has_structured_output |= not request.is_free_text
    recorder.update_span(
        name=response.model_name or recorder.span.name,
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        cost=_compute_cost(response) if _is_billed(request) else 0.0,
        stand_in_cost=compute_stand_in_cost(request.spec, response.usage.total_tokens),
        cached=bool((response.provider_details or {}).get("cached")),
        reply=format_messages([response]) if case.job.traced else "",
    )


def _is_billed(request: InterceptedRequest) -> bool:
    return request.is_remote and not (request.spec and is_self_hosted(request.spec, os.environ))


def _compute_cost(response: ModelResponse) -> float | None:
    """In US dollars: the cost that the provider reported, else the list price. None if neither is known."""
    if response.usage.cost is not None:
        return float(response.usage.cost)
    try:
        return float(response.cost().total_price) if response.model_name else None
    except LookupError, ValueError:
        return None


async def _stream_response(request: InterceptedRequest, on_token: Callable[[str], None]) -> ModelResponse:
    async with request.model.request_stream(request.messages, request.settings, request.parameters) as stream:
        async for event in stream:
            match event:
                case (
                    PartStartEvent(part=TextPart(content=text))
                    | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
                ):
                    on_token(text)
    return stream.get()
