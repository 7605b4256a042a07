"""Parse model specs, the values of ROUTELINGS_MODEL and --model."""

import re
from functools import cache
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.files import expand_user_path
from routelings.core.redaction import redact

BUILTIN = "builtin"
BUILTIN_SMALL = "builtin:small"
BUILTIN_LARGE = "builtin:large"
GGUF_PREFIX = "gguf:"
TRAINED_PREFIX = "trained:"
_SPEC_USAGE = (
    "Use builtin, builtin:small, builtin:large, gguf:PATH, or provider:model such as openai:gpt-6-luna or "
    "ollama:llama3.2."
)

_HUB_FILE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/((?:\w[\w.+-]*/)*\w[\w.+-]*\.gguf)", re.IGNORECASE)
_PROVIDER_BY_MODEL_FAMILY = {r"gpt-\d|o\d": "openai", "claude": "anthropic", "gemini": "google"}


def uses_matcher(spec: str) -> bool:
    return spec in (BUILTIN, BUILTIN_SMALL, BUILTIN_LARGE)


def is_local(spec: str) -> bool:
    """Whether the model runs in this process, and is therefore free."""
    return uses_matcher(spec) or spec.startswith((GGUF_PREFIX, TRAINED_PREFIX))


def get_trained_path(spec: str) -> Path | None:
    """Return the artifact's path of a normalized `trained:PATH` spec, or None for any other spec."""
    return Path(spec.removeprefix(TRAINED_PREFIX)) if spec.startswith(TRAINED_PREFIX) else None


def parse_hub_spec(spec: str) -> tuple[str, str] | None:
    """Return the repository and file of a normalized `gguf:owner/repo/file` spec, or None for a path."""
    match = _HUB_FILE.fullmatch(spec.removeprefix(GGUF_PREFIX))
    return (match[1], match[2]) if match else None


def normalize_spec(spec: str, root: Path | None = None, source: str = "") -> str:
    """Return the canonical form of `spec`, or raise `SetupError`.

    A file's path is resolved against `root`. `source` names the flag or variable in the error message.
    """
    prefix, _, name = (part.strip() for part in spec.partition(":"))
    prefix = prefix.lower()
    if prefix == BUILTIN and name.lower() in ("", "small", "large"):
        return f"{BUILTIN}:{name.lower()}" if name else BUILTIN
    if f"{prefix}:" == GGUF_PREFIX and name:
        return GGUF_PREFIX + _resolve_gguf_path(name, root or Path.cwd())
    if f"{prefix}:" == TRAINED_PREFIX and name:
        return TRAINED_PREFIX + str(((root or Path.cwd()) / expand_user_path(name)).absolute())
    if name and not name.startswith("//") and re.fullmatch(r"[a-z][a-z0-9/_-]+", prefix) and not _suggest_spec(spec):
        return f"{prefix}:{name}"
    raise build_invalid_spec_error(spec, _suggest_spec(spec), source)


def build_invalid_spec_error(spec: str, suggestion: str | None, source: str = "") -> SetupError:
    source_note = f" ({source})" if source else ""
    return SetupError(
        redact(f"'{spec}'{source_note} is not a model spec."),
        f"Did you mean {suggestion}?" if suggestion else _SPEC_USAGE,
    )


def _resolve_gguf_path(name: str, root: Path) -> str:
    # Absolute, because checks and evals run in another working directory.
    path = expand_user_path(name)
    for candidate in (root / path, path):
        if candidate.exists():
            return str(candidate.absolute())
    return name if parse_hub_spec(name) else str((root / path).absolute())


@cache
def _suggest_spec(spec: str) -> str | None:
    from difflib import get_close_matches

    spec = spec.strip()
    prefix, colon, name = spec.partition(":")
    if get_close_matches(re.sub(r"\W?(small|large)$", "", prefix.lower()), [BUILTIN], cutoff=0.75):
        if prefix.endswith("large") or get_close_matches(name.lower(), ["large", "big"]):
            return BUILTIN_LARGE
        return BUILTIN_SMALL if name or prefix.endswith("small") else BUILTIN
    if spec.lower().endswith(".gguf") and (not colon or len(prefix) == 1):  # one letter is a Windows drive
        return GGUF_PREFIX + spec
    if re.fullmatch(r"(llama|qwen|gemma|phi|smollm)\d[\w.-]*", prefix):
        return f"ollama:{spec}"
    if colon:
        return None
    if match := re.fullmatch(r"(openai|azure|anthropic|google|ollama|vllm)[/ =](.+)", spec):
        return f"{match[1]}:{match[2]}"
    return next(
        (f"{provider}:{spec}" for family, provider in _PROVIDER_BY_MODEL_FAMILY.items() if re.match(family, spec)), None
    )
