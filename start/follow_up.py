"""p11: conversations. The classifier sees one earlier turn, and each specialist remembers its own."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent, ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model, run

import worlds

QUERIES = [  # one conversation
    "Will it rain in Bergen on Saturday?",
    "and on Sunday?",
    "Which hotel area in Bergen is best to book?",
    "something cheaper?",
]

Turn = tuple[str, str, str]  # (query, route, answer)

MEMORY = 6  # the maximum number of turns passed to a specialist


class Triage(BaseModel):
    reasoning: str
    category: Literal["weather", "booking", "general"]


TASK = "Pick the single best category for the traveller's latest message. A follow-up keeps the previous category."

triage = Agent(
    model,
    name="triage",
    output_type=Triage,
    instructions=f"{TASK}\n{worlds.describe(worlds.TRIP_ROUTES)}",
    model_settings={"timeout": 20},
)

specialists = {
    label: Agent(model, name=f"{label}_expert", instructions=prompt) for label, prompt in worlds.TRIP_PROMPTS.items()
}


def as_messages(exchanges: Iterable[tuple[str, str]]) -> list[ModelMessage]:
    """Convert (user message, agent reply) pairs to a `message_history`."""
    messages: list[ModelMessage] = []
    for said, replied in exchanges:
        if replied:  # a turn that failed has no reply, and providers reject an empty one
            messages += [ModelRequest([UserPromptPart(said)]), ModelResponse([TextPart(replied)])]
    return messages


async def classify(query: str, history: Sequence[Turn]) -> Triage:
    # TODO 1: pass the previous turn, and no other, as `message_history`: its query, with its route as the reply.
    # `as_messages` makes one from a list of pairs.
    return (await triage.run(query)).output


async def consult(label: str, query: str, history: Sequence[Turn]) -> str:
    # TODO 2: pass the newest MEMORY of this specialist's own turns as `message_history`: queries and answers.
    return (await specialists[label].run(query)).output


async def handle(query: str, history: Sequence[Turn] = ()) -> str:
    """The caller keeps `history`, oldest first, so that two users never share a conversation."""
    history = [turn for turn in history if turn[1] in specialists]
    # TODO 3: if this raises OutputRetriesExceeded, keep the previous turn's route ("general" if there is none),
    # and print `[route] LABEL (fallback)  why`.
    verdict = await classify(query, history)
    label = verdict.category
    print(f"[route] {label}  {verdict.reasoning}")
    return await consult(label, query, history)


if __name__ == "__main__":
    run(handle, QUERIES)
