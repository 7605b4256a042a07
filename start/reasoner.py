"""p13: long requests. Split one into tasks, route each, and revise the plan from each result."""

import json
import re
from dataclasses import dataclass
from functools import cache
from textwrap import shorten
from types import GenericAlias
from typing import Any

from pydantic import BaseModel, Field, create_model
from pydantic_ai import Agent, Choices, ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart
from pydantic_ai.exceptions import AgentRunError, OutputRetriesExceeded
from routelings import model, run

import worlds

QUERIES = [
    "Find me a flight to Rome in May, tell me what weather to expect, and suggest some dishes to try.",
    "Will it snow in Oslo in January?",
]

MAX_STEPS = 8  # a step is one attempt at one task
HAND_BACK = "NOT MINE"
ALTERNATIVE = "Try instead: "  # in a result, precedes a task that replaces the one that failed
CLOSED_AIRPORTS = ("Rome",)  # a scripted outage, so that a result changes the plan

Done = list[tuple[str, str]]  # (task, answer), oldest first


@dataclass(frozen=True)
class Verdict:
    routes: list[str]  # best first
    reasoning: str
    fallback: bool = False


@dataclass(frozen=True)
class Task:
    text: str
    refused_by: tuple[str, ...] = ()
    verdict: Verdict | None = None  # cached triage result for this text, which saves a call


class Plan(BaseModel):
    tasks: list[str]


class UnavailableError(Exception):
    """A tool cannot do what the task asks, and proposes another task."""

    def __init__(self, reason: str, alternative: str) -> None:
        super().__init__(f"{reason} {ALTERNATIVE}{alternative}")


def search_flights(request: str) -> str:
    """Find a flight or a plane ticket."""
    for city in CLOSED_AIRPORTS:
        if city.lower() in request.lower():
            raise UnavailableError(
                f"The airport of {city} is closed (scripted).", f"Find and reserve a train to {city}."
            )
    return "Seats are available (scripted)."


planner = Agent(
    model,
    name="planner",
    output_type=Plan,
    instructions="Split the traveller's request into a few tasks, in order. Each has one topic and stands alone.",
)
reviser = Agent(
    model,
    name="reviser",
    output_type=Plan,
    instructions="You have seen a request and its results so far. The last message lists the tasks still to do. "
    "Return that list; drop, reword or add a task only if a result calls for it. An empty list ends the work.",
)
specialists = {
    label: Agent(
        model,
        name=f"{label}_expert",
        instructions=f"{prompt} If the task belongs to another expert, reply only {HAND_BACK}.",
        tools=[search_flights] if label == "booking" else [],
    )
    for label, prompt in worlds.TRIP_PROMPTS.items()
}


def as_messages(exchanges: Done) -> list[ModelMessage]:
    pairs = ((ModelRequest([UserPromptPart(said)]), ModelResponse([TextPart(reply)])) for said, reply in exchanges)
    return [message for pair in pairs for message in pair]


def handed_back(answer: str) -> bool:
    return bool(re.match(rf"\W*{HAND_BACK}\b", answer, re.IGNORECASE))


@cache
def triage_without(refused_by: frozenset[str]) -> Agent[object, Any]:
    """Build a classifier whose prompt and output type exclude the labels in `refused_by`."""
    offered = {label: about for label, about in worlds.TRIP_ROUTES.items() if label not in refused_by}
    routes: Any = GenericAlias(list, Choices(list(offered)))  # list[...] of a type created at run time
    return Agent(
        model,
        name="triage",
        output_type=create_model("Triage", reasoning=str, routes=(routes, Field(min_length=1))),
        instructions="List every category that the request needs, the most important first. Most need only one.\n"
        + worlds.describe(offered),
        model_settings={"timeout": 20},
    )


async def classify(task: Task) -> Verdict:
    try:
        output = (await triage_without(frozenset(task.refused_by)).run(task.text)).output
    except OutputRetriesExceeded as error:  # a bad key, a timeout or an outage must propagate
        default = next(label for label in ("general", *specialists) if label not in task.refused_by)
        return Verdict([default], f"triage gave no usable answer ({type(error).__name__})", fallback=True)
    return Verdict(output.routes, output.reasoning)


