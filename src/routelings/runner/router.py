"""Load a router file and validate its exports."""

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic_ai import Agent
from routelings.models.current import model
from routelings.runner.error_reports import RouterViolationError
from routelings.runner.events import ErrorReport, RouterInfo
from routelings.runner.imports import LocalImports


@dataclass(frozen=True, kw_only=True)
class LoadedRouter:
    path: Path
    module: ModuleType
    imports: LocalImports
    handle: Callable[..., Any]
    metadata: RouterInfo

    def filter_keywords(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Return the `keywords` that `handle` accepts."""
        parameters = inspect.signature(self.handle).parameters
        return {name: value for name, value in keywords.items() if name in parameters}


def accepts_history(handle: Callable[..., Any]) -> bool:
    return "history" in inspect.signature(handle).parameters


def find_module_agents(module: ModuleType) -> list[Agent[Any, Any]]:
    """Return the agents that are module-level variables or values of a module-level dict."""
    values = (
        candidate
        for value in vars(module).values()
        for candidate in (value.values() if isinstance(value, dict) else [value])
    )
    return [value for value in values if isinstance(value, Agent)]


def _override_declared_model(module: ModuleType) -> None:
    """Replace a standalone file's ROUTER_MODEL with the configured model, so that --model and reports apply."""
    if isinstance(spec := getattr(module, "ROUTER_MODEL", None), str):
        for agent in find_module_agents(module):
            if agent.model == spec:
                agent.model = model


def load_router(path: Path, source: str | None = None) -> LoadedRouter:
    """Execute the file at `path` as a module. `source`, if given, replaces the file's content."""
    imports = LocalImports(path.parent)
    module = imports.execute_file(path, path.read_bytes() if source is None else source.encode())
    _override_declared_model(module)

    def build_error(message: str, fix: str) -> RouterViolationError:
        return RouterViolationError(ErrorReport(message=message, fix=fix, file=str(path)))

    handle = getattr(module, "handle", None)
    if not callable(handle):
        raise build_error("The file has no `handle` function.", "A router file defines `async def handle(query: str)`.")
    queries = getattr(module, "QUERIES", ())
    if not isinstance(queries, list | tuple) or not all(isinstance(query, str) for query in queries):
        raise build_error("QUERIES is not a list of strings.", 'Write it as QUERIES = ["one query", "another"].')

    def get_exported_names(export: str) -> tuple[str, ...]:
        exported = getattr(module, export, ())
        return tuple(map(str, exported)) if isinstance(exported, Iterable) else ()

    parameters = inspect.signature(handle).parameters
    strategy = typing.get_type_hints(handle).get("strategy") if "strategy" in parameters else None
    declared_model = getattr(module, "ROUTER_MODEL", None)
    metadata = RouterInfo(
        queries=tuple(queries),
        accepts_history=accepts_history(handle),
        profiles=get_exported_names("PROFILES") if "profiles" in parameters else (),
        strategies=tuple(option for option in typing.get_args(strategy) if isinstance(option, str)),
        variants=get_exported_names("VARIANTS"),
        declared_model=declared_model if isinstance(declared_model, str) else None,
    )
    return LoadedRouter(path=path, module=module, imports=imports, handle=handle, metadata=metadata)
