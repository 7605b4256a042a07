"""Find the member names of an output's enum. A JSON schema has only the values, which for an `IntEnum` are numbers."""

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from routelings.models.matcher.masking import normalize_label


def find_member_names(title: str, values: Mapping[str, Any], prompt: str) -> dict[str, str]:
    """Map each label of `values` to its member name in the enum `title`, or return {} if `prompt` uses the values."""
    normalized_prompt = normalize_label(prompt)

    def count_mentions(names: Mapping[str, str]) -> int:
        patterns = (rf"\b{re.escape(normalize_label(name))}\b" for name in names.values())
        return sum(bool(re.search(pattern, normalized_prompt)) for pattern in patterns)

    candidates = [
        {str(member.value): member.name for member in enum_class}
        for enum_class in _iterate_subclasses(Enum)
        if enum_class.__name__ == title and [member.value for member in enum_class] == list(values.values())
    ]
    # A reloaded file, or a second router, defines another class with the same name.
    names = max(reversed(candidates), key=count_mentions, default={})
    text_values = {label: label for label, value in values.items() if isinstance(value, str)}
    return names if names and count_mentions(names) > count_mentions(text_values) else {}


def _iterate_subclasses(base: type[Enum]) -> Iterator[type[Enum]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _iterate_subclasses(subclass)
