"""p8: knowing when not to route. Below a confidence threshold, get a second opinion; if that is low too, abstain."""

from typing import Literal

from pydantic import BaseModel, Field
from pydantic_ai import Agent
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model, run, small_model

import worlds

QUERIES = [
    worlds.CHARGED_TWICE.text,
    "Can I get my tasks into a spreadsheet?",
    "Can you help me with the thing from last week?",
]

# TODO 1: run `make p8-eval` once for each classifier, and pick the lowest threshold that reaches its accuracy.
THRESHOLD = 0.0  # for triage: 90% accuracy
SECOND_THRESHOLD = 0.0  # for second_opinion: 95% accuracy


class Triage(BaseModel):
    reasoning: str
    category: Literal["billing", "technical", "account", "product", "general"]
    confidence: float = Field(ge=0, le=1, description="The probability that the category is right.")


NO_VERDICT = Triage(category="general", confidence=0, reasoning="no usable answer")

TASK = "Pick the single best category for the support ticket, and say how sure you are."

# No catch-all here: an out-of-scope ticket should get a low confidence, not a confident "general".
ROUTES = {**worlds.DESK_ROUTES, "general": "the company, careers, press, partnerships, and small talk"}

triage = Agent(
    small_model,
    name="triage",
    output_type=Triage,
    instructions=f"{TASK}\n{worlds.describe(ROUTES)}",
)

second_opinion = Agent(
    model,
    name="second_opinion",
    output_type=Triage,
    instructions=f"{TASK}\n{worlds.describe(ROUTES, worlds.DESK_EXAMPLES)}",
)

specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=policy) for label, policy in worlds.DESK_POLICIES.items()
}


async def classify(classifier: Agent[object, Triage], ticket: str) -> Triage:
    """Return the classifier's verdict. Invalid output counts as confidence 0."""
    try:
        return (await classifier.run(ticket, model_settings={"timeout": 20})).output
    except OutputRetriesExceeded:  # a bad key, a timeout or an outage must propagate
        return NO_VERDICT


async def handle(query: str) -> str:
    verdict = await classify(triage, query)
    threshold = THRESHOLD  # of the classifier that gave `verdict`

    # TODO 2: if the confidence is below THRESHOLD, replace the verdict by that of `second_opinion`,
    # and `threshold` by SECOND_THRESHOLD.

    # TODO 3: if it is still below `threshold`, print "[route] ?" and return a question for the customer.

    print(f"[route] {verdict.category}  {verdict.reasoning}")
    result = await specialists[verdict.category].run(query)
    return result.output


if __name__ == "__main__":
    run(handle, QUERIES)
