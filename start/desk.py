"""p4: the support desk. Triage decides, the decision is logged, and one specialist answers."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field
from pydantic_ai import Agent
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model, run

import worlds

AUDIT_TRAIL = Path("audit.jsonl")

ROUTES = dict(worlds.DESK_ROUTES)
EXAMPLES = dict(worlds.DESK_EXAMPLES)
POLICIES = dict(worlds.DESK_POLICIES)

Category = Literal["billing", "technical", "account", "product", "general"]
# The sixth category, for TODO 4, goes here.


class Triage(BaseModel):
    reasoning: str
    category: Category


class Decision(BaseModel, frozen=True):
    """Where a ticket went, and why. Code fills in the text, so no model can reword it."""

    category: Category
    reasoning: str
    text: str
    fallback: bool = False
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    format: int = 1  # the audit trail's format version; increment it when the fields change


triage = Agent(
    model,
    name="triage",
    output_type=Triage,
    instructions=f"Pick the single best category for the support ticket.\n{worlds.describe(ROUTES, EXAMPLES)}",
    model_settings={"timeout": 20},
)

# TODO 1: build one named agent for each entry of POLICIES, with that policy as its instructions.
specialists = {"general": Agent(model, name="general_expert", instructions=POLICIES["general"])}


async def decide(text: str) -> Decision:
    # TODO 2: if this raises OutputRetriesExceeded, return a Decision for "general" with fallback=True.
    # Let every other error through.
    verdict = (await triage.run(text)).output
    return Decision(category=verdict.category, reasoning=verdict.reasoning, text=text)


async def handle(query: str) -> str:
    decision = await decide(query)

    # TODO 3: append the decision to AUDIT_TRAIL, as one line of JSON.

    print(f"[route] {decision.category}{' (fallback)' if decision.fallback else ''}  {decision.reasoning}")
    # TODO 1: run the decision's own specialist, and on the customer's words, not on triage's.
    result = await specialists["general"].run(decision.reasoning)
    return result.output


QUERIES = [ticket.text for ticket in (worlds.CHARGED_TWICE, worlds.API_403, worlds.FEEDBACK_TICKETS[0])]
# TODO 4: praise has nowhere to go. Near the top, add "feedback" to Category, ROUTES, EXAMPLES and POLICIES.
# Then append a feedback ticket of your own to QUERIES, here.

if __name__ == "__main__":
    run(handle, QUERIES)
