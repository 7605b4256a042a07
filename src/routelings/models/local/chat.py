"""A pydantic-ai model backed by an in-process GGUF chat model."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, ModelResponseStreamEvent, ToolCallPart
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage
from routelings.models.local import store
from routelings.models.local.completion import ChatCompletion
from routelings.models.local.llama import CONTEXT_TOKENS
from routelings.models.local.reply import ReplyEvent, ReplyGenerator

LOCAL_PROVIDER_NAME = "local"

_PROFILE = ModelProfile(
    supports_json_schema_output=True,
    supports_json_object_output=True,
    supports_inline_system_prompts=True,
    default_framing_announcement="never",
    may_tokenize_special_tokens_in_content=True,
    context_window=CONTEXT_TOKENS,
)


class LocalChatModel(Model[None]):
    """The model file is downloaded and loaded lazily, on the first cache miss."""

    def __init__(self, spec: str) -> None:
        super().__init__(profile=_PROFILE)
        self.spec = spec

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LocalChatModel) and other.spec == self.spec

    def __hash__(self) -> int:
        return hash(self.spec)

    @property
    def model_name(self) -> str:
        return store.get_model_name(self.spec)

    @property
    def system(self) -> str:
        return LOCAL_PROVIDER_NAME

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        async with self.request_stream(messages, model_settings, model_request_parameters) as stream:
            async for _ in stream:
                pass
        return stream.get()

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        settings, parameters = self.prepare_request(model_settings, model_request_parameters)
        instructions = [part.content for part in self._get_instruction_parts(messages, parameters) or ()]
        generator = ReplyGenerator(
            spec=self.spec, messages=messages, instructions=instructions, parameters=parameters, settings=settings or {}
        )
        async with aclosing(generator.stream_events()) as reply_events:
            # Await the first event here: FallbackModel catches only errors raised while the stream opens.
            yield _LocalStreamedResponse(parameters, self.model_name, await anext(reply_events), reply_events)


@dataclass
class _LocalStreamedResponse(StreamedResponse):
    name: str
    first_event: ReplyEvent
    remaining_events: AsyncGenerator[ReplyEvent]
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    completions: list[ChatCompletion] = field(default_factory=list)

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        reply_event: ReplyEvent | None = self.first_event
        while reply_event is not None and not self.cancelled:
            if isinstance(reply_event, ChatCompletion):
                self._record_completion(reply_event)
            elif isinstance(reply_event, ToolCallPart):
                if self.finish_reason == "stop":
                    self.finish_reason = "tool_call"
                yield self._parts_manager.handle_part(vendor_part_id=None, part=reply_event)
            elif reply_event:
                for event in self._parts_manager.handle_text_delta(vendor_part_id="text", content=reply_event):
                    yield event
            reply_event = await anext(self.remaining_events, None)

    def _record_completion(self, completion: ChatCompletion) -> None:
        self.completions.append(completion)
        self._usage += RequestUsage(input_tokens=completion.input_tokens, output_tokens=completion.output_tokens)
        self.finish_reason = completion.finish_reason
        self.provider_details = {"cached": all(completion.cached for completion in self.completions)}
        if completion.dropped_message_count:
            self.provider_details["forgotten_messages"] = completion.dropped_message_count

    async def close_stream(self) -> None:
        with suppress(RuntimeError):  # another task is reading it, and stops at the next token
            await self.remaining_events.aclose()

    @property
    def model_name(self) -> str:
        return self.name

    @property
    def provider_name(self) -> str:
        return LOCAL_PROVIDER_NAME

    @property
    def provider_url(self) -> None:
        return None

    @property
    def timestamp(self) -> datetime:
        return self.started_at
