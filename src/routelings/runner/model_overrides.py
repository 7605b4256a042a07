"""The values of `PipelineJob.model_override`: builders of free models that replace the configured ones."""

from typing import NoReturn

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.test import TestModel
from pydantic_ai.models.wrapper import WrapperModel
from routelings.models.local.catalog import get_default_encoder
from routelings.models.local.chat import LocalChatModel
from routelings.models.registry import build_model
from routelings.models.specs import BUILTIN, get_trained_path, uses_matcher
from routelings.runner.network import check_network_access

PLACEHOLDER_TEXT = "This part is done."


class StubModel(TestModel):
    """Responds with `PLACEHOLDER_TEXT`, or with arbitrary output that fits the schema. It calls no tool."""

    def __init__(self, *, is_placeholder: bool = False) -> None:
        super().__init__(
            call_tools=[], custom_output_text=PLACEHOLDER_TEXT, profile={"supports_json_schema_output": True}
        )
        self.is_placeholder = is_placeholder

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        self.custom_output_text = PLACEHOLDER_TEXT if model_request_parameters.output_mode == "text" else None
        return await super().request(messages, model_settings, model_request_parameters)


class BlockedModel(WrapperModel):
    """Has the profile of the wrapped model, and reports each request as a denied access."""

    def request(self, *_: object, **__: object) -> NoReturn:
        check_network_access("model")
        raise AssertionError("BlockedModel requires network_policy=NetworkPolicy.DENY")

    request_stream = request


def build_stub_model(spec: str) -> Model:
    return StubModel()


def build_matcher_only_model(spec: str) -> Model:
    """Build the matcher with its chat model blocked, or a trained classifier. Any other `spec` is blocked."""
    from routelings.models.matcher.model import MatcherModel

    if get_trained_path(spec):
        return build_model(spec)
    chat_model = BlockedModel(LocalChatModel(BUILTIN))
    return MatcherModel(chat_model, get_default_encoder(spec)) if uses_matcher(spec) else chat_model
