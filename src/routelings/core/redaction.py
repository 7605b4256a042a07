"""Redact secrets from text before it is displayed or stored."""

import os
import re
from collections.abc import Callable, Mapping
from functools import cache, partial

from routelings.core.secret_patterns import find_secret_spans, has_long_word

REDACTION_MARKER = "[hidden]"
MIN_KEY_LENGTH = 8  # shorter values are placeholders such as "none", and redacting them would corrupt ordinary text
_PLACEHOLDERS = ("password", "postgres", "changeme", "not-needed", "not-required", "anything", "lm-studio")

_SECRET_NAME = re.compile(r"(?:^|_)(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.IGNORECASE)
_NON_SECRET_NAME = re.compile(r"_(?:FILE|PATH|DIR|URL|NAME|LIMIT|TYPE|MODE)$|^GIT_CONFIG_KEY_", re.IGNORECASE)
_PROVIDER_CREDENTIAL = re.compile(
    r"""
      (?P<before_login>://) [^\s/@:"]* (?: :[^\s/"]* )? (?=@)
    | (?P<before_query>[?&](?:api[-_]?key|key|token|access_token|sig)=) [\w%.~+/=-]{8,}
    | (?P<before_echo>(?i:key\ provided|your\ api\ key):\ ) [\w-]* (?:\*{3,}|\.{3}) [\w-]*
    | (?<![\w-]) (?: sk-[\w-]*(?:\*{3,}|\.{3})[\w-]+ | sk-[\w-]{20,} | AIza[\w-]{30,} | hf_[A-Za-z0-9]{30,} )
    """,
    re.VERBOSE | re.ASCII,
)
# A key of any format in source code: api_key="...", or a line of .env.
_KEY_IN_CODE = re.compile(
    r"""
    (?P<before> (?i:key|token|secret|password) ["'\]]{0,2} (?::\ str)? \ ?[=:,]\ ?["'] | _(?:KEY|TOKEN)= )
    (?= [\w+/-]{0,40}? (?=[A-Za-z]{0,40}\d) [A-Za-z\d]{16} )  # a random sequence, unlike a label or an identifier
    (?P<key>[\w+/-]{20,}=*) (?![\w.(/-])
    """,
    re.VERBOSE | re.ASCII,
)
_MASKED_KEY = re.compile(r"(?<![\w-])([\w-]*)(?:\*{3,}|\.{3}|…)([\w-]*)")

_registered_keys: set[str] = set()


def register_secret_variables(variables: Mapping[str, str]) -> None:
    """Register the secret values in `variables`, so that they are redacted even when not in `os.environ`."""
    _registered_keys.update(_find_keys(variables))


def register_secrets_in_source(source: str) -> None:
    """Register the key literals in `source`, so that they are redacted wherever they appear."""
    _registered_keys.update(match["key"] for match in _KEY_IN_CODE.finditer(source))


def redact(text: str) -> str:
    """Replace configured keys, keys of known formats, passwords and URL credentials with `REDACTION_MARKER`."""
    if len(text) < MIN_KEY_LENGTH and not _has_mask(text):  # most streamed tokens
        return text
    return _redact_with_keys(_get_known_keys(), text)


def create_redactor() -> Callable[[str], str]:
    """Return a `redact` function for bulk use, which reads the environment only once."""
    return partial(_redact_with_keys, _get_known_keys())


def _redact_with_keys(keys: list[str], text: str) -> str:
    for key in keys:
        text = text.replace(key, REDACTION_MARKER)
    text = _redact_detected_secrets(text)
    may_contain_key = has_long_word(text)
    has_mask = _has_mask(text)
    if may_contain_key or has_mask or "://" in text or "=" in text:
        text = _PROVIDER_CREDENTIAL.sub(lambda match: "".join(filter(None, match.groups())) + REDACTION_MARKER, text)
    if may_contain_key:
        text = _KEY_IN_CODE.sub(rf"\g<before>{REDACTION_MARKER}", text)
    if has_mask and keys:
        text = _MASKED_KEY.sub(
            lambda match: REDACTION_MARKER if _is_masked_key(match[1], match[2], keys) else match[0], text
        )
    return text


def _redact_detected_secrets(text: str) -> str:
    parts: list[str] = []
    position = 0
    for start, end in sorted(find_secret_spans(text)):
        if start >= position:
            parts += [text[position:start], REDACTION_MARKER]
        position = max(position, end)
    return "".join(parts) + text[position:]


def _has_mask(text: str) -> bool:
    return "***" in text or "..." in text or "…" in text


def _get_known_keys() -> list[str]:
    """Return the registered keys and those in `os.environ`, longest first: one key may contain another."""
    return sorted(_registered_keys | _find_keys(os.environ), key=len, reverse=True)


def _find_keys(variables: Mapping[str, str]) -> set[str]:
    values = (variables.get(name, "").strip() for name in filter(_is_secret_name, list(variables)))
    return {value for value in values if len(value) >= MIN_KEY_LENGTH and value.lower() not in _PLACEHOLDERS}


@cache
def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NON_SECRET_NAME.search(name)


def _is_masked_key(prefix: str, suffix: str, keys: list[str]) -> bool:
    return len(suffix) >= 3 and any(key.startswith(prefix) and key.endswith(suffix) for key in keys)
