"""Convert pydantic-ai's message history to role and content messages that any chat template accepts."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelResponse,
    RetryFeedbackPart,
    SystemPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters

_OUTPUT_TOOL_PREFIX = "final_result"  # pydantic-ai's default name for output tools


def build_chat_messages(
    messages: Sequence[ModelMessage],
    parameters: ModelRequestParameters,
    instructions: Sequence[str],
    *,
    include_call_names: bool,
) -> list[dict[str, str]]:
    """Return an optional system message, then alternating user and assistant messages, ending with the user's.

    Tool results are prepended to the user message as notes. `include_call_names` adds each call's name and arguments,
    which the built-in models would echo in a text reply.
    """
    entries = list(_iterate_entries(messages, {tool.name for tool in parameters.output_tools}, include_call_names))
    system_entries = [(role, text) for role, text in entries if role == "system"]
    system_entries += [("system", text) for text in instructions]
    other_entries = [(role, text) for role, text in entries if role != "system"]
    ordered_entries = [(role, text.strip()) for role, text in system_entries + other_entries if text.strip()]
    turns: list[dict[str, str]] = []
    for is_user, group in groupby(ordered_entries, lambda entry: entry[0] in ("user", "note")):
        group_entries = list(group)
        if is_user:
            group_entries = [("user", _format_user_message(group_entries))]
        for role, text in group_entries:
            text = text.encode(errors="replace").decode()  # llama.cpp rejects lone surrogates
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += f"\n\n{text}"
            else:
                turns.append({"role": role, "content": text})
    return turns if turns and turns[-1]["role"] == "user" else [*turns, {"role": "user", "content": ""}]


def _format_user_message(entries: list[tuple[str, str]]) -> str:
    notes = "\n".join(text for role, text in entries if role == "note")
    message = "\n\n".join(text for role, text in entries if role == "user")
    return f"Notes:\n{notes}\n\nUsing these notes, answer: {message or 'the question above'}" if notes else message


def get_current_turn_calls(messages: Sequence[ModelMessage]) -> list[ToolCallPart]:
    """Return the tool calls made since the last user prompt."""
    calls: list[ToolCallPart] = []
    for message in messages:
        if isinstance(message, ModelResponse):
            calls += message.tool_calls
        elif any(isinstance(part, UserPromptPart) for part in message.parts):
            calls = []
    return calls


def _iterate_entries(
    messages: Sequence[ModelMessage], output_tools: set[str], include_call_names: bool
) -> Iterator[tuple[str, str]]:
    def is_output_tool(name: str) -> bool:
        return name in output_tools or name.startswith(_OUTPUT_TOOL_PREFIX)

    arguments: dict[str, str] = {}
    for part in (part for message in messages for part in message.parts):
        match part:
            case SystemPromptPart():
                yield "system", part.content
            case UserPromptPart():
                items = [part.content] if isinstance(part.content, str) else part.content
                yield "user", "\n".join(map(_extract_text, items))
            case TextPart():
                yield "assistant", part.content
            case ToolCallPart() if is_output_tool(part.tool_name):
                yield "assistant", part.args_as_json_str()
            case ToolCallPart():
                arguments[part.tool_call_id] = part.args_as_json_str()
            case ToolReturnPart() if not is_output_tool(part.tool_name):
                call = f"{part.tool_name}({arguments.get(part.tool_call_id, '')}) returned: "
                yield "note", (call if include_call_names else "") + part.model_response_str()
            case ToolReturnPart() if part.outcome != "success":
                yield "user", part.model_response_str()
            case RetryFeedbackPart():
                yield "user", part.model_response()


def _extract_text(item: UserContent) -> str:
    if isinstance(item, str | TextContent | CachePoint):
        return item if isinstance(item, str) else getattr(item, "content", "")
    raise UserError(f"Local models accept only text, and this prompt contains a {type(item).__name__}.")
