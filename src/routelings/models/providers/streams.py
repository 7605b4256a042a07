"""Apply `split_leading_reasoning` to a streamed response."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast

from pydantic_ai.messages import FinalResultEvent, ModelResponse, ModelResponseStreamEvent, PartEndEvent
from pydantic_ai.models import StreamedResponse
from pydantic_ai.usage import RequestUsage
from routelings.models.providers.responses import split_leading_reasoning


@dataclass
class ReasoningSplitStream(StreamedResponse):
    """Forward the events of `source`, and split the reasoning from the snapshots that outputs are validated from."""

    source: StreamedResponse

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        async with aclosing(cast(AsyncGenerator[ModelResponseStreamEvent], aiter(self.source))) as events:
            async for event in events:
                self._copy_source_fields()
                if not isinstance(event, PartEndEvent | FinalResultEvent):  # the base class emits its own
                    self._parts_manager.apply_event(event)
                    yield event
        self._copy_source_fields()

    def _copy_source_fields(self) -> None:
        self.provider_response_id = self.source.provider_response_id
        self.provider_details = self.source.provider_details
        self.canonical_system = self.source.canonical_system
        self.pricing_provider = self.source.pricing_provider
        self.finish_reason = self.source.finish_reason
        self.state = self.source.state

    def get(self) -> ModelResponse:
        response = split_leading_reasoning(self.source.get())
        # `FallbackModel` sets these two fields on the stream that it receives.
        return replace(
            response,
            metadata={**(response.metadata or {}), **(self.metadata or {})} or None,
            failed_attempts=self.failed_attempts or response.failed_attempts,
        )

    async def close_stream(self) -> None:
        await self.source.cancel()

    @property
    def usage(self) -> RequestUsage:
        return self.source.usage

    @property
    def model_name(self) -> str:
        return self.source.model_name

    @property
    def provider_name(self) -> str | None:
        return self.source.provider_name

    @property
    def provider_url(self) -> str | None:
        return self.source.provider_url

    @property
    def timestamp(self) -> datetime:
        return self.source.timestamp
