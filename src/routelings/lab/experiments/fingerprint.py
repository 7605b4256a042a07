"""Fingerprint a router's code, prompts and models. Journalled results are valid only for the same fingerprint."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from routelings.lab.experiments.task import compute_digest
from routelings.models.local import store
from routelings.models.providers.catalog import get_provider_info
from routelings.models.specs import get_trained_path, is_local
from routelings.runner.source_location import is_user_file

_CONFIGURATION_SUFFIXES = (".json", ".toml", ".yaml", ".yml", ".ini")


def compute_model_fingerprint(spec: str) -> str:
    """A provider's fingerprint includes its address, because two servers may use the same model name."""
    if path := get_trained_path(spec):
        checksum = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
        return compute_digest(spec, checksum, version("routelings"))
    if is_local(spec):
        return compute_digest(spec, store.get_model_identity(spec), version("routelings"))
    provider = get_provider_info(spec)
    return compute_digest(spec, provider and os.environ.get(provider.url_variable))


def compute_router_fingerprint(path: Path, specs: Iterable[str], prompts: Iterable[str]) -> str:
    files = {str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(_find_local_files(path))}
    return compute_digest(files, [compute_model_fingerprint(spec) for spec in specs], list(prompts))


def _find_local_files(router: Path) -> set[Path]:
    loaded = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    pending = [router, *(Path(file) for file in loaded if isinstance(file, str) and is_user_file(file, router.parent))]
    visited: set[Path] = set()
    while pending:
        file = pending.pop()
        with suppress(OSError, SyntaxError, ValueError):
            if file not in visited and file.is_file():
                visited.add(file)
                if file.suffix == ".py":
                    pending += _find_referenced_files(file, router.parent)
    return visited


def _find_referenced_files(file: Path, directory: Path) -> Iterator[Path]:
    """Yield the configuration files that `file` names and the modules that it imports, including lazy imports."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        match node:
            case ast.Constant(value=str(name)) if name.endswith(_CONFIGURATION_SUFFIXES):
                yield file.parent / name
            case ast.Import():
                for alias in node.names:
                    yield from _find_module_files(directory, alias.name)
            case ast.ImportFrom():
                for alias in node.names:
                    yield from _find_module_files(file.parent if node.level else directory, node.module or alias.name)


def _find_module_files(directory: Path, module: str) -> Iterator[Path]:
    for part in module.split("."):
        directory /= part
        yield directory.with_suffix(".py")
        yield from directory.glob("*.py")
