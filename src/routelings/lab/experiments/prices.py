"""Estimate a request's token counts and price before it is sent."""

import os

from pydantic_ai import ModelResponse, RequestUsage
from routelings.lab.experiments.jobs import RequestEstimate
from routelings.models.providers.catalog import is_self_hosted
from routelings.models.registry import build_model
from routelings.models.specs import is_local

CHARACTERS_PER_TOKEN = 4
CHOICE_TOKENS = 60
ANSWER_TOKENS = 250


def estimate_request(spec: str, character_count: int, *, is_free_text: bool) -> RequestEstimate:
    """Raises `SetupError` if the model `spec` is not configured."""
    usage = RequestUsage(
        input_tokens=character_count // CHARACTERS_PER_TOKEN,
        output_tokens=ANSWER_TOKENS if is_free_text else CHOICE_TOKENS,
    )
    return RequestEstimate(
        spec=spec,
        is_free_text=is_free_text,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=_compute_price(spec, usage),
    )


def _compute_price(spec: str, usage: RequestUsage) -> float | None:
    model = build_model(spec)
    if is_local(spec) or is_self_hosted(spec, os.environ):
        return 0.0
    response = ModelResponse(
        parts=[], usage=usage, model_name=model.model_name, provider_name=model.system, provider_url=model.base_url
    )
    try:
        return float(response.cost().total_price)
    except LookupError, ValueError:
        return None
