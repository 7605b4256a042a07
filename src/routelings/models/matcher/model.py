"""The matcher as a pydantic-ai Model."""

from collections import deque
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import anyio.to_thread
from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.settings import ModelSettings
from routelings.models.local.catalog import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from routelings.models.matcher.conversation import Conversation, parse_conversation
from routelings.models.matcher.encoder import use_encoder
from routelings.models.matcher.encoder_selection import (
    UnsupportedLanguageError,
    load_multilingual_encoder,
    select_encoder,
)
from routelings.models.matcher.request_handler import MODEL_NAME, DelegateToChatModel, answer_request
from routelings.models.matcher.usage import compute_usage

_MAX_INLINE_CHARACTERS = 300


class MatcherModel(Model[None]):
    """Select labels by embedding similarity, and delegate text generation to `chat_model`."""

    def __init__(self, chat_model: Model, default_encoder: str = ENGLISH_ENCODER) -> None:
        super().__init__(profile=chat_model.profile)
        self.chat_model = chat_model
        self._default_encoder = default_encoder
        self._cached_prompt_hashes: deque[int] = deque(maxlen=16)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def model_name(self) -> str:
        return f"{MODEL_NAME}+{self.chat_model.model_name}"

    @property
    def system(self) -> str:
        return self.chat_model.system

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        outcome = await self._answer_or_delegate(messages, model_request_parameters)
        if isinstance(outcome, ModelResponse):
            return outcome
        response = await self.chat_model.request(messages, model_settings, outcome.parameters)
        _add_provider_details(response, outcome)
        return response

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        outcome = await self._answer_or_delegate(messages, model_request_parameters)
        if isinstance(outcome, ModelResponse):
            _, parameters = self.prepare_request(model_settings, model_request_parameters)
            yield CompletedStreamedResponse(outcome, model_request_parameters=parameters, replay_events=True)
            return
        async with self.chat_model.request_stream(messages, model_settings, outcome.parameters, run_context) as stream:
            yield stream
            _add_provider_details(stream, outcome)

    async def _answer_or_delegate(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters
    ) -> ModelResponse | DelegateToChatModel:
        if not (parameters.function_tools or parameters.output_tools or parameters.output_object):
            return DelegateToChatModel(parameters=parameters)
        conversation = parse_conversation(messages, parameters)
        encoder_name = select_encoder(self._default_encoder, conversation, parameters)
        prompt_hash = hash((encoder_name, conversation.instructions, *parameters.tool_defs))
        answer = partial(self._answer_with_encoder, encoder_name, prompt_hash, conversation, messages, parameters)
        if prompt_hash in self._cached_prompt_hashes and len(conversation.text) <= _MAX_INLINE_CHARACTERS:
            return answer()  # a few milliseconds, comparable to a thread's overhead
        # A prompt's first request may have to download the encoder and embed every example.
        return await anyio.to_thread.run_sync(answer, abandon_on_cancel=True)

    def _answer_with_encoder(
        self,
        encoder_name: str,
        prompt_hash: int,
        conversation: Conversation,
        messages: list[ModelMessage],
        parameters: ModelRequestParameters,
    ) -> ModelResponse | DelegateToChatModel:
        if encoder_name == MULTILINGUAL_ENCODER:
            try:
                load_multilingual_encoder()
            except UnsupportedLanguageError as error:
                conversation = replace(conversation, language_error=error)
                encoder_name = self._default_encoder
        with use_encoder(encoder_name):
            outcome = answer_request(conversation, parameters)
        if isinstance(outcome, ModelResponse):
            outcome.usage = compute_usage(conversation.instructions, messages, parameters, outcome)
            if not conversation.language_error and prompt_hash not in self._cached_prompt_hashes:
                self._cached_prompt_hashes.append(prompt_hash)
        return outcome


def _add_provider_details(response: ModelResponse | StreamedResponse, delegation: DelegateToChatModel) -> None:
    if delegation.details:
        response.provider_details = {**(response.provider_details or {}), **delegation.details}
