"""Model diagnostics for `routelings doctor`. They read files and variables, and send no request."""

import shutil
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from routelings.core.errors import SetupError
from routelings.core.files import QUARANTINE_PATTERN
from routelings.core.redaction import redact
from routelings.core.text import format_byte_count
from routelings.models.local import store
from routelings.models.local.catalog import (
    ENCODERS,
    ENGLISH_ENCODER,
    MULTILINGUAL_ENCODER,
    HubModel,
    get_default_encoder,
)
from routelings.models.providers.catalog import (
    PROVIDERS,
    check_provider_variables,
    get_provider_info,
    is_ollama_cloud,
    suggest_provider_spec,
)
from routelings.models.settings import (
    CACHE_DIR_VARIABLE,
    MODEL_VARIABLE,
    SMALL_MODEL_VARIABLE,
    TIMEOUT_VARIABLE,
    Settings,
    apply_env,
    get_shell_variables,
    load_environment,
    parse_model_timeout,
    read_env_file,
)
from routelings.models.specs import is_local, uses_matcher

_ROUTELINGS_VARIABLES = (MODEL_VARIABLE, SMALL_MODEL_VARIABLE, CACHE_DIR_VARIABLE, TIMEOUT_VARIABLE)
_PROVIDER_VARIABLES = tuple(
    dict.fromkeys(name for provider in PROVIDERS.values() for name in (*provider.key_variables, provider.url_variable))
)


class DiagnosticResult(NamedTuple):
    subject: str
    ok: bool | None  # None marks an informational result
    detail: str
    fix: str = ""


def run_diagnostics(root: Path, settings: Settings) -> list[DiagnosticResult]:
    apply_env(root)  # .env may set the cache directory
    variables = load_environment(root)
    specs = list(dict.fromkeys((settings.model, settings.small_model)))
    # Challenge checks use the English encoder with every spec.
    encoders = [ENCODERS[name] for name in dict.fromkeys([ENGLISH_ENCODER, *map(get_default_encoder, specs)])]
    results = [
        *(_check_download("matcher", encoder) for encoder in encoders),
        _check_download("other languages", ENCODERS[MULTILINGUAL_ENCODER]),
        *(check_model(spec, variables) for spec in specs),
        _check_disk_space([*encoders, *filter(None, map(store.get_hub_model, specs))]),
        *_find_quarantined_files(),
        *_find_unused_keys(specs, variables),
        *_check_env_file(root),
        *_find_misspelled_variables(root, variables),
    ]
    return [DiagnosticResult(redact(subject), ok, redact(detail), redact(fix)) for subject, ok, detail, fix in results]


def check_model(spec: str, variables: Mapping[str, str]) -> DiagnosticResult:
    if model := store.get_hub_model(spec):
        return _check_download(spec, model)
    try:
        if is_local(spec):
            return _check_gguf_file(spec, store.ensure_chat_model_file(spec))
        check_provider_variables(spec, variables)
        parse_model_timeout(variables)
    except SetupError as error:
        return DiagnosticResult(spec, False, error.cause, error.fix)
    if is_ollama_cloud(spec, variables):
        return DiagnosticResult(
            spec, None, "This model runs in Ollama's cloud: queries leave this machine, and may be billed."
        )
    if spec.startswith("azure:"):
        detail = "This spec uses Chat Completions, on which current OpenAI models reject tools."
        return DiagnosticResult(spec, None, detail, f"For those, use {spec.replace('azure:', 'azure-responses:', 1)}.")
    if provider := get_provider_info(spec):
        return DiagnosticResult(spec, True, f"{provider.title} has its required variables; no request was sent.")
    fix = f"Did you mean {suggestion}?" if (suggestion := suggest_provider_spec(spec)) else ""
    return DiagnosticResult(spec, None, "This provider is validated only by its first request.", fix)


def _check_gguf_file(spec: str, path: Path) -> DiagnosticResult:
    try:
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return DiagnosticResult(spec, True, f"The file exists ({format_byte_count(path.stat().st_size)}).")
    except OSError as error:
        return DiagnosticResult(spec, False, f"Can't read the file: {error.strerror}.", "Check its permissions.")
    return DiagnosticResult(spec, False, "This is not a GGUF file.", "Download the model's .gguf file again.")


