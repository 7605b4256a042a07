"""The key structure of a document: the JSON types found at each path, such as `cases[].query`."""

import csv
import json
import re

_DIGEST = re.compile("[0-9a-f]{20}")  # a key that identifies a case: data, not structure
_JSON_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    type(None): "null",
}


def _walk_document(value, path):
    yield path, _JSON_TYPES[type(value)]
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _walk_document(child, f"{path}.{'*' if _DIGEST.fullmatch(key) else key}")
    elif isinstance(value, list):
        for child in value:
            yield from _walk_document(child, f"{path}[]")


def get_structure(document):
    """Map each path to its types, joined by `|`."""
    types_by_path = {}
    for path, json_type in _walk_document(document, "$"):
        types_by_path.setdefault(path, set()).add(json_type)
    return {path: "|".join(sorted(types)) for path, types in types_by_path.items()}


def read_structure(paths):
    """The merged structure of .json, .jsonl and .csv files. A CSV row counts as an object."""
    documents = []
    for path in paths:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".csv":
            documents += csv.DictReader(text.splitlines(keepends=True))
        elif path.suffix == ".jsonl":
            documents += map(json.loads, text.splitlines())
        else:
            documents.append(json.loads(text))
    return get_structure(documents)


def find_incompatibilities(released, current):
    """List the released paths that are missing from `current` or have another type. New keys are compatible."""
    incompatibilities = []
    for path, released_types in released.items():
        if path not in current:
            is_list_of_messages = path.endswith("[]") and released_types == "string"  # may be empty
            if not is_list_of_messages:
                incompatibilities.append(f"{path} is missing")
        elif released_types != "null" and not set(current[path].split("|")) <= set(released_types.split("|")):
            incompatibilities.append(f"{path} is {current[path]}, expected {released_types}")
    return incompatibilities
