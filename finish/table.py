"""p7: routes as data. One table gives the classifier its prompt and its labels, and each route its steps."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import create_model
from pydantic_ai import Agent, Choices, ModelMessage, ModelRequest, ModelResponse, TextPart
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model, run, small_model

import worlds

QUERIES = [
    "How should I spend a day in Rome?",
    "What does it cost to cancel a flight?",
    "Will it rain in Kyoto in June?",
    "Is a bag included with that flight?",
]

History = Sequence[tuple[str, str, str]]  # earlier (query, route, answer), oldest first


@dataclass(frozen=True)
class Step:
    agent: Agent  # brings its own model, instructions and tools
    memory: int = 0  # the number of earlier turns on its route that it receives


@dataclass(frozen=True)
class Route:
    name: str
    description: str
    steps: Sequence[Step]

    def __post_init__(self) -> None:
        if not self.steps:
            raise ValueError(f"The route {self.name!r} has no steps. Give it at least one.")


def fare_rules() -> str:
    """Look up TripMate's rules for changing or cancelling a fare, and for bags."""
    return "Cancelling a flight costs $40. Changing a flight to another date is free. Every fare includes one bag."


weather_expert = Agent(small_model, name="weather_expert", instructions=worlds.TRIP_PROMPTS["weather"])
general_expert = Agent(model, name="general_expert", instructions=worlds.TRIP_PROMPTS["general"])
scout = Agent(model, name="scout", instructions="You list famous sights. Reply with three names and nothing else.")
planner = Agent(model, name="planner", instructions="Turn the notes into a plan for morning, afternoon and evening.")

ROUTES = [
    Route("weather", worlds.TRIP_ROUTES["weather"], [Step(weather_expert)]),
    Route("itinerary", "a day-by-day plan or schedule; how to spend the days of a trip", [Step(scout), Step(planner)]),
    Route("default", worlds.TRIP_ROUTES["general"], [Step(general_expert)]),
]

booking_expert = Agent(
    model,
    name="booking_expert",
    instructions="You are TripMate's booking expert. Answer in one sentence.",
    tools=[fare_rules],
)
ROUTES.append(Route("booking", worlds.TRIP_ROUTES["booking"], [Step(booking_expert, memory=2)]))

triage = Agent(model, name="triage", model_settings={"timeout": 20})


async def classify(query: str, routes: Sequence[Route]) -> tuple[str | None, str]:
    """Return the label (None if the model gave no valid one) and the reasoning."""
    names = [route.name for route in routes]
    menu = "\n".join(f"- {route.name}: {route.description}" for route in routes)

    verdict: Any = create_model("Triage", reasoning=str, route=Choices(names))
    try:
        result = await triage.run(query, output_type=verdict, instructions=f"Pick the single best route.\n{menu}")
    except OutputRetriesExceeded as error:  # a bad key, a timeout or an outage must propagate
        return None, f"triage named no known route ({type(error).__name__})"
    return result.output.route, result.output.reasoning


def look_up(label: str | None, routes: Sequence[Route]) -> Route:
    by_name = {route.name: route for route in routes}
    return by_name[label if label in by_name else "default"]


def recall(step: Step, route: Route, history: History) -> list[ModelMessage]:
    """Return a step's message history. It comes from the caller's `history`, so users never share one."""
    turns = [(query, answer) for query, name, answer in history if name == route.name and answer]
    messages: list[ModelMessage] = []
    for query, answer in turns[-step.memory :] if step.memory else []:
        messages += [ModelRequest.user_text_prompt(query), ModelResponse([TextPart(answer)])]
    return messages


def log_step(route: Route, step: Step, output: str) -> None:
    print(f"[step] {route.name}: {step.agent.name} wrote {len(output.split())} words")


async def follow(route: Route, query: str, history: History, after_step: Callable[[Route, Step, str], None]) -> str:
    """Run a route's steps in order. The last one's output is the answer."""
    prompt, output = query, ""
    for step in route.steps:
        output = (await step.agent.run(prompt, message_history=recall(step, route, history))).output
        after_step(route, step, output)
        prompt = f"Notes from the previous step:\n{output}\n\n{query}"
    return output


async def handle(query: str, history: History = ()) -> str:
    label, reasoning = await classify(query, ROUTES)
    route = look_up(label, ROUTES)
    shown = route.name if route.name.isidentifier() else json.dumps(route.name)
    print(f"[route] {shown}{'' if route.name == label else ' (fallback)'}  {reasoning}")
    return await follow(route, query, history, after_step=log_step)


if __name__ == "__main__":
    run(handle, QUERIES)
