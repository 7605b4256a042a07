"""p3: several at once. The specialists that a ticket needs run concurrently, and an editor merges their drafts."""

import asyncio
from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.exceptions import AgentRunError
from routelings import model, run

import worlds

QUERIES = [ticket.text for ticket in (worlds.STILL_ON_BASIC, worlds.NO_RESET_MAIL)]

Category = Literal["billing", "technical", "account", "product", "general"]


class Triage(BaseModel):
    reasoning: str
    categories: list[Category]


TASK = "List every category that the support ticket needs, the most important first. Most tickets need only one."

triage = Agent(
    model,
    name="triage",
    output_type=Triage,
    instructions=f"{TASK}\n{worlds.describe(worlds.DESK_ROUTES, worlds.DESK_EXAMPLES)}",
)

specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=policy, model_settings={"timeout": 30})
    for label, policy in worlds.DESK_POLICIES.items()
}

editor = Agent(
    model,
    name="editor",
    instructions="Merge the drafts into one short reply to the customer. Keep every fact and add none.",
)


async def handle(query: str) -> str:
    labels = await classify(query)
    results = await fan_out(labels, query)

    drafts = [result for result in results if isinstance(result, str)]
    errors = {label: result for label, result in zip(labels, results, strict=True) if not isinstance(result, str)}
    if not drafts:
        raise next(iter(errors.values()))
    reply = await merge(query, drafts)
    return reply + "".join(f"\n\nThe {label} part of your ticket is still open." for label in errors)


async def classify(ticket: str) -> list[str]:
    verdict = (await triage.run(ticket)).output
    labels: list[str] = list(dict.fromkeys(verdict.categories))  # a model may name one twice
    print(f"[route] {','.join(labels) or 'general (fallback)'}  {verdict.reasoning}")
    return labels or ["general"]


async def fan_out(labels: list[str], ticket: str) -> list[str | AgentRunError]:
    return await asyncio.gather(*(consult(label, ticket) for label in labels))


async def merge(ticket: str, drafts: list[str]) -> str:
    if len(drafts) == 1:
        return drafts[0]
    together = "\n\n".join(drafts)
    try:
        return (await editor.run(f"Ticket:\n{ticket}\n\nDrafts:\n{together}")).output
    except AgentRunError as error:  # fall back to the concatenated drafts
        print(f"[failed] editor  {type(error).__name__}")
        return together


async def consult(label: str, ticket: str) -> str | AgentRunError:
    """Return one specialist's draft, or the error that its run raised."""
    try:
        return (await specialists[label].run(ticket)).output
    except AgentRunError as error:
        print(f"[failed] {label}  {type(error).__name__}")
        return error


if __name__ == "__main__":
    run(handle, QUERIES)
