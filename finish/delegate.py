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
    print(f"[route] {label}  the supervisor asks: {question!r}")
    try:
        result = await specialists[label].run(question, usage=ctx.usage)
    except AgentRunError as error:  # the supervisor can still answer with what the others said
        print(f"[failed] {label}  {type(error).__name__}")
        raise ToolFailed(f"The {label} expert is unavailable. Tell the traveller so.") from error
    return result.output


@supervisor.tool
async def weather(ctx: RunContext, question: str) -> str:
    """Forecasts, rain, snow, temperature and climate; what to pack or wear."""
    return await consult(ctx, "weather", question)


@supervisor.tool
async def booking(ctx: RunContext, question: str) -> str:
    """Finding, reserving, changing or cancelling flights, hotels, trains and rental cars."""
    return await consult(ctx, "booking", question)


@supervisor.tool
async def general(ctx: RunContext, question: str) -> str:
    """Anything else, such as food, sights, visas, money, language and safety."""
    return await consult(ctx, "general", question)


async def by_supervisor(query: str) -> str:
    try:
        result = await supervisor.run(query, usage_limits=UsageLimits(request_limit=MAX_REQUESTS))
    except UsageLimitExceeded:
        return "Sorry, I could not work that out. Please ask one thing at a time."
    if not result.usage.tool_calls:
        print("[route] ?  no specialist answered; the reply is the supervisor's own")
    return result.output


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
