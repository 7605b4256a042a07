"""Derive a request's classification tasks: one for its tools, and one for each label field of its output."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition
from routelings.models.matcher.encoder import get_encoder_name
from routelings.models.matcher.output_prompt import parse_output_prompt
from routelings.models.matcher.output_schema import OutputSchema, parse_output_schema
from routelings.models.matcher.parsed_prompt import ParsedPrompt
from routelings.models.matcher.prompt_parser import parse_prompt
from routelings.models.matcher.scoring import LabelScorer

_scorer_lock = threading.Lock()


class ClassificationTask:
    """One label set and its parsed prompt. It is cached per prompt, and its scorer is built lazily."""

    def __init__(self, parsed_prompt: ParsedPrompt) -> None:
        self.parsed_prompt = parsed_prompt
        self._scorers: dict[str, LabelScorer] = {}

    @property
    def scorer(self) -> LabelScorer:
        """The scorer for the active encoder."""
        encoder_name = get_encoder_name()
        if encoder_name not in self._scorers:
            with _scorer_lock:  # concurrent requests would each embed the same examples
                if encoder_name not in self._scorers:
                    self._scorers[encoder_name] = LabelScorer(self.parsed_prompt)
        return self._scorers[encoder_name]

    @cached_property
    def parsed_prompt_json(self) -> dict[str, Any]:
        return self.parsed_prompt.to_json()


@dataclass(frozen=True, kw_only=True)
class TypedOutput:
    """A typed output, with a classification task for each label field."""

    tool_name: str | None
    schema: OutputSchema
    classifications: Mapping[str, ClassificationTask]


def parse_typed_output(instructions: str, parameters: ModelRequestParameters) -> TypedOutput | None:
    """Return the request's typed output, or None if it has plain text output or several output types."""
    if parameters.output_mode in ("native", "prompted") and (output_object := parameters.output_object):
        return _build_typed_output(
            instructions, None, output_object.description or "", json.dumps(output_object.json_schema)
        )
    if len(parameters.output_tools) == 1:
        tool = parameters.output_tools[0]
        return _build_typed_output(
            instructions, tool.name, tool.description or "", json.dumps(tool.parameters_json_schema)
        )
    return None


def find_callable_tools(parameters: ModelRequestParameters, output: TypedOutput | None) -> list[ToolDefinition]:
    """Return the function tools and alternative outputs if all of them need only the query's text, otherwise []."""
    tools = [*parameters.declared_function_tools, *([] if output else parameters.output_tools)]
    return tools if all(parse_output_schema(tool.parameters_json_schema).takes_only_text for tool in tools) else []


def build_tool_classification(instructions: str, tools: Sequence[ToolDefinition]) -> ClassificationTask:
    return _build_tool_classification(instructions, tuple((tool.name, tool.description or "") for tool in tools))


@lru_cache(maxsize=32)
def _build_tool_classification(instructions: str, tools: tuple[tuple[str, str], ...]) -> ClassificationTask:
    label_descriptions = dict(tools)
    return ClassificationTask(parse_prompt(instructions, list(label_descriptions), label_descriptions))


@lru_cache(maxsize=64)
def _build_typed_output(instructions: str, tool_name: str | None, description: str, schema_json: str) -> TypedOutput:
    output_schema = parse_output_schema(json.loads(schema_json), instructions=instructions)
    parsed_prompts = parse_output_prompt(instructions, description, output_schema)
    classifications = {name: ClassificationTask(parsed_prompt) for name, parsed_prompt in parsed_prompts.items()}
    return TypedOutput(tool_name=tool_name, schema=output_schema, classifications=classifications)
