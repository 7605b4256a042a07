"""Consent to spend money."""

from collections.abc import Sequence

from routelings.core.errors import SetupError
from routelings.core.suggestions import Suggestion
from routelings.lab.experiments.context import ConsentRequest, ExperimentContext
from routelings.lab.experiments.estimate import CostEstimate
from routelings.runner.jobs import NetworkPolicy


class SpendingDeclinedError(SetupError):
    """`request_consent` returned False for a run with an estimate."""


def obtain_consent(context: ExperimentContext, description: str, estimates: Sequence[CostEstimate]) -> bool:
    """Return whether paid requests are allowed. Raise if `estimates` is not empty and they are not."""
    may_pay = context.request_consent(ConsentRequest(description=description, estimates=estimates))
    if estimates and not may_pay:
        raise SpendingDeclinedError("Nothing was run.", Suggestion.REDUCE_SAMPLE)
    return may_pay


def select_network_policy(may_pay: bool) -> NetworkPolicy:
    return NetworkPolicy.ALLOW if may_pay else NetworkPolicy.DENY
