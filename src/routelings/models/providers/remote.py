"""Wrap a provider's model with a timeout, retries and response validation."""

import asyncio
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from itertools import count
from typing import Any, cast

from pydantic_ai import RunContext, exceptions
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from routelings.models.providers.catalog import is_ollama_cloud
from routelings.models.providers.clients import create_provider_model
from routelings.models.providers.errors import ErrorOrigin, attach_origin
from routelings.models.providers.responses import (
    check_response_not_empty,
    check_stream_complete,
    split_leading_reasoning,
)
from routelings.models.providers.streams import ReasoningSplitStream
from routelings.models.settings import parse_model_timeout

MAX_RETRIES = 2
INITIAL_RETRY_DELAY_SECONDS = 0.5
MAX_RETRY_DELAY_SECONDS = 30.0
_TRANSIENT_ERRORS = (
    exceptions.ModelRateLimitError,
    exceptions.ModelUnavailableError,
    exceptions.ModelServerError,
    exceptions.ModelConnectionError,
)


class RemoteModel(WrapperModel):
    """Retry here because SDK retries are inconsistent: Google's ignores Retry-After, and others retry timeouts."""

    def __init__(self, spec: str) -> None:
        super().__init__(create_provider_model(spec))
        self._origin = ErrorOrigin(spec=spec, url=self.wrapped.base_url or "")
        self._truncates_prompts = spec.startswith("ollama:") and not is_ollama_cloud(spec, os.environ)
        defaults = {"timeout": parse_model_timeout(os.environ), "max_retries": 0}
        self._default_settings: Any = {
            name: value for name, value in defaults.items() if name not in self.wrapped.unsupported_settings
        }

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with self._attribute_errors():
            response = await self._send_with_retries(
                lambda settings: self.wrapped.request(messages, settings, model_request_parameters), model_settings
            )
            await self._validate_response(response, messages, model_request_parameters)
        return response if model_request_parameters.output_mode == "text" else split_leading_reasoning(response)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        with self._attribute_errors():
            async with AsyncExitStack() as stack:
                stream = await self._send_with_retries(
                    lambda settings: stack.enter_async_context(
                        self.wrapped.request_stream(messages, settings, model_request_parameters, run_context)
                    ),
                    model_settings,
                )
                is_text_output = model_request_parameters.output_mode == "text"
                yield stream if is_text_output else ReasoningSplitStream(stream.model_request_parameters, stream)
                check_stream_complete(stream)
            await self._validate_response(stream.get(), messages, model_request_parameters)

    async def _validate_response(
        self, response: ModelResponse, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> None:
        check_response_not_empty(response, self.model_name)
        if self._truncates_prompts:
            from pydantic_ai.models.openai import OpenAIChatModel
            from routelings.models.providers.ollama import check_prompt_not_truncated

            model = cast(OpenAIChatModel, self.wrapped)
            await check_prompt_not_truncated(model, messages, parameters, response.usage.input_tokens)

    async def _send_with_retries[T](
        self, send: Callable[[ModelSettings], Awaitable[T]], model_settings: ModelSettings | None
    ) -> T:
        settings = self._default_settings | dict(model_settings or {})
        # A router that sets max_retries gets the client's own retries.
        max_retries = 0 if "max_retries" in (model_settings or {}) else MAX_RETRIES
        for retry_count in count():
            try:
                return await send(settings)
            except _TRANSIENT_ERRORS as error:
                delay = INITIAL_RETRY_DELAY_SECONDS * 2**retry_count if error.retry_after is None else error.retry_after
                is_timeout = isinstance(error, exceptions.ModelTimeoutError)
                if retry_count == max_retries or delay > MAX_RETRY_DELAY_SECONDS or is_timeout:
                    raise
            except (TypeError, AttributeError) as error:
                # The OpenAI Responses and Anthropic clients do not validate a body, so unrelated JSON raises these.
                raise exceptions.ModelInvalidResponseError(self.model_name, f"Unreadable response: {error}") from error
            await asyncio.sleep(delay)
        raise AssertionError("unreachable")

    @contextmanager
    def _attribute_errors(self) -> Iterator[None]:
        try:
            yield
        except exceptions.AgentRunError as error:
            attach_origin(error, self._origin)
            raise
