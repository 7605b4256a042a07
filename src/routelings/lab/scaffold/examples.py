"""Format a case as a prompt example, and recognize a router's examples among cases."""

from collections.abc import Iterable, Mapping
from types import ModuleType

from routelings.datasets.cases import Case
from routelings.datasets.masking import fingerprint, mask_personal_data

MAX_EXAMPLE_LENGTH = 600  # characters; every example adds to the cost of every request to a provider


def format_example(text: str) -> str:
    masked_text = mask_personal_data(text)
    if len(masked_text) <= MAX_EXAMPLE_LENGTH:
        return masked_text
    prefix = masked_text[: MAX_EXAMPLE_LENGTH - 1]
    return (prefix.rpartition(" ")[0] if " " in prefix[-40:] else prefix) + "…"


def exclude_router_examples(cases: Iterable[Case], router: ModuleType) -> list[Case]:
    """Return the cases that are not examples in the router's ROUTES, which would inflate its score."""
    routes = getattr(router, "ROUTES", None)
    values = routes.values() if isinstance(routes, Mapping) else ()
    fingerprints = {fingerprint(str(text)) for route in values for text in getattr(route, "examples", None) or ()}
    if not fingerprints:
        return list(cases)
    return [case for case in cases if not _is_example(case.text, fingerprints)]


def _is_example(text: str, fingerprints: set[str]) -> bool:
    example = format_example(text)
    return fingerprint(example) in fingerprints or (example.endswith("…") and fingerprint(text) in fingerprints)
