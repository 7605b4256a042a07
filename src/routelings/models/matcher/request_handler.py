"""Answer one model request, or delegate it to the chat model. Embedding blocks the calling thread."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ToolCallPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition
from routelings.core.errors import SetupError
from routelings.models.local.chat import LOCAL_PROVIDER_NAME
from routelings.models.matcher.classification_tasks import (
    ClassificationTask,
    TypedOutput,
    build_tool_classification,
    find_callable_tools,
    parse_typed_output,
)
from routelings.models.matcher.clauses import split_tasks
from routelings.models.matcher.conversation import Conversation
from routelings.models.matcher.multi_label import choose_labels
from routelings.models.matcher.output_schema import OutputField, OutputSchema, parse_output_schema
from routelings.models.matcher.single_label import LabelChoice, PreviousTurn, choose_label

MODEL_NAME = "matcher"
_MAX_TASKS = 20


@dataclass(frozen=True, kw_only=True)
class DelegateToChatModel:
    """The request for the chat model. Labels that the matcher selected are constants in its schema."""

    parameters: ModelRequestParameters
    details: dict[str, Any] = field(default_factory=dict)


def answer_request(
    conversation: Conversation, parameters: ModelRequestParameters
) -> ModelResponse | DelegateToChatModel:
    if any(part.outcome == "retried" for part in conversation.tool_returns):
        # The matcher would repeat the rejected answer.
        return DelegateToChatModel(parameters=parameters)
    output = parse_typed_output(conversation.instructions, parameters)

    if not conversation.responses and (tools := find_callable_tools(parameters, output)):
        if calls := _build_tool_calls(conversation, tools):
            return calls
        parameters = replace(parameters, function_tools=[])
    if output and output.schema.is_answerable:
        return _build_output_response(conversation, output)
    if output:
        return _delegate_with_fixed_labels(conversation, output, parameters)
    return DelegateToChatModel(parameters=parameters)


def _build_tool_calls(conversation: Conversation, tools: list[ToolDefinition]) -> ModelResponse | None:
    """Call one tool per topic. Delegation tools cover every query; a lookup tool must reach the threshold."""
    if conversation.language_error:
        raise conversation.language_error  # a tool call has no field for an abstention
    classification = build_tool_classification(conversation.instructions, tools)
    fields_by_tool = {
        tool.name: [
            output_field
            for output_field in _parse_tool_schema(tool).fields
            if output_field.kind in ("text", "reasoning")
        ]
        for tool in tools
    }
    has_output_tool = any(tool.kind == "output" for tool in tools)
    optional = not has_output_tool and not (len(tools) > 1 and all(fields_by_tool.values()))
    select_labels = choose_label if has_output_tool else choose_labels
    choice = select_labels(
        classification.scorer,
        conversation.text,
        _get_previous_turn(conversation, classification, "tool"),
        optional=optional,
    )
    if not choice.labels:
        return None
    calls = [
        ToolCallPart(
            name,
            {
                output_field.name: _compute_field_value(output_field, conversation.text, {"tool": choice})
                for output_field in fields_by_tool[name]
            },
        )
        for name in choice.labels
    ]
    route = {"choice": choice.labels[0], "probabilities": choice.probabilities, "offered": list(fields_by_tool)}
    details = {
        **_build_provider_details({"tool": choice}, classification),
        "route": route,
        "reasoning": choice.reasoning,
    }
    return _build_response(calls, details=details)


def _build_output_response(conversation: Conversation, output: TypedOutput) -> ModelResponse:
    choices = _choose_field_labels(output.schema.label_fields, conversation, output)
    values = _build_field_values(output.schema, conversation, output, choices)
    part = ToolCallPart(output.tool_name, values) if output.tool_name else TextPart(json.dumps(values))
    classification = next(iter(output.classifications.values()), None)
    return _build_response([part], details=_build_provider_details(choices, classification))


def _delegate_with_fixed_labels(
    conversation: Conversation, output: TypedOutput, parameters: ModelRequestParameters
) -> DelegateToChatModel:
    """Delegate an output with free-text fields, after selecting the labels that the prompt describes."""
    label_fields = [
        output_field
        for output_field in output.schema.label_fields
        if output_field.kind == "choice"
        and not output_field.nullable
        and not output.classifications[output_field.name].parsed_prompt.undescribed_labels
    ]
    if not label_fields or conversation.responses:
        return DelegateToChatModel(parameters=parameters)
    choices = _choose_field_labels(label_fields, conversation, output)
    fixed_properties = {
        output_field.name: {"const": _compute_field_value(output_field, conversation.text, choices)}
        for output_field in label_fields
    }

    def add_fixed_labels(schema: dict[str, Any]) -> dict[str, Any]:
        return {**schema, "properties": {**schema.get("properties", {}), **fixed_properties}}

    tools = [
        replace(tool, parameters_json_schema=add_fixed_labels(tool.parameters_json_schema))
        for tool in parameters.output_tools
    ]
    output_object = parameters.output_object
    output_object = output_object and replace(output_object, json_schema=add_fixed_labels(output_object.json_schema))
    return DelegateToChatModel(
        parameters=replace(parameters, output_tools=tools, output_object=output_object),
        details=_build_provider_details(choices, output.classifications[label_fields[0].name]),
    )


def _choose_field_labels(
    label_fields: list[OutputField], conversation: Conversation, output: TypedOutput
) -> dict[str, LabelChoice]:
    choices = {}
    for output_field in label_fields:
        classification = output.classifications[output_field.name]
        if conversation.language_error:
            choices[output_field.name] = _build_abstention(output_field, output, conversation.language_error)
            continue
        arguments = (
            classification.scorer,
            conversation.text,
            _get_previous_turn(conversation, classification, output_field.name),
        )
        choices[output_field.name] = (
            choose_labels(*arguments)
            if output_field.kind == "choices"
            else choose_label(*arguments, optional=output_field.nullable)
        )
    return choices


def _build_abstention(output_field: OutputField, output: TypedOutput, error: SetupError) -> LabelChoice:
    """Select None or the catch-all at confidence 0. Raise `error` if the output cannot state that and its cause."""
    entries = output.classifications[output_field.name].parsed_prompt.labels
    labels = [] if output_field.nullable else [entry.label for entry in entries if entry.catch_all][:1]
    has_reasoning = any(candidate.kind == "reasoning" for candidate in output.schema.fields)
    if not (has_reasoning and output.schema.is_answerable and (labels or output_field.nullable)):
        raise error
    return LabelChoice(labels=labels, confidence=0.0, probabilities={}, evidence=str(error))


def _build_field_values(
    schema: OutputSchema, conversation: Conversation, output: TypedOutput, choices: dict[str, LabelChoice]
) -> dict[str, Any]:
    return {
        output_field.name: _build_tasks(output_field, conversation, output)
        if output_field.kind == "tasks"
        else _compute_field_value(output_field, conversation.text, choices)
        for output_field in schema.fields
        if output_field.kind != "other"
    }


def _build_tasks(output_field: OutputField, conversation: Conversation, output: TypedOutput) -> list[Any]:
    texts = _parse_string_list(conversation.text)
    texts = split_tasks(conversation.text) if texts is None else texts
    max_tasks = int(output_field.maximum or _MAX_TASKS)
    texts = texts if len(texts) <= max_tasks else [*texts[: max_tasks - 1], " ".join(texts[max_tasks - 1 :])]
    if output_field.item_schema is None:
        return texts
    task_conversations = [replace(conversation, text=text, earlier_turns=()) for text in texts]
    return [
        _build_field_values(
            output_field.item_schema,
            task,
            output,
            _choose_field_labels(output_field.item_schema.label_fields, task, output),
        )
        for task in task_conversations
    ]


def _parse_string_list(text: str) -> list[str] | None:
    """Return the items of `text` if it is a JSON list of strings, otherwise None."""
    try:
        items = json.loads(text)
    except ValueError, RecursionError:
        return None
    return items if isinstance(items, list) and all(isinstance(item, str) for item in items) else None


def _compute_field_value(output_field: OutputField, text: str, choices: dict[str, LabelChoice]) -> Any:
    max_length = None if output_field.maximum is None else int(output_field.maximum)
    if output_field.options:
        values = [output_field.options[label] for label in choices[output_field.name].labels]
        return values[:max_length] if output_field.kind == "choices" else next(iter(values), None)
    if output_field.kind == "text":
        return text[:max_length]
    if output_field.kind == "reasoning":
        reasons = [
            f"{name}: {choice.reasoning}" if len(choices) > 1 else choice.reasoning for name, choice in choices.items()
        ]
        return (". ".join(reasons) or "split at the start of each request")[:max_length]
    related_choices = [choice for name, choice in choices.items() if name in output_field.name] or list(
        choices.values()
    )
    confidence = (related_choices[0].confidence if related_choices else 1.0) * (output_field.maximum or 1)
    return round(confidence) if output_field.is_integer else round(confidence, 3)


def _get_previous_turn(
    conversation: Conversation, classification: ClassificationTask, field_name: str
) -> PreviousTurn | None:
    previous = None
    for turn in conversation.earlier_turns:
        label = turn.find_label(classification.scorer.labels, field_name)
        previous = PreviousTurn(text=turn.text, label=label, previous=previous)
    return previous


def _parse_tool_schema(tool: ToolDefinition) -> OutputSchema:
    return parse_output_schema(tool.parameters_json_schema)


def _build_provider_details(
    choices: dict[str, LabelChoice], classification: ClassificationTask | None
) -> dict[str, Any]:
    warning = next((choice.warning for choice in choices.values() if choice.warning), None)
    return {
        **({"truncation": warning} if warning else {}),
        "confidence": {name: choice.confidence for name, choice in choices.items()},
        "probabilities": {name: choice.probabilities for name, choice in choices.items()},
        **({"reading": classification.parsed_prompt_json} if classification else {}),
    }


def _build_response(parts: Sequence[ModelResponsePart], *, details: dict[str, Any]) -> ModelResponse:
    return ModelResponse(
        parts=parts,
        model_name=MODEL_NAME,
        provider_name=LOCAL_PROVIDER_NAME,
        provider_details=details,
        finish_reason="tool_call" if isinstance(parts[0], ToolCallPart) else "stop",
    )
