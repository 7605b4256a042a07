"""Extract a classifier's options, probabilities and confidence from a model response."""

import json
from typing import Any

from pydantic_ai import ModelResponse
from pydantic_ai.models import ModelRequestParameters
from routelings.models.json_schema import find_label_fields
from routelings.runner.events import ClassificationDetails


def get_output_schema(parameters: ModelRequestParameters) -> dict[str, Any] | None:
    if parameters.output_tools:
        return parameters.output_tools[0].parameters_json_schema
    return parameters.output_object.json_schema if parameters.output_object else None


def get_output_field(response: ModelResponse, name: str) -> Any:
    """Return the field `name` of the structured output (a tool call or JSON text), or None if it is missing."""
    try:
        return (response.tool_calls[0].args_as_dict() if response.tool_calls else json.loads(response.text or ""))[name]
    except ValueError, LookupError, TypeError:
        return None


def _parse_confidence_field(response: ModelResponse) -> float | None:
    try:
        confidence = float(get_output_field(response, "confidence"))
    except ValueError, TypeError:
        return None
    return confidence if 0 <= confidence <= 1 else None


def extract_classification(response: ModelResponse, parameters: ModelRequestParameters) -> ClassificationDetails | None:
    """Return None if the request has no label field and the response calls no function tool."""
    details = response.provider_details or {}
    explanation = details.get("reading")
    for name, label_set in find_label_fields(get_output_schema(parameters)).items():
        confidence = details.get("confidence", {}).get(name)
        return ClassificationDetails(
            options=tuple(label_set.labels),
            confidence=_parse_confidence_field(response) if confidence is None else confidence,
            probabilities=details.get("probabilities", {}).get(name, {}),
            explanation=explanation,
            top_words=details.get("top_words"),
        )
    if parameters.function_tools and response.tool_calls:
        probabilities = details.get("route", {}).get("probabilities", {})
        return ClassificationDetails(
            options=tuple(tool.name for tool in parameters.function_tools),
            confidence=probabilities.get(response.tool_calls[0].tool_name),
            probabilities=probabilities,
            explanation=explanation,
        )
    return None
