"""The model proxies that router files import."""

from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from pydantic_ai import ModelMessage, ModelResponse, ModelSettings, RunContext
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from routelings.core.workspace import find_workspace_root
from routelings.models.registry import build_model
from routelings.models.settings import Settings, apply_env, apply_loopback_proxy_bypass, load_settings
from routelings.models.specs import uses_matcher

# At import time, because an agent that names its own provider creates its HTTP client before `run` is called.
apply_loopback_proxy_bypass()

# Wraps a spec's model for one request. The execution pipeline sets it.
model_interceptor: ContextVar[Callable[[Model, str], Model] | None] = ContextVar("model_interceptor", default=None)
_settings_override: ContextVar[Settings | None] = ContextVar("settings_override", default=None)
_model_builder: ContextVar[Callable[[str], Model]] = ContextVar("model_builder", default=build_model)


@contextmanager
def override_models(settings: Settings | None = None, builder: Callable[[str], Model] | None = None) -> Iterator[None]:
    """Within the block, resolve specs from `settings` and build their models with `builder`."""
    with (
        _settings_override.set(settings or _settings_override.get()),
        _model_builder.set(builder or _model_builder.get()),
    ):
        yield


@cache
def _load_workspace_settings() -> Settings:
    root = find_workspace_root()
    apply_env(root)
    return load_settings(root)


def get_current_settings() -> Settings:
    return _settings_override.get() or _load_workspace_settings()


class CurrentModel(WrapperModel):
    """A proxy that resolves its spec to a model on every request."""

    def __init__(self, select_spec: Callable[[Settings], str]) -> None:
        Model.__init__(self)
        self._select_spec = select_spec

    @property
    def wrapped(self) -> Model:  # type: ignore[override]
        return _model_builder.get()(self._select_spec(get_current_settings()))

    # The inherited dataclass methods compare by `wrapped`, which changes with the settings.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        return await self._resolve_model().request(messages, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncGenerator[StreamedResponse]:
        resolved = self._resolve_model()
        async with resolved.request_stream(messages, model_settings, model_request_parameters, run_context) as stream:
            yield stream

    def _resolve_model(self) -> Model:
        intercept = model_interceptor.get()
        return intercept(self.wrapped, self._select_spec(get_current_settings())) if intercept else self.wrapped


model: Model = CurrentModel(lambda settings: settings.model)
small_model: Model = CurrentModel(lambda settings: settings.small_model)


def get_model(spec: str) -> Model:
    """Return the model for a spec, such as "builtin:small", "trained:desk.classifier" or "openai:gpt-6-luna"."""
    return CurrentModel(lambda _: spec)


def has_llm() -> bool:
    """Whether an LLM, and not the built-in matcher, answers the classification requests to `model`."""
    return not uses_matcher(get_current_settings().model)