def _check_download(subject: str, model: HubModel) -> DiagnosticResult:
    paths = store.get_model_paths(model)
    if store.is_downloaded(model):
        stored_bytes = sum(path.stat().st_size for path in paths)
        return DiagnosticResult(subject, True, f"{model.name} is downloaded ({format_byte_count(stored_bytes)}).")
    size = f" ({format_byte_count(model.download_bytes)})" if model.download_bytes else ""
    if all(path.exists() for path in paths):
        return DiagnosticResult(
            subject, None, f"{model.name} is damaged; it will be quarantined and downloaded again{size}."
        )
    return DiagnosticResult(subject, None, f"{model.name} will be downloaded when it is first needed{size}.")


def _check_disk_space(models: list[HubModel]) -> DiagnosticResult:
    directory = store.get_cache_directory().absolute()
    existing = next(path for path in (directory, *directory.parents) if path.exists())
    if not existing.is_dir():
        return DiagnosticResult(
            "disk", False, f"{existing} is a file, not a directory.", f"Set {CACHE_DIR_VARIABLE} to a directory."
        )
    free_bytes = shutil.disk_usage(existing).free
    required_bytes = sum(
        model.download_bytes + model.converted_bytes for model in models if not store.is_downloaded(model)
    )
    if free_bytes < required_bytes:
        detail = (
            f"{format_byte_count(free_bytes)} free in {directory}; the models need {format_byte_count(required_bytes)}."
        )
        return DiagnosticResult(
            "disk", False, detail, f"Free disk space, or set {CACHE_DIR_VARIABLE} to another directory."
        )
    return DiagnosticResult("disk", True, f"{format_byte_count(free_bytes)} free in {directory}.")


def _find_quarantined_files() -> Iterator[DiagnosticResult]:
    for path in store.get_cache_directory().rglob(QUARANTINE_PATTERN):
        detail = f"{path} ({format_byte_count(path.stat().st_size)}) is a quarantined damaged file."
        yield DiagnosticResult("cache", None, detail, "It is safe to delete.")


def _find_unused_keys(specs: list[str], variables: Mapping[str, str]) -> Iterator[DiagnosticResult]:
    if not all(map(uses_matcher, specs)):
        return
    for provider in dict.fromkeys(PROVIDERS.values()):
        if key := next((key for key in provider.key_variables if provider.requires_key and variables.get(key)), None):
            fix = f"To use {provider.title} (paid), set {MODEL_VARIABLE}={provider.example_spec} in .env."
            yield DiagnosticResult(key, None, "This key is set, but no model spec uses it.", fix)


def _check_env_file(root: Path) -> Iterator[DiagnosticResult]:
    shell = get_shell_variables()
    for name, value in read_env_file(root).items():
        if shell.get(name, value) != value:
            yield DiagnosticResult(
                name, None, "Your shell's value is used, not the one in .env.", "Unset it to use .env's."
            )
    if (root / ".env.txt").is_file() and not (root / ".env").exists():
        yield DiagnosticResult(".env.txt", False, "This file is not read.", "Rename it to .env.")


def _find_misspelled_variables(root: Path, variables: Mapping[str, str]) -> Iterator[DiagnosticResult]:
    file_variables = read_env_file(root)
    known_names = _ROUTELINGS_VARIABLES + _PROVIDER_VARIABLES
    for name in variables:
        has_routelings_prefix = name.upper().startswith("ROUTELING")
        if name in known_names or not (name in file_variables or has_routelings_prefix):
            continue
        close_matches = get_close_matches(name.upper(), known_names, cutoff=0.9)
        if close_matches and close_matches[0] not in variables:
            yield DiagnosticResult(name, False, "Unknown variable.", f"Did you mean {close_matches[0]}?")
        elif name in file_variables and has_routelings_prefix:
            fix = f"Model settings are {', '.join(_ROUTELINGS_VARIABLES)}."
            yield DiagnosticResult(name, None, "This is not a model setting.", fix)
