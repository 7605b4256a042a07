"""The stub model that checks use to test a router's control flow. Its replies are never shown as a real model's."""

import inspect
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic_ai import (
    InstructionPart,
    ModelMessage,
    ModelResponse,
    ModelResponsePart,
    ModelSettings,
    RequestUsage,
    RunContext,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.profiles import ModelProfile
from routelings.models.json_schema import find_label_fields, get_properties
from routelings.runner.classification import get_output_schema
from routelings.runner.tracing import current_agent_name

_PLACEHOLDER_BY_JSON_TYPE: dict[str, Any] = {
    "string": "(scripted)",
    "number": 0.99,
    "integer": 1,
    "boolean": False,
    "array": [],
}


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """One request that the stub model received."""

    agent: str
    spec: str  # "builtin" for `model`, "builtin:small" for `small_model`, or the argument of `get_model`
    messages: list[ModelMessage]
    parameters: ModelRequestParameters
    requested_parameters: ModelRequestParameters  # before the output mode was resolved, for replay on another model

    @property
    def _parts(self) -> list[Any]:
        return [part for message in self.messages for part in message.parts]

    @property
    def instructions(self) -> str:
        system = [part.content for part in self._parts if isinstance(part, SystemPromptPart)]
        return "\n\n".join([*system, InstructionPart.join(self.parameters.instruction_parts or []) or ""]).strip()

    @property
    def prompts(self) -> list[str]:
        """Every user turn, oldest first."""
        return [str(part.content) for part in self._parts if isinstance(part, UserPromptPart)]

    @property
    def prompt(self) -> str:
        return self.prompts[-1] if self.prompts else ""

    @property
    def text(self) -> str:
        """The model's whole input as text, excluding schemas."""
        contents = (getattr(part, "content", None) or getattr(part, "args", "") for part in self._parts)
        return "\n".join([self.instructions, *map(str, contents)])

    @property
    def schema(self) -> dict[str, Any] | None:
        """The output's JSON schema, or None for text output."""
        return get_output_schema(self.parameters)

    @property
    def tools(self) -> dict[str, str]:
        """Tool descriptions by tool name."""
        return {tool.name: tool.description or "" for tool in self.parameters.function_tools}

    @property
    def tool_results(self) -> list[str]:
        return [str(part.content) for part in self.messages[-1].parts if isinstance(part, ToolReturnPart)]

    def get_allowed_labels(self, field_name: str) -> list[str]:
        """Return the labels that the output field `field_name` accepts."""
        label_set = find_label_fields(self.schema).get(field_name)
        return label_set.labels if label_set else []


@dataclass(frozen=True)
class StubToolCall:
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


# Text, structured output fields (missing ones get placeholders), or tool calls. A script raises to simulate an error.
StubReply = str | Mapping[str, Any] | Sequence[StubToolCall]
StubScript = Callable[[ModelCall], StubReply | Awaitable[StubReply]]


def format_stub_answer(agent: str) -> str:
    return f"<the answer of {agent}>"


def create_script(**fields: Any) -> StubScript:
    """Create a script that returns `fields` for structured output, and `format_stub_answer(agent)` for text."""
    return lambda call: fields if call.schema else format_stub_answer(call.agent)


def _build_response_parts(reply: StubReply, call: ModelCall) -> list[ModelResponsePart]:
    if isinstance(reply, str):
        return [TextPart(reply)]
    if not isinstance(reply, Mapping):
        return [ToolCallPart(tool_call.name, dict(tool_call.arguments)) for tool_call in reply]
    output = dict(reply)
    properties = get_properties(call.schema)
    label_fields = find_label_fields(call.schema)
    for name in (call.schema or {}).get("required", ()):
        if name in label_fields and not label_fields[name].is_list:
            output.setdefault(name, next(iter(label_fields[name].values.values())))
        elif properties[name].nullable:
            output.setdefault(name, None)
        else:
            output.setdefault(name, _PLACEHOLDER_BY_JSON_TYPE.get(properties[name].variants[0].get("type", "")))
    tools = call.parameters.output_tools
    return [ToolCallPart(tools[0].name, output) if tools else TextPart(json.dumps(output))]


class StubModel(Model):
    def __init__(self, spec: str, script: StubScript) -> None:
        super().__init__(profile=ModelProfile(supports_json_schema_output=True))
        self._spec = spec
        self._script = script

    @property
    def model_name(self) -> str:
        return self._spec

    @property
    def system(self) -> str:
        return "scripted"

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        _, parameters = self.prepare_request(model_settings, model_request_parameters)
        agent = current_agent_name.get() or "agent"
        call = ModelCall(
            agent=agent,
            spec=self._spec,
            messages=list(messages),
            parameters=parameters,
            requested_parameters=model_request_parameters,
        )
        pending = self._script(call)
        reply = await pending if inspect.isawaitable(pending) else pending
        usage = RequestUsage(input_tokens=len(call.text.split()), output_tokens=len(str(reply).split()))
        return ModelResponse(
            parts=_build_response_parts(reply, call), usage=usage, model_name=self._spec, provider_name=self.system
        )

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        response = await self.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(response, model_request_parameters=model_request_parameters, replay_events=True)
