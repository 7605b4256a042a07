"""Grammars and instructions for constrained decoding. Every value is bounded, so that the JSON always terminates."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic_ai.tools import ToolDefinition
from routelings.models.json_schema import resolve_schema, transform_schema

Schema = dict[str, Any]

NO_TOOL = "none"
_MAX_MAGNITUDE = 999_999_999
_NUMBER_STEP = 0.0001  # bounds repeating decimals such as 0.333...
_MAX_ITEMS = 10
# llguidance's options: fixed whitespace, and unsupported keywords are left to pydantic's validation.
_GUIDANCE = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}


def _add_bounds(schema: Schema, max_string_length: int) -> Schema:
    """Bound the size of the values that `schema` accepts, in place. Bounds that it already has are kept."""
    if schema.keys() <= {"title", "description", "default"}:  # typing.Any
        return schema | _build_scalar_schema(max_string_length)
    if "enum" in schema or "const" in schema:
        return schema
    types = {variant.get("type") for variant in resolve_schema({"type": schema.get("type")}, {}).variants}
    if "string" in types and "format" not in schema:
        schema.setdefault("maxLength", schema.get("minLength", 0) + max_string_length)
    if "array" in types:
        schema.setdefault("maxItems", schema.get("minItems", 0) + _MAX_ITEMS)
    if types & {"integer", "number"}:
        low = schema.get("minimum", schema.get("exclusiveMinimum"))
        high = schema.get("maximum", schema.get("exclusiveMaximum"))
        if high is None:
            schema["maximum"] = max(low or 0, 0) + _MAX_MAGNITUDE
        if low is None:
            schema["minimum"] = min(high or 0, 0) - _MAX_MAGNITUDE
        if "number" in types and (low is None or high is None or high - low > _NUMBER_STEP * 10):
            schema.setdefault("multipleOf", _NUMBER_STEP)
    if "object" in types and "properties" in schema:
        schema.setdefault("additionalProperties", False)
    elif "object" in types:
        schema.setdefault("maxProperties", _MAX_ITEMS)
        if schema.get("additionalProperties", True) is True:
            schema["additionalProperties"] = _build_scalar_schema(max_string_length)
    return schema


def _build_scalar_schema(max_string_length: int) -> Schema:
    scalar_types = ("string", "number", "boolean", "null")
    return {"anyOf": [_add_bounds({"type": type_name}, max_string_length) for type_name in scalar_types]}


def build_grammar(schema: Schema, max_string_length: int) -> str:
    """Build the llguidance grammar that constrains a reply to `schema`."""
    bounded = transform_schema(schema, lambda subschema, _name: _add_bounds(subschema, max_string_length))
    return f"%llguidance {{}}\nstart: %json {json.dumps(bounded | {'x-guidance': _GUIDANCE})}"


def format_output_instruction(schema: Schema) -> str:
    """Describe `schema` in the prompt, because the grammar constrains tokens without explaining the fields."""
    return f"Reply with one JSON object that follows this schema: {json.dumps(schema, ensure_ascii=False)}"


def format_tool_instruction(tools: Sequence[ToolDefinition], *, allow_text: bool) -> str:
    lines = [f"- {tool.name}: {tool.description or ''}" for tool in tools]
    if allow_text:
        lines.append(f"- {NO_TOOL}: answer without a tool, because none fits or its result is already there")
    return "\n".join(['Choose the tool to use next, and reply with {"tool": its name}. The tools are:', *lines])


def build_tool_choice_schema(tools: Sequence[ToolDefinition], *, allow_text: bool) -> Schema:
    names = [tool.name for tool in tools] + ([NO_TOOL] if allow_text else [])
    return {"type": "object", "properties": {"tool": {"enum": names}}, "required": ["tool"]}
