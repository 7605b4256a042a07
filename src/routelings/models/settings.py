"""Load model settings. Flags override shell variables, which override the workspace's .env."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from routelings.core.errors import SetupError
from routelings.core.files import decode_text, expand_user_path
from routelings.core.redaction import register_secret_variables
from routelings.models.specs import BUILTIN, BUILTIN_SMALL, get_trained_path, is_local, normalize_spec, uses_matcher

MODEL_VARIABLE = "ROUTELINGS_MODEL"
SMALL_MODEL_VARIABLE = "ROUTELINGS_SMALL_MODEL"
ROUTER_MODEL_VARIABLE = "ROUTER_MODEL"  # read by a standalone router file
CACHE_DIR_VARIABLE = "ROUTELINGS_CACHE_DIR"
TIMEOUT_VARIABLE = "ROUTELINGS_MODEL_TIMEOUT"
MAX_TIMEOUT_SECONDS = 86_400  # a socket selector raises OverflowError above 2**31 milliseconds
# Names the variables that this module set, so that this process and its children can distinguish shell variables.
_APPLIED_NAMES_VARIABLE = "_ROUTELINGS_FROM_DOTENV"
# requests and httpx2 match 127.0.0.0/8 as a network; urllib needs the literal address.
_LOOPBACK_HOSTS = "localhost,.localhost,127.0.0.1,127.0.0.0/8,::1,0.0.0.0"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_QUOTED_ASSIGNMENT = re.compile(
    r"""^(?P<prefix>[ \t]*(?:export[ \t]+)?(?P<name>\w+)[ \t]*=[ \t]*(?P<quote>["']))"""
    r"""(?P<value>[^\r\n]*?)(?=(?P=quote))""",
    re.MULTILINE,
)
_ABSOLUTE_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|\\\\\w")
_PATH_VARIABLE = re.compile(r"ROUTELINGS_\w+|\w+_(?:DIR|FILE|HOME|PATH|BUNDLE)")


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str = BUILTIN
    small_model: str = BUILTIN_SMALL

    @property
    def is_paid(self) -> bool:
        """Whether a run may cost money. Any server may charge, including Ollama and vLLM."""
        return not (is_local(self.model) and is_local(self.small_model))

    @property
    def has_free_routing(self) -> bool:
        """Whether routing needs neither a chat model download nor a provider."""
        return uses_matcher(self.model) and not self.is_paid


def load_settings(root: Path, *, model: str | None = None, small_model: str | None = None) -> Settings:
    variables = load_environment(root)

    def resolve_spec(flag_value: str | None, flag: str, variable: str) -> str | None:
        if flag_value:
            return normalize_spec(flag_value, root, flag)
        spec = variables.get(variable, "").strip()
        return normalize_spec(spec, root, variable) if spec else None

    main_spec = resolve_spec(model, "--model", MODEL_VARIABLE) or BUILTIN
    default_small_spec = BUILTIN_SMALL if uses_matcher(main_spec) else main_spec
    small_spec = resolve_spec(small_model, "--small-model", SMALL_MODEL_VARIABLE) or default_small_spec
    if path := get_trained_path(main_spec) or get_trained_path(small_spec):
        raise SetupError(
            f"{path.name} only classifies, so it cannot be the model that writes answers.",
            'Name it in the router file instead: `get_model("trained:PATH")`.',
        )
    return Settings(model=main_spec, small_model=small_spec)


def is_router_model_set(root: Path) -> bool:
    return ROUTER_MODEL_VARIABLE in load_environment(root)


def parse_model_timeout(variables: Mapping[str, str]) -> float:
    """Return the timeout in seconds for each network operation of a provider request."""
    text = variables.get(TIMEOUT_VARIABLE) or "90"
    if not re.fullmatch(r"\d*\.?\d+", text) or not float(text):
        raise SetupError(
            f"{TIMEOUT_VARIABLE} is '{text}', which is not a number of seconds.", f"Write it as {TIMEOUT_VARIABLE}=90."
        )
    return min(float(text), MAX_TIMEOUT_SECONDS)


def load_environment(root: Path) -> dict[str, str]:
    """Return the variables of `root`/.env, overridden by the shell's."""
    return read_env_file(root) | get_shell_variables()


def get_shell_variables() -> dict[str, str]:
    applied_names = os.environ.get(_APPLIED_NAMES_VARIABLE, "").split()
    return {name: value for name, value in os.environ.items() if value and name not in applied_names}


def apply_env(root: Path, *, only: str | None = None) -> None:
    """Synchronize `os.environ` with `root`/.env, including removals. `only` restricts this to one variable."""
    shell = get_shell_variables()
    updates = {name: value for name, value in read_env_file(root).items() if name not in shell and only in (None, name)}
    for name in set(os.environ.get(_APPLIED_NAMES_VARIABLE, "").split()) - set(updates):
        os.environ.pop(name, None)
    os.environ.update(updates)
    os.environ[_APPLIED_NAMES_VARIABLE] = " ".join(updates)
    if CACHE_DIR_VARIABLE in shell:
        os.environ[CACHE_DIR_VARIABLE] = _resolve_directory(shell[CACHE_DIR_VARIABLE], root)
    if only is None:
        apply_loopback_proxy_bypass()


def apply_loopback_proxy_bypass() -> None:
    """Add the loopback hosts to NO_PROXY, for every HTTP client that this process or its children create later."""
    # Without a proxy variable, setting NO_PROXY would disable the system proxy settings on macOS and Windows.
    has_proxy = any(value for name, value in os.environ.items() if name.lower() in _PROXY_VARIABLES)
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if not has_proxy or hosts == "*":
        return
    if _LOOPBACK_HOSTS not in hosts:
        hosts = f"{hosts},{_LOOPBACK_HOSTS}".lstrip(",")
    unset_names = [name for name in ("no_proxy", "NO_PROXY") if not os.environ.get(name)]
    applied_names = os.environ.get(_APPLIED_NAMES_VARIABLE, "").split()
    os.environ[_APPLIED_NAMES_VARIABLE] = " ".join([*applied_names, *unset_names])
    os.environ.update(no_proxy=hosts, NO_PROXY=hosts)


def apply_cache_dir(root: Path) -> None:
    """Apply only the cache directory, so that editors started by a front end inherit no key from .env."""
    with suppress(SetupError):  # the next job reports an invalid .env
        apply_env(root, only=CACHE_DIR_VARIABLE)


def _resolve_directory(directory: str, root: Path) -> str:
    """Resolve `directory` against the workspace `root`, since jobs run in other working directories."""
    return str((root / expand_user_path(directory)).absolute())


def _escape_windows_path(assignment: re.Match[str]) -> str:
    r"""Double the backslashes of a quoted path, in which python-dotenv would read `\n` or `\t` as an escape."""
    value = assignment["value"]
    is_path = _PATH_VARIABLE.fullmatch(assignment["name"]) or _ABSOLUTE_WINDOWS_PATH.match(value)
    is_escaped = "\\" not in value.replace("\\\\", "")
    if not is_path or is_escaped:
        return assignment[0]
    return assignment["prefix"] + value.replace("\\", "\\\\")


def read_env_file(root: Path) -> dict[str, str]:
    """Return the non-empty variables of `root`/.env."""
    path = root / ".env"
    if not path.is_file():  # .env may be a virtual environment directory
        return {}
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    try:
        data = path.read_bytes()
    except OSError as error:
        raise SetupError(f"Can't read {path}: {error.strerror}.", "Check the file's permissions.") from error
    text = _QUOTED_ASSIGNMENT.sub(_escape_windows_path, decode_text(data))
    for line in parse_stream(io.StringIO(text)):
        source = line.original.string
        if line.error or "\0" in source or (line.key and line.value is None):
            line_number = line.original.line + source[: -len(source.lstrip())].count("\n")
            # The line may contain a key, so the message does not quote it.
            raise SetupError(
                f"Line {line_number} of {path} is not NAME=value.",
                "Check it for an unclosed quote, or comment it out with #.",
            )
    raw_values = dotenv_values(stream=io.StringIO(text))
    variables = {name: value.strip() for name, value in raw_values.items() if value and value.strip()}
    if CACHE_DIR_VARIABLE in variables:
        variables[CACHE_DIR_VARIABLE] = _resolve_directory(variables[CACHE_DIR_VARIABLE], root)
    register_secret_variables(variables)
    return variables
