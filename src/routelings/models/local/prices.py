"""Stand-in prices for the built-in models, which are free, so that `bench` can compare costs without a provider."""

from routelings.models.specs import BUILTIN, BUILTIN_SMALL

STAND_IN_PRICES = {BUILTIN: 5.00, BUILTIN_SMALL: 0.25}  # US dollars per million tokens, input or output


def compute_stand_in_cost(spec: str | None, token_count: int) -> float | None:
    """Return the cost in US dollars, or None if `spec` has no stand-in price."""
    return token_count * STAND_IN_PRICES[spec] / 1e6 if spec in STAND_IN_PRICES else None
