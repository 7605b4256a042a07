"""A trained classifier as a pydantic-ai Model."""

import json
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import anyio.to_thread
from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, RunContext, TextPart, ToolCallPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from routelings.classifier.artifact import Artifact, DamagedArtifactError, NewerArtifactError, read_artifact
from routelings.classifier.classification import Classification
from routelings.classifier.trained import TrainedClassifier
from routelings.core.errors import SetupError
from routelings.core.store import NewerFormatError
from routelings.models.json_schema import LabelSet, find_label_fields, get_properties
from routelings.models.local.chat import LOCAL_PROVIDER_NAME
from routelings.models.matcher.conversation import parse_conversation
from routelings.models.trained.loading import load_encoder
from routelings.models.trained.mismatch import describe_route_mismatch

MODEL_NAME = "trained"
MAX_CANDIDATES = 5  # an artifact stores this many routes for each out-of-fold prediction


class UnusableClassifierError(SetupError):
    """The classifier's file is missing or damaged."""

    def __init__(self, path: Path, state: str) -> None:
        super().__init__(
            f"The classifier {path} is {state}.", "Restore it from version control, or run `routelings train`."
        )
        self.path = path


def read_classifier_file(path: Path) -> Artifact:
    """Return the artifact at `path`, cached until the file changes. Raises `SetupError`."""
    try:
        stat = path.stat()
        return _read_file_version(path, (stat.st_ino, stat.st_size, stat.st_mtime_ns))
    except FileNotFoundError:
        raise UnusableClassifierError(path, "missing") from None
    except DamagedArtifactError:
        raise UnusableClassifierError(path, "damaged") from None
    except NewerArtifactError:
        raise NewerFormatError(path) from None


@lru_cache(maxsize=4)
def _read_file_version(path: Path, _version: tuple[int, int, int]) -> Artifact:
    return read_artifact(path)


def open_classifier(path: Path) -> TrainedClassifier:
    """Blocks to download the encoder if it is missing."""
    return _build_classifier(read_classifier_file(path))


@lru_cache(maxsize=4)
def _build_classifier(artifact: Artifact) -> TrainedClassifier:
    return TrainedClassifier(artifact, load_encoder(artifact.encoder_name))


class TrainedModel(Model[None]):
    """Fill an output's first label field, and its `reasoning`, `confidence` and `candidates`. Ignores instructions."""

    def __init__(self, path: Path) -> None:
        super().__init__(profile={"supports_json_schema_output": True})
        self.path = path

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @property
    def model_name(self) -> str:
        return MODEL_NAME

    @property
    def system(self) -> str:
        return LOCAL_PROVIDER_NAME

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        _, parameters = self.prepare_request(model_settings, model_request_parameters)
        text = parse_conversation(messages, parameters).text
        return await anyio.to_thread.run_sync(self._build_response, text, parameters, abandon_on_cancel=True)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        response = await self.request(messages, model_settings, model_request_parameters)
        _, parameters = self.prepare_request(model_settings, model_request_parameters)
        yield CompletedStreamedResponse(response, model_request_parameters=parameters, replay_events=True)

    def classify_text(self, classifier: TrainedClassifier, text: str) -> Classification:
        return classifier.classify(text)

    def _build_response(self, text: str, parameters: ModelRequestParameters) -> ModelResponse:
        tool = next(iter(parameters.output_tools), None)
        output_object = parameters.output_object
        schema = tool.parameters_json_schema if tool else output_object.json_schema if output_object else None
        field_name, label_set = self._find_route_field(schema)
        classifier = open_classifier(self.path)
        mismatch = describe_route_mismatch(self.path, classifier.artifact.labels, label_set.labels)
        if label_set.values.keys().isdisjoint(classifier.artifact.labels):
            raise SetupError(mismatch)
        classification = self.classify_text(classifier, text)
        candidates = _rank_routes(classification, label_set.values)
        route = candidates[0]
        is_best_route = route == classification.route
        confidence = classification.confidence if is_best_route else classification.probabilities.get(route, 0.0)
        top_words = tuple(classification.top_words) if is_best_route else ()
        routes = [label for label in classification.routes if label in label_set.values] or [route]
        values = {
            "reasoning": f"{_format_reasoning(top_words)} ({mismatch})" if mismatch else _format_reasoning(top_words),
            "confidence": confidence,
            "candidates": [label_set.values[label] for label in candidates],
            field_name: [label_set.values[label] for label in routes] if label_set.is_list else label_set.values[route],
        }
        output = {name: values[name] for name in get_properties(schema) if name in values}
        probabilities = {
            label: value for label, value in classification.probabilities.items() if label in label_set.values
        }
        return ModelResponse(
            parts=[ToolCallPart(tool.name, output) if tool else TextPart(json.dumps(output))],
            model_name=MODEL_NAME,
            provider_name=LOCAL_PROVIDER_NAME,
            provider_details={
                "confidence": {field_name: confidence},
                "probabilities": {field_name: probabilities},
                "top_words": top_words,
            },
            finish_reason="tool_call" if tool else "stop",
        )

    def _find_route_field(self, schema: dict[str, Any] | None) -> tuple[str, LabelSet]:
        for name, label_set in find_label_fields(schema).items():
            return name, label_set
        raise SetupError(
            f"{self.path.name} only classifies, but the request has no field of routes.",
            "Give the agent an `output_type` with a `Literal` or `Enum` field.",
        )


def _rank_routes(classification: Classification, routes: Collection[str]) -> list[str]:
    """Return at most `MAX_CANDIDATES` of `routes`, the most probable first."""
    ranking = dict.fromkeys([classification.route, *classification.probabilities, *routes])
    return [label for label in ranking if label in routes][:MAX_CANDIDATES]


def _format_reasoning(top_words: Sequence[str]) -> str:
    if not top_words:
        return "no single word weighed for this route"
    return "strongest words: " + ", ".join(f"“{word}”" for word in top_words)
