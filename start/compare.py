"""p9: is routing worth it? The same desk built three ways, for `routelings bench` to compare."""

from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models import Model
from routelings import model, run, small_model

import worlds

QUERIES = [ticket.text for ticket in (worlds.CHARGED_TWICE, worlds.SINGLE_SIGN_ON)]


class Triage(BaseModel):
    reasoning: str
    category: Literal["billing", "technical", "account", "product", "general"]


TASK = "Pick the single best category for the support ticket."

triage = Agent(
    name="triage",
    output_type=Triage,
    instructions=f"{TASK}\n{worlds.describe(worlds.DESK_ROUTES, worlds.DESK_EXAMPLES)}",
)

specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=policy) for label, policy in worlds.DESK_POLICIES.items()
}


async def route(query: str, classifier: Model) -> str:
    """Classify on the given model; the specialist always answers on the main one."""
    verdict = (await triage.run(query, model=classifier)).output
    print(f"[route] {verdict.category}  {verdict.reasoning}")
    return (await specialists[verdict.category].run(query)).output


async def handle(query: str) -> str:
    return await route(query, model)


async def handle_alone(query: str) -> str:
    # TODO 1: answer in one call, by an agent on `model` whose instructions hold all of worlds.DESK_POLICIES.
    return "There is no generalist yet."


async def handle_small(query: str) -> str:
    # TODO 2: route as `handle` does, but classify on `small_model`.
    return "There is no small classifier yet."


# TODO 3: name all three handlers here. The first is the baseline, so begin with the generalist.
VARIANTS = {"routing": handle}

if __name__ == "__main__":
    run(handle, QUERIES)