async def attempt(task: Task, done: Done) -> tuple[str, str]:
    """Route one task and run its specialist, who is told the earlier results. Returns the label and the answer."""
    verdict = task.verdict or await classify(task)
    label, title = verdict.routes[0], shorten(task.text, 50, placeholder="…")
    print(f"[route] {label}{' (fallback)' if verdict.fallback else ''}  “{title}”: {verdict.reasoning}")
    # Without the alternatives: a specialist that repeated one would put it on the plan again.
    notes = "\n".join(f"Earlier task: {asked}\nResult: {told.partition(ALTERNATIVE)[0]}" for asked, told in done)
    try:
        return label, (await specialists[label].run(task.text, instructions=notes or None)).output
    except UnavailableError as error:  # a result like any other: the reviser and later specialists must see it
        print(f"[unavailable] {error}")
        return label, str(error)


async def ask_for_tasks(agent: Agent[object, Plan], prompt: str, seen: Done, otherwise: list[Task]) -> list[Task]:
    """Return the tasks from `agent` (`planner` or `reviser`), or `otherwise` if its run fails."""
    try:
        plan = (await agent.run(prompt, message_history=as_messages(seen))).output
    except AgentRunError as error:
        print(f"[failed] {agent.name}  {type(error).__name__}")
        return otherwise
    tasks = [Task(text) for text in dict.fromkeys(plan.tasks) if text.strip()]
    if [task.text for task in tasks] != [task.text for task in otherwise]:
        print(f"[plan] {' | '.join(task.text for task in tasks) or 'nothing is left'}")
    return tasks


async def first_plan(request: str) -> list[Task]:
    verdict = await classify(Task(request))
    whole = [Task(request, verdict=verdict)]
    # TODO 1: if `verdict.routes` holds two or more different labels, `ask_for_tasks` from the `planner`.
    # For a simple request, or an empty plan, keep `whole`.
    return whole


async def revise(request: str, done: Done, todo: list[Task]) -> list[Task]:
    """Return the tasks still to do. `reviser` decides on `todo`, and on an alternative in the latest result."""
    seen = [(request, "I will do this task by task."), *done]
    alternative = done[-1][1].partition(ALTERNATIVE)[2] if done else ""
    proposed = [Task(alternative), *todo] if alternative else todo
    remaining = json.dumps([task.text for task in proposed], ensure_ascii=False)
    tasks = await ask_for_tasks(reviser, remaining, seen, otherwise=todo)
    return [task for task in tasks if task.text not in dict(done)]  # models often repeat completed tasks


async def handle(query: str) -> str:
    todo = await first_plan(query)
    planned = len(todo) > 1
    done: Done = []
    given_up: list[Task] = []
    errors: list[AgentRunError] = []

    # TODO 2: make at most MAX_STEPS passes through this loop, however each of them ends.
    while todo:
        task = todo.pop(0)
        try:
            label, answer = await attempt(task, done)
        except AgentRunError as error:  # one failure must not abort the other tasks
            print(f"[failed] {task.text}  {type(error).__name__}")
            errors.append(error)
            given_up.append(task)
            continue

        # TODO 3: an answer that is `handed_back` is no result. Put a new Task at the front of `todo`, with `label`
        # added to its `refused_by`. If all the specialists have refused it, it goes to `given_up` instead.

        done.append((task.text, answer))
        # TODO 4: if the request was `planned`, replace `todo` with what `revise` makes of it.

    if errors and not done:
        raise errors[0]
    parts = [answer for _, answer in done]
    parts += dict.fromkeys(f"Not done: {task.text}" for task in given_up if task.text not in dict(done))
    parts += [f"Not done within {MAX_STEPS} steps: {task.text}" for task in todo]
    return "\n\n".join(parts)


if __name__ == "__main__":
    run(handle, QUERIES)
