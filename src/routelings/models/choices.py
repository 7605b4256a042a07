"""List the models that a workspace can use, and validate a selection. Sends no request."""

from pathlib import Path
from typing import NamedTuple

from routelings.core.errors import SetupError
from routelings.core.text import format_byte_count
from routelings.models.diagnostics import check_model
from routelings.models.local.catalog import CHAT_MODELS, ENCODERS, get_default_encoder
from routelings.models.local.store import is_downloaded
from routelings.models.providers.catalog import PROVIDERS, is_self_hosted
from routelings.models.settings import MODEL_VARIABLE, SMALL_MODEL_VARIABLE, load_environment
from routelings.models.specs import BUILTIN, BUILTIN_LARGE, BUILTIN_SMALL, TRAINED_PREFIX, normalize_spec

_BUILTIN_DESCRIPTIONS = {BUILTIN_SMALL: "fastest", BUILTIN: "the default", BUILTIN_LARGE: "most accurate"}
_MODEL_NAME_PLACEHOLDER = "YOUR-"


class ModelChoice(NamedTuple):
    spec: str  # ends at the colon if the user must supply the model's name
    description: str


def _describe_builtin_model(spec: str) -> str:
    models = CHAT_MODELS[spec], ENCODERS[get_default_encoder(spec)]
    missing_bytes = sum(model.download_bytes for model in models if not is_downloaded(model))
    status = f"a {format_byte_count(missing_bytes)} download" if missing_bytes else "downloaded"
    return f"free · {_BUILTIN_DESCRIPTIONS[spec]} · {status}"


def list_model_choices(root: Path) -> list[ModelChoice]:
    """Return the built-in models, the workspace's models, and one model of each provider that has a variable set."""
    variables = load_environment(root)
    descriptions = {spec: _describe_builtin_model(spec) for spec in _BUILTIN_DESCRIPTIONS}
    for name in MODEL_VARIABLE, SMALL_MODEL_VARIABLE:
        if name in variables:
            descriptions.setdefault(variables[name], f"from {name}")
    for provider in PROVIDERS.values():
        if any(name in variables for name in (*provider.key_variables, provider.url_variable)):
            spec = provider.example_spec.partition(_MODEL_NAME_PLACEHOLDER)[0]
            cost = "your own server" if is_self_hosted(spec, variables) else "paid"
            name_hint = " · type the name" if spec.endswith(":") else ""
            descriptions.setdefault(spec, f"{cost} · {provider.title}{name_hint}")
    return [ModelChoice(*item) for item in descriptions.items()]


def validate_spec(spec: str, root: Path) -> str:
    """Return the normalized `spec`. Raise `SetupError` if its file or a well-known provider's variable is invalid."""
    spec = normalize_spec(spec, root)
    if spec.startswith(TRAINED_PREFIX):
        return spec  # `load_settings` rejects it with its own error
    result = check_model(spec, load_environment(root))
    if result.ok is False:
        raise SetupError(result.detail, result.fix)
    return spec
