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
    previous = as_messages((said, route) for said, route, _ in history[-1:])
    return (await triage.run(query, message_history=previous)).output


async def consult(label: str, query: str, history: Sequence[Turn]) -> str:
    # Always include the latest turn, whatever its route, so that "a hotel there" can be resolved.
    turns = [turn for turn in history[:-1] if turn[1] == label] + list(history[-1:])
    memory = as_messages((said, answer) for said, _, answer in turns[-MEMORY:])
    return (await specialists[label].run(query, message_history=memory)).output


async def handle(query: str, history: Sequence[Turn] = ()) -> str:
    """The caller keeps `history`, oldest first, so that two users never share a conversation."""
    history = [turn for turn in history if turn[1] in specialists]
    try:
        verdict = await classify(query, history)
    except OutputRetriesExceeded as error:  # a bad key, a timeout or an outage must propagate
        label = history[-1][1] if history else "general"
        print(f"[route] {label} (fallback)  triage gave no usable answer ({type(error).__name__})")
    else:
        label = verdict.category
        print(f"[route] {label}  {verdict.reasoning}")
    return await consult(label, query, history)


if __name__ == "__main__":
    run(handle, QUERIES)
