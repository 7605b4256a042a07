"""Decide whether a separator in a label cell delimits several labels or is part of one."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from routelings.datasets.cells import normalize_line, quote_cell
from routelings.datasets.notes import format_items

_AMBIGUOUS_SEPARATOR = re.compile(r"[,;\r\n]")

type KeyFunction = Callable[[str], str]


def split_label_cells(
    cells: Collection[str], routes: Sequence[str], get_key: KeyFunction
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the labels of each cell, and notes on the ambiguous cells. `get_key` defines label equality."""
    route_keys = set(map(get_key, routes))
    labels_by_cell: dict[str, list[str]] = {}
    pipe_parts: dict[str, list[str]] = {}
    comma_parts: dict[str, list[str]] = {}
    for cell in cells:
        if get_key(cell) in route_keys:
            labels_by_cell[cell] = [normalize_line(cell)]
        elif (items := _parse_list(cell.strip())) is not None:
            labels_by_cell[cell] = _normalize_labels(items)
        elif "|" in cell:
            labels_by_cell[cell] = pipe_parts[cell] = _normalize_labels(cell.split("|"))
        elif _AMBIGUOUS_SEPARATOR.search(cell.strip()):
            comma_parts[cell] = _normalize_labels(_AMBIGUOUS_SEPARATOR.split(cell))
        else:
            labels_by_cell[cell] = _normalize_labels([cell])
    standalone_keys = route_keys | {get_key(labels[0]) for labels in labels_by_cell.values() if len(labels) == 1}

    pipe_keys = {cell: list(map(get_key, parts)) for cell, parts in pipe_parts.items() if len(parts) > 1}
    hierarchical_cells = _find_hierarchical_cells(pipe_keys, standalone_keys)
    labels_by_cell |= {cell: [normalize_line(cell)] for cell in hierarchical_cells}
    split_cells = [
        cell
        for cell, keys in pipe_keys.items()
        if len(labels_by_cell[cell]) > 1 and not standalone_keys.issuperset(keys)
    ]

    unsplit_cells = []
    part_counts = Counter(get_key(part) for parts in comma_parts.values() for part in parts)
    for cell, parts in comma_parts.items():
        keys = list(map(get_key, parts))
        is_split = standalone_keys.issuperset(keys)
        labels_by_cell[cell] = parts if is_split else [normalize_line(cell)]
        if len(parts) > 1 and is_split:
            split_cells.append(cell)
        elif len(parts) > 1 and (standalone_keys.intersection(keys) or all(part_counts[key] > 1 for key in keys)):
            unsplit_cells.append(cell)

    templates = (
        (hierarchical_cells, 'Read as one hierarchical label each: {}. Write several labels as ["a", "b"].'),
        (split_cells, 'Read as several labels: {}. Write one label that contains a separator as ["a, b"].'),
        (unsplit_cells, "Read as one label, though it may be several: {}. Write several as a|b."),
    )
    notes = [
        template.format(format_items(list(map(quote_cell, examples)))) for examples, template in templates if examples
    ]
    return {cell: labels_by_cell[cell] for cell in cells}, notes


def _find_hierarchical_cells(keys_by_cell: Mapping[str, list[str]], standalone_keys: set[str]) -> list[str]:
    """Return the cells that are a path in a category tree, such as "Billing | Refunds".

    `a|b` without spaces is the syntax for several labels, so it is a path only if all such cells form a tree.
    """
    paths = {tuple(keys) for keys in keys_by_cell.values()}
    ancestors_by_key = defaultdict(set)
    for path in paths:
        for depth, key in enumerate(path):
            ancestors_by_key[key].add(path[:depth])
    is_tree = len(paths) > 1 and all(len(ancestors) == 1 for ancestors in ancestors_by_key.values())
    if is_tree and standalone_keys.isdisjoint(ancestors_by_key):
        return list(keys_by_cell)
    # A parent category may also be used alone.
    return [cell for cell, keys in keys_by_cell.items() if " | " in cell and standalone_keys.isdisjoint(keys[1:])]


def _parse_list(cell: str) -> list[str] | None:
    """Parse a JSON list of labels, or of objects with a "name", as issue trackers write. Else return None."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    for text in (cell, cell.replace("'", '"')):  # pandas writes a list as ['a', 'b']
        try:
            items = json.loads(text, parse_int=str, parse_float=str)
        except ValueError, RecursionError:
            continue
        names = [item.get("name") if isinstance(item, dict) else item for item in items]
        if all(isinstance(name, str) for name in names):
            return [str(name) for name in names]
    return None


def _normalize_labels(labels: Iterable[str]) -> list[str]:
    return [label for label in map(normalize_line, labels) if label]
