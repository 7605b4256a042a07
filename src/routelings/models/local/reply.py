"""Generate a local model's reply to one request: a tool call, typed output or text.

Tool calls are constrained by a grammar instead of the chat template, so they work with every GGUF model.
"""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass

from pydantic_ai.messages import ModelMessage, ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from routelings.models.local import engine, schemas
from routelings.models.local.chat_messages import build_chat_messages, get_current_turn_calls
from routelings.models.local.completion import ChatCompletion, CompletionRequest
from routelings.models.local.request_builder import RequestBuilder
from routelings.models.specs import uses_matcher

type ReplyEvent = str | ToolCallPart | ChatCompletion  # a text delta, a tool call, or a finished completion

_MAX_TOOL_CALLS = 8  # per user message


@dataclass(frozen=True, kw_only=True)
class ReplyGenerator:
    spec: str
    messages: Sequence[ModelMessage]
    instructions: Sequence[str]
    parameters: ModelRequestParameters
    settings: ModelSettings

    async def stream_events(self) -> AsyncGenerator[ReplyEvent]:
        previous_calls = [(call.tool_name, call.args_as_json_str()) for call in get_current_turn_calls(self.messages)]
        output_tools = self.parameters.output_tools
        allow_calls = len(previous_calls) < (1 if self._request_builder.is_builtin else _MAX_TOOL_CALLS)
        function_tools = self.parameters.declared_function_tools if allow_calls else []
        # If the model repeats a call, the second iteration offers only the output tools and text.
        for tools in ([*function_tools, *output_tools], output_tools):
            completions, call = await self._generate_tool_call(tools)
            for completion in completions:
                yield completion
            if call is None:
                break
            is_repeated = (call.tool_name, call.args_as_json_str()) in previous_calls
            if tools is output_tools or not function_tools or not is_repeated:
                yield call
                return
        async with aclosing(engine.stream_completion(self.spec, self._build_output_request())) as items:
            async for item in items:
                yield item

    @property
    def _request_builder(self) -> RequestBuilder:
        return RequestBuilder(is_builtin=uses_matcher(self.spec), settings=self.settings)

    def _build_output_request(self) -> CompletionRequest:
        if self.parameters.output_object is None:
            messages = build_chat_messages(
                self.messages,
                self.parameters,
                self.instructions,
                include_call_names=not self._request_builder.is_builtin,
            )
            return self._request_builder.build_text_request(messages)
        schema = self.parameters.output_object.json_schema
        return self._build_json_request(
            schema, "" if self.parameters.prompted_output_instructions else schemas.format_output_instruction(schema)
        )

    async def _generate_tool_call(
        self, tools: list[ToolDefinition]
    ) -> tuple[list[ChatCompletion], ToolCallPart | None]:
        allow_text = self.parameters.allow_text_output
        completions: list[ChatCompletion] = []
        tool = tools[0] if tools else None
        if len(tools) > 1 or (tools and allow_text):
            choice_schema = schemas.build_tool_choice_schema(tools, allow_text=allow_text)
            choice_instruction = schemas.format_tool_instruction(tools, allow_text=allow_text)
            choice_request = self._build_json_request(choice_schema, choice_instruction)
            completions.append(await self._generate_completion(choice_request))
            with suppress(ValueError):  # max_tokens truncated the JSON
                name = json.loads(completions[0].text)["tool"]
                tool = next((tool for tool in tools if tool.name == name), None)
        if tool is None:
            return completions, None
        instruction = schemas.format_output_instruction(tool.parameters_json_schema)
        if tool not in self.parameters.output_tools:
            instruction = f"You are calling the tool {tool.name}: {tool.description or ''}\n{instruction}"
        completions.append(
            await self._generate_completion(self._build_json_request(tool.parameters_json_schema, instruction))
        )
        return completions, ToolCallPart(tool.name, completions[-1].text)

    def _build_json_request(self, schema: schemas.Schema, instruction: str) -> CompletionRequest:
        messages = build_chat_messages(
            self.messages, self.parameters, [*self.instructions, instruction], include_call_names=True
        )
        return self._request_builder.build_json_request(messages, schema)

    async def _generate_completion(self, request: CompletionRequest) -> ChatCompletion:
        (completion,) = [
            item async for item in engine.stream_completion(self.spec, request) if isinstance(item, ChatCompletion)
        ]
        return completion
