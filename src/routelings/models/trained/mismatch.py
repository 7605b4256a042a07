"""Describe the difference between a router's routes and its classifier's labels."""

from collections.abc import Sequence
from pathlib import Path

from routelings.datasets.cells import quote_cell
from routelings.datasets.notes import format_items


def describe_route_mismatch(classifier_path: Path, labels: Sequence[str], routes: Sequence[str]) -> str:
    """Return an empty string if `labels` and `routes` have the same members."""
    common = set(labels) & set(routes)
    differences = []
    if missing_routes := [quote_cell(label) for label in labels if label not in common]:
        differences.append(f"the router has no route {format_items(missing_routes)}")
    if untrained_routes := [quote_cell(route) for route in routes if route not in common]:
        differences.append(f"the classifier was not trained on {format_items(untrained_routes)}")
    if not differences:
        return ""
    return f"The routes and {classifier_path.name} disagree: {', and '.join(differences)}. Run `routelings train`."
