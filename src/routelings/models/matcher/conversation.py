"""Extract the instructions and the latest turns from a pydantic-ai request."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from routelings.core.errors import SetupError
from routelings.models.matcher.clauses import is_acknowledgement
from routelings.models.matcher.masking import END_OF_SECTION

_MAX_EARLIER_TURNS = 6


@dataclass(frozen=True, kw_only=True)
class Turn:
    text: str
    responses: Sequence[ModelResponse]

    def find_label(self, labels: Collection[str], field: str) -> str | None:
        """Return the turn's label, from a typed output, a tool name, plain text or JSON."""
        for response in self.responses:
            for part in response.parts:
                if isinstance(part, ToolCallPart):
                    candidates = [part.tool_name, *_parse_field_values(part.args_as_json_str(), field)]
                elif isinstance(part, TextPart):
                    candidates = [
                        part.content.strip(),
                        *_parse_field_values(part.content, field),
                        *part.content.split()[-1:],
                    ]
                    candidates = (
                        candidates if len(part.content.split()) <= 3 else candidates[:-1]
                    )  # "route: billing", not prose
                else:
                    continue
                if (label := next((label for label in candidates if label in labels), None)) is not None:
                    return label
        return None


@dataclass(frozen=True, kw_only=True)
class Conversation:
    instructions: str
    text: str
    """The user's latest message."""
    responses: Sequence[ModelResponse]
    """The model's responses to `text` so far, such as tool calls."""
    tool_returns: Sequence[ToolReturnPart]
    earlier_turns: Sequence[Turn]
    """Oldest first. Acknowledgements are omitted, unless there is no other turn."""
    language_error: SetupError | None = None
    """Set if the text needs an encoder that is unavailable."""


def parse_conversation(messages: Sequence[ModelMessage], parameters: ModelRequestParameters) -> Conversation:
    turns: list[tuple[str, list[ModelResponse], list[ToolReturnPart]]] = [("", [], [])]
    system_prompts: list[str] = []
    latest_instructions = None
    for message in messages:
        if isinstance(message, ModelResponse):
            turns[-1][1].append(message)
            continue
        latest_instructions = message.instructions or latest_instructions
        system_prompts += [part.content for part in message.parts if isinstance(part, SystemPromptPart)]
        turns[-1][2].extend(part for part in message.parts if isinstance(part, ToolReturnPart))
        if (text := extract_user_text(message)) is not None:
            turns.append((text, [], []))

    if parameters.instruction_parts is None:
        instruction_texts = [latest_instructions or ""]
    else:
        instruction_texts = [part.content for part in parameters.instruction_parts]
        instruction_texts = [
            content for content in instruction_texts if content != parameters.prompted_output_instructions
        ]
    earlier_turns = [Turn(text=text, responses=responses) for text, responses, _ in turns[1:-1]]
    earlier_turns = [turn for turn in earlier_turns if not is_acknowledgement(turn.text)] or earlier_turns
    text, responses, tool_returns = turns[-1]
    return Conversation(
        instructions=END_OF_SECTION.join(system_prompts + instruction_texts),
        text=text,
        responses=responses,
        tool_returns=tool_returns,
        earlier_turns=earlier_turns[-_MAX_EARLIER_TURNS:],
    )


def extract_user_text(request: ModelRequest) -> str | None:
    prompts = [part.content for part in request.parts if isinstance(part, UserPromptPart)]
    items = [item for prompt in prompts for item in ([prompt] if isinstance(prompt, str) else prompt)]
    texts = [item.content if isinstance(item, TextContent) else item for item in items]
    return "\n".join(text for text in texts if isinstance(text, str)) if prompts else None


def _parse_field_values(text: str, field: str) -> list[str]:
    try:
        value = json.loads(text)[field]
    except ValueError, KeyError, TypeError:
        return []
    return [str(item) for item in (value if isinstance(value, list) else [value])]
