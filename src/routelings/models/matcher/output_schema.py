"""Classify the fields of an output's JSON schema by how the matcher can fill them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from routelings.models.json_schema import Schema, get_label_set, resolve_schema

FieldKind = Literal["choice", "choices", "reasoning", "confidence", "text", "tasks", "other"]

_REASONING = re.compile(r"reason|rationale|explanation|justification|evidence|thought|thinking|analysis|^why")
_CONFIDENCE = re.compile(r"confidence|certainty|probability")
_TEXT = re.compile(
    r"(?:(?:user|customer|original|full|sub)_?)?(?:q|query|question|request|text|message|prompt|task|input"
    r"|ticket)(?:_text)?"
)
_PARTS = re.compile(r"(?:sub_?)?(?:steps|parts|questions|requests|queries)|plan|response")
_SPLIT_INSTRUCTION = re.compile(r"\b(?:split|break|divide|decompose)\b", re.IGNORECASE)
_MAX_DEPTH = 4


@dataclass(frozen=True, kw_only=True)
class OutputField:
    name: str
    kind: FieldKind
    required: bool = True
    nullable: bool = False
    description: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The output value for each label."""
    label_descriptions: Mapping[str, str] = field(default_factory=dict)
    title: str = ""
    """The title of the labels' schema: for an enum, its class name."""
    maximum: float | None = None
    """The maximum length of a list or string, or the upper bound of a confidence."""
    is_integer: bool = False
    item_schema: OutputSchema | None = None


@dataclass(frozen=True, kw_only=True)
class OutputSchema:
    fields: tuple[OutputField, ...]
    description: str = ""

    @property
    def label_fields(self) -> list[OutputField]:
        return [output_field for output_field in self.fields if output_field.options]

    @property
    def is_answerable(self) -> bool:
        has_decision = any(output_field.options or output_field.kind == "tasks" for output_field in self.fields)
        return has_decision and all(output_field.kind != "other" for output_field in self.fields)

    @property
    def takes_only_text(self) -> bool:
        """Whether the query's text is enough to fill every required parameter."""
        return all(
            output_field.kind in ("text", "reasoning") or not output_field.required for output_field in self.fields
        )


def parse_output_schema(schema: Schema, *, instructions: str = "") -> OutputSchema:
    return _parse_object(
        schema, schema.get("$defs", {}), should_split=bool(_SPLIT_INSTRUCTION.search(instructions)), depth=0
    )


def _parse_object(schema: Schema, definitions: Schema, *, should_split: bool, depth: int) -> OutputSchema:
    schema = resolve_schema(schema, definitions).keywords
    fields = [
        replace(
            _parse_field(name, field_schema, definitions, should_split=should_split, depth=depth),
            required=name in schema.get("required", ()),
        )
        for name, field_schema in schema.get("properties", {}).items()
    ]
    return OutputSchema(fields=tuple(fields), description=schema.get("description", ""))


def _parse_field(name: str, schema: Schema, definitions: Schema, *, should_split: bool, depth: int) -> OutputField:
    label_set = get_label_set(schema, definitions)
    resolved = resolve_schema(schema, definitions)
    schema = resolved.keywords
    base = OutputField(name=name, kind="other", nullable=resolved.nullable, description=schema.get("description", ""))
    lowercase_name = name.lower()
    json_type = schema.get("type")
    if label_set and label_set.is_exhaustive:
        return replace(
            base,
            kind="choices" if label_set.is_list else "choice",
            maximum=schema.get("maxItems"),
            options=label_set.values,
            label_descriptions=label_set.descriptions,
            title=resolve_schema(schema.get("items", schema), definitions).keywords.get("title", ""),
        )
    if json_type == "array":
        items = resolve_schema(schema.get("items", {}), definitions).keywords
        base = replace(base, maximum=schema.get("maxItems"))
        has_task_name = lowercase_name.endswith("tasks") or (should_split and _PARTS.fullmatch(lowercase_name))
        if items.get("type") == "string" and has_task_name:
            return replace(base, kind="tasks")
        if depth < _MAX_DEPTH and items.get("type") == "object":
            item_schema = _parse_object(items, definitions, should_split=False, depth=depth + 1)
            has_text = any(output_field.kind == "text" for output_field in item_schema.fields)
            if has_text and (item_schema.is_answerable or (should_split and item_schema.takes_only_text)):
                return replace(base, kind="tasks", item_schema=item_schema)
    if json_type == "string" and not schema.keys() & {"pattern", "format"}:
        if _REASONING.search(lowercase_name):
            return replace(base, kind="reasoning", maximum=schema.get("maxLength"))
        if _TEXT.fullmatch(lowercase_name):
            return replace(base, kind="text", maximum=schema.get("maxLength"))
    if json_type in ("number", "integer") and _CONFIDENCE.search(lowercase_name):
        is_integer = json_type == "integer"
        maximum = schema.get("maximum", 100 if is_integer else 1)
        return replace(base, kind="confidence", maximum=maximum, is_integer=is_integer)
    return base
