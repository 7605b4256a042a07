"""p5: let the model decide. A supervisor has the specialists as tools; p2's router is included for comparison."""

from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent, RunContext, ToolFailed, UsageLimitExceeded, UsageLimits
from pydantic_ai.exceptions import AgentRunError
from routelings import model, run

import worlds

MAX_REQUESTS = 8  # for one query, the specialists' requests included

QUERIES = [
    "Will it be cold in Edinburgh in March, and what should I pack?",
    "How do I find a cheap flight from Berlin to Lisbon?",
    "Which dishes should I try in Naples?",
    "Does it rain much in Porto in May? And how do I book a hotel there?",
]

specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=prompt) for label, prompt in worlds.TRIP_PROMPTS.items()
}

supervisor = Agent(
    model,
    name="supervisor",
    instructions="You are TripMate. Ask the right tool about each topic of the query, then sum up what they said.",
)


async def consult(ctx: RunContext, label: str, question: str) -> str:
    """Run the specialist for `label` on `question`. Every tool calls this."""
    # TODO 1: print a [route] line with the label, run that label's specialist on the question, and return its answer.
    # Pass usage=ctx.usage. If the run raises AgentRunError, raise ToolFailed with a sentence for the supervisor.
    return "Nobody was asked."


@supervisor.tool
async def weather(ctx: RunContext, question: str) -> str:
    """Forecasts, rain, snow, temperature and climate; what to pack or wear."""
    return await consult(ctx, "weather", question)


# TODO 2: add two more tools like the one above, `booking` and `general`. The docstring is all that the supervisor
# knows about a tool: say what belongs there, and that `general` takes anything else.


async def by_supervisor(query: str) -> str:
    # TODO 3: run `supervisor` on the query, instead of the router, and return its answer.
    # Allow it MAX_REQUESTS requests, and return an apology if it needs more.
    return await by_router(query)


class Triage(BaseModel):
    reasoning: str
    category: Literal["weather", "booking", "general"]


triage = Agent(
    model,
    name="triage",
    output_type=Triage,
    instructions=f"Pick the single best category for the traveller's query.\n{worlds.describe(worlds.TRIP_ROUTES)}",
)


async def by_router(query: str) -> str:
    decision = (await triage.run(query)).output
    print(f"[route] {decision.category}  {decision.reasoning}")
    return (await specialists[decision.category].run(query)).output


VARIANTS = {"router": by_router, "supervisor": by_supervisor}


async def handle(query: str, strategy: Literal["supervisor", "router"] = "supervisor") -> str:
    return await VARIANTS[strategy](query)


if __name__ == "__main__":
    run(handle, QUERIES)
