"""Parse and format the `[route]` line."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum

from routelings.runner.events import ClassificationDetails, Route

_UNQUOTED_LABEL = r"[\w-]+"
_LABEL = rf'{_UNQUOTED_LABEL}|"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}})*"'
_LOG_PREFIX = r"\[?\d\d[-:\d][-\d:.,+/ TZ]{5,30}\]?|.{0,60}\b(?:DEBUG|INFO|WARNING)\b.{0,60}?"  # timestamp or level
_MARKER = re.compile(rf"(?:{_LOG_PREFIX})??[^\w\[]{{0,12}}(?i:\[route\]):?\s*")
_LABELS = re.compile(rf"\?|(?:{_LABEL})(?:,(?:{_LABEL}))*")
_FALLBACK = re.compile(r"\s*\(fallback\)")
_END_OF_LABELS = re.compile(r"$|\s\s|\t|\s*\(fallback\)")
_ENUM_MEMBERS = re.compile(r"\w+\.\w+(?:,\w+\.\w+)*")
_ANSI_STYLE = re.compile(r"\x1b\[[\d;]*m")
_PYTHON_LIST = re.compile(r"[\[({]'[^'\\]+'(?:, '[^'\\]+')*,?[\])}]")
_ARROW = re.compile(r"->|=>|→")
_SEPARATORS = " \t:|–—"


def format_labels(labels: Sequence[str]) -> str:
    quoted = (
        label if re.fullmatch(_UNQUOTED_LABEL, label) else json.dumps(label, ensure_ascii=False) for label in labels
    )
    return ",".join(quoted) or "?"


def find_mentioned_labels(text: str, labels: Sequence[str]) -> list[str]:
    """Return the `labels` that occur in `text` as whole words, ordered by first occurrence."""
    offsets = {
        label: match.start()
        for label in labels
        if label and (match := re.search(rf"(?<![^\W_]){re.escape(label)}(?![^\W_])", text, re.IGNORECASE))
    }
    return sorted(offsets, key=lambda label: (offsets[label], -len(label)))


def _iterate_enum_classes(base: type[Enum] = Enum) -> Iterator[type[Enum]]:
    for enum_class in base.__subclasses__():
        yield enum_class
        yield from _iterate_enum_classes(enum_class)


def _substitute_enum_values(text: str) -> str:
    """Replace leading Enum member names, such as `Team.BILLING`, with their values."""
    if not (match := _ENUM_MEMBERS.match(text)):
        return text
    values = {
        f"{enum_class.__name__}.{member.name}": str(member.value)
        for enum_class in _iterate_enum_classes()
        for member in enum_class
    }
    members = match[0].split(",")
    if not values.keys() >= set(members):
        return text
    return format_labels([values[member] for member in members]) + text[match.end() :]


def _find_leading_label(text: str, labels: Sequence[str]) -> str | None:
    """Return the longest of `labels` that is a prefix of `text`, ignoring case and `_` versus space."""
    normalized_text = text.lower().replace("_", " ")
    prefix_labels = (label for label in labels if label and normalized_text.startswith(label.lower().replace("_", " ")))
    return max(
        (label for label in prefix_labels if not re.match(r"[\w-]|,\S", text[len(label) :])), key=len, default=None
    )


def _normalize_route_text(text: str, labels: Sequence[str]) -> str:
    """Convert a Python list, `a, b`, `query -> a` or an unquoted multi-word label to the standard syntax."""
    text = _substitute_enum_values(text)
    labels_match = _LABELS.match(text)
    if labels_match and _END_OF_LABELS.match(text, labels_match.end()):
        return text
    if list_match := _PYTHON_LIST.match(text):
        return format_labels(re.findall(r"'([^']+)'", list_match[0])) + text[list_match.end() :]
    if (arrow_target := _ARROW.split(text)[-1].strip()) != text and arrow_target in labels:
        return f"{format_labels([arrow_target])}  {text}"
    if not (label := _find_leading_label(text, labels)):
        return text
    remainder = text[len(label) :]
    end = next(_END_OF_LABELS.finditer(remainder)).start()
    label_suffix, *other_labels = remainder[:end].split(", ")
    if not label_suffix and set(other_labels) <= set(labels):
        return format_labels([label, *other_labels]) + remainder[end:]
    return format_labels([label]) + remainder


def parse_route(
    line: str, classification: ClassificationDetails | None = None, known_labels: Sequence[str] = ()
) -> Route | None:
    """Parse a printed `line`, or return None if it is not a `[route]` line.

    `known_labels` are recognized in addition to `classification.options`.
    """
    line = _ANSI_STYLE.sub("", line)
    marker = _MARKER.match(line)
    if not marker:
        return None
    classification = classification or ClassificationDetails()
    route_text = _normalize_route_text(line[marker.end() :].rstrip(), (*classification.options, *known_labels))
    route = Route(labels=(), reasoning=route_text, line=line, classification=classification)
    if match := _LABELS.match(route_text):
        labels = tuple(json.loads(label) if label[0] == '"' else label for label in re.findall(_LABEL, match[0]))
        remainder = route_text[match.end() :]
        fallback = _FALLBACK.match(remainder)
        reasoning = remainder[fallback.end() if fallback else 0 :].lstrip(_SEPARATORS).removeprefix("- ")
        route = replace(route, labels=labels, reasoning=reasoning, fallback=bool(fallback))
        if all(label in classification.options for label in labels):
            return route
        if _END_OF_LABELS.match(remainder):
            spellings = {option.casefold(): option for option in classification.options}
            canonical_labels = (
                label if label in classification.options else spellings.get(label.casefold(), label) for label in labels
            )
            return replace(route, labels=tuple(canonical_labels))
    # In free-form text, such as "[route] category=weather", the label is the first option that is mentioned.
    if mentioned_labels := find_mentioned_labels(route_text, classification.options):
        return replace(route, labels=(mentioned_labels[0],), reasoning=route_text)
    return route
