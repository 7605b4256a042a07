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

Category = Literal["billing", "technical", "account", "product", "general", "feedback"]
ROUTES["feedback"] = "praise for the app, criticism of its design, and requests for new features"
EXAMPLES["feedback"] = (
    "I love this app, keep up the great work",
    "Thank you, your support team was wonderful",
    "I don't like the latest design, it was nicer before",
    "A suggestion: please add more colour themes",
    "It would be nice if you could add this feature in a future version",
    "Just my opinion, but I am disappointed with where the product is going",
)
POLICIES["feedback"] = (
    "You collect customers' feedback. In two sentences, thank them and say that you will pass it on to the "
    "product team. Promise no feature and no date."
)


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

specialists = {label: Agent(model, name=f"{label}_expert", instructions=policy) for label, policy in POLICIES.items()}


async def decide(text: str) -> Decision:
    try:
        verdict = (await triage.run(text)).output
    except OutputRetriesExceeded as error:  # a bad key, a timeout or an outage must propagate
        reasoning = f"triage gave no usable answer ({type(error).__name__})"
        return Decision(category="general", reasoning=reasoning, text=text, fallback=True)
    return Decision(category=verdict.category, reasoning=verdict.reasoning, text=text)


async def handle(query: str) -> str:
    decision = await decide(query)

    with AUDIT_TRAIL.open("a", encoding="utf-8") as trail:  # first, so that a failing specialist leaves a record too
        trail.write(decision.model_dump_json() + "\n")

    print(f"[route] {decision.category}{' (fallback)' if decision.fallback else ''}  {decision.reasoning}")
    result = await specialists[decision.category].run(decision.text)
    return result.output


QUERIES = [ticket.text for ticket in (worlds.CHARGED_TWICE, worlds.API_403, worlds.FEEDBACK_TICKETS[0])]
QUERIES.append("Switching to you was our best decision this year. Well done!")

if __name__ == "__main__":
    run(handle, QUERIES)
