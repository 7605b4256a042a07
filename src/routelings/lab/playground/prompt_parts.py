"""Transform the editable parts of a model request: instructions, descriptions and the user message."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic_ai import ModelMessage, ModelRequest, SystemPromptPart, UserPromptPart
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import ModelRequestParameters
from routelings.models.json_schema import get_label_set, transform_schema

INSTRUCTIONS = "instructions"
MESSAGE = "message"
_DEFAULT_OUTPUT_DESCRIPTION = "The final response which ends this conversation"

PartTransform = Callable[[str, str], str]  # (part name, text) -> replacement text


def transform_request(
    messages: list[ModelMessage], parameters: ModelRequestParameters, transform: PartTransform
) -> tuple[list[ModelMessage], ModelRequestParameters]:
    """Return a copy of the request with `transform` applied to every part."""
    system = [part.content for message in messages for part in message.parts if isinstance(part, SystemPromptPart)]
    instructions = "\n\n".join(system + [part.content for part in parameters.instruction_parts or ()])
    if (new_instructions := transform(INSTRUCTIONS, instructions)) != instructions:
        messages = [_remove_instructions(message) for message in messages]
        parameters = replace(
            parameters, instruction_parts=[InstructionPart(new_instructions)] if new_instructions.strip() else []
        )
    return _transform_user_message(messages, transform), _transform_descriptions(parameters, transform)


def _remove_instructions(message: ModelMessage) -> ModelMessage:
    if not isinstance(message, ModelRequest):
        return message
    parts = [part for part in message.parts if not isinstance(part, SystemPromptPart)]
    return replace(message, parts=parts, instructions=None)


def _transform_user_message(messages: list[ModelMessage], transform: PartTransform) -> list[ModelMessage]:
    if not messages or not isinstance(last := messages[-1], ModelRequest):
        return messages
    parts = [
        replace(part, content=transform(MESSAGE, part.content))
        if isinstance(part, UserPromptPart) and isinstance(part.content, str)
        else part
        for part in last.parts
    ]
    return [*messages[:-1], replace(last, parts=parts)]


def _transform_descriptions(parameters: ModelRequestParameters, transform: PartTransform) -> ModelRequestParameters:
    def transform_output_description(description: str | None) -> str | None:
        if not description or description == _DEFAULT_OUTPUT_DESCRIPTION:
            return description
        return transform("output", description)

    def transform_output_schema(schema: dict[str, Any]) -> Any:
        return _transform_label_descriptions(schema, transform)

    output = parameters.output_object
    if output:
        output = replace(
            output,
            description=transform_output_description(output.description),
            json_schema=transform_output_schema(output.json_schema),
        )
    return replace(
        parameters,
        function_tools=[
            replace(tool, description=transform(f"tool {tool.name}", tool.description or "") or None)
            for tool in parameters.function_tools
        ],
        output_tools=[
            replace(
                tool,
                description=transform_output_description(tool.description),
                parameters_json_schema=transform_output_schema(tool.parameters_json_schema),
            )
            for tool in parameters.output_tools
        ],
        output_object=output,
    )


def _transform_label_descriptions(root_schema: dict[str, Any], transform: PartTransform) -> dict[str, Any]:
    """Apply `transform` to the descriptions of labels, and of the fields that hold labels."""

    def transform_description(schema: dict[str, Any], name: str) -> dict[str, Any]:
        if "description" in schema and get_label_set(schema, root_schema.get("$defs", {})):
            part_name = f"label {schema['const']}" if "const" in schema else f"field {name}"
            schema["description"] = transform(part_name, schema["description"])
        return schema

    return transform_schema(root_schema, transform_description)
