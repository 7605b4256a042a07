"""Measure a reference's `VARIANTS` on the built-in models as `bench` does, but with cached answers."""

from dataclasses import dataclass
from statistics import fmean

from pydantic_ai.models.wrapper import WrapperModel
from routelings.lab.experiments.bench.results import compute_fact_recall
from routelings.models.current import override_models
from routelings.models.local.prices import compute_stand_in_cost
from routelings.models.registry import build_model
from routelings.models.settings import Settings


@dataclass(frozen=True)
class VariantMeasurement:
    quality: float
    cost: float


class CostRecordingModel(WrapperModel):
    def __init__(self, spec, costs):
        super().__init__(build_model(spec))
        self.spec = spec
        self.costs = costs

    async def request(self, *arguments):
        response = await super().request(*arguments)
        self.costs.append(compute_stand_in_cost(self.spec, response.usage.total_tokens))
        return response


async def measure_variants(variants, tickets):
    """Return each variant's mean fact recall and total stand-in cost, in the order of `variants`."""
    measurements = []
    costs = []
    with override_models(Settings(), lambda spec: CostRecordingModel(spec, costs)):
        for handle in variants.values():
            costs.clear()
            recalls = [compute_fact_recall(ticket, await handle(ticket.text)) for ticket in tickets]
            measurements.append(VariantMeasurement(fmean(recalls), sum(costs)))
    return measurements
