"""Learn and tune LLM routing. Exports the API for router files."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from routelings.lab.training.api import Classifier, train_classifier
    from routelings.models.current import get_model, has_llm, model, small_model
    from routelings.models.embedding import embedding_model
    from routelings.runner.standalone import run

__all__ = ["Classifier", "embedding_model", "get_model", "has_llm", "model", "run", "small_model", "train_classifier"]

_MODULE_BY_EXPORT = {
    "Classifier": "routelings.lab.training.api",
    "embedding_model": "routelings.models.embedding",
    "get_model": "routelings.models.current",
    "has_llm": "routelings.models.current",
    "model": "routelings.models.current",
    "run": "routelings.runner.standalone",
    "small_model": "routelings.models.current",
    "train_classifier": "routelings.lab.training.api",
}

os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

if not TYPE_CHECKING:
    # Lazy, so that the commands and the app start without importing pydantic-ai.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'routelings' has no attribute {name!r}")
        return getattr(import_module(_MODULE_BY_EXPORT[name]), name)
