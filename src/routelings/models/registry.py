"""Build and cache the pydantic-ai model for a spec."""

import os
from functools import cache, lru_cache

from pydantic_ai.models import Model
from routelings.models.local.catalog import get_default_encoder
from routelings.models.local.chat import LocalChatModel
from routelings.models.specs import get_trained_path, is_local, normalize_spec, uses_matcher


def build_model(spec: str) -> Model:
    """Return the model for `spec`. Downloading, loading and connecting are deferred to its first request."""
    spec = normalize_spec(spec)
    return _build_local_model(spec) if is_local(spec) else _build_provider_model(spec, frozenset(os.environ.items()))


@cache
def _build_local_model(spec: str) -> Model:
    if path := get_trained_path(spec):
        from routelings.models.trained.model import TrainedModel

        return TrainedModel(path)
    if not uses_matcher(spec):
        return LocalChatModel(spec)
    from routelings.models.matcher.model import MatcherModel

    return MatcherModel(LocalChatModel(spec), get_default_encoder(spec))


@lru_cache(maxsize=16)
def _build_provider_model(spec: str, _environment: frozenset[tuple[str, str]]) -> Model:
    """`_environment` is part of the cache key, because a client reads its key and URL only once."""
    from routelings.models.providers.remote import RemoteModel

    return RemoteModel(spec)
