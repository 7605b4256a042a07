"""p16: a verified cascade. The small model answers, code verifies the answer, and only a failure is escalated."""

from collections.abc import Awaitable, Callable, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from pydantic import BaseModel
from pydantic_ai import Agent, RunUsage
from pydantic_ai.exceptions import OutputRetriesExceeded
from pydantic_ai.models import Model
from routelings import model, run, small_model

from trip_requests import CITIES, EXPECTED_TRIPS

COMPARE_COMMAND = "/compare"  # runs both models on all of EXPECTED_TRIPS
QUERIES = ["A flight from Berlin to Lisbon, please.", "Get me to Madrid. I am in Dublin.", COMPARE_COMMAND]

type Tier = Literal["small", "large"]

MODELS: dict[Tier, Model] = {"small": small_model, "large": model}
STAND_IN_PRICES = {"small": 0.25, "large": 5.00}  # dollars per million tokens; replace them with your provider's


class Trip(BaseModel):
    origin: str
    destination: str


class Attempt(NamedTuple):
    tier: Tier
    trip: Trip | None  # None: the model gave no valid output
    cost: float


type Extractor = Callable[[Tier, str], Awaitable[Attempt]]

extractor = Agent(
    name="extractor",
    output_type=Trip,
    instructions="Extract the city that the traveller leaves from and the city that they go to.",
    retries=0,  # escalation replaces the retry
    model_settings={"timeout": 20},
)


async def extract_trip(tier: Tier, query: str) -> Attempt:
    usage = RunUsage()
    try:
        trip = (await extractor.run(query, model=MODELS[tier], usage=usage)).output
    except OutputRetriesExceeded:  # a bad key, a timeout or an outage must propagate
        trip = None
    return Attempt(tier, trip, usage.total_tokens * STAND_IN_PRICES[tier] / 1e6)


def find_error(query: str, trip: Trip | None) -> str | None:
    """Return why `trip` cannot be the answer to `query`, or None if it passes verification."""
    if trip is None:
        return "no valid output"
    # TODO 1: return a message if a city is not in CITIES, if it is not in the query, or if both are the same.
    return None


async def run_cascade(query: str, extract: Extractor) -> list[Attempt]:
    """Return every attempt that was made, in order. The last one is the answer."""
    attempts = [await extract("small", query)]
    # TODO 2: if `find_error` rejects that attempt's trip, use `extract` to append an attempt by the "large" tier.
    return attempts


def compute_cost(attempts: Sequence[Attempt]) -> float:
    """Return the cost of one query in dollars."""
    # TODO 3: a rejected attempt is billed too.
    return attempts[-1].cost


def compute_break_even_rate(small_cost: float, large_cost: float) -> float:
    """Return the escalation rate at which the cascade costs as much as always-large, given each tier's mean cost."""
    # TODO 4: a cascade does not pay at every rate. Solve for the rate at which the two costs are equal.
    return 1.0


async def compare_strategies() -> str:
    """Run each model once on each request, and replay those attempts through the cascade."""
    recorded = {(tier, query): await extract_trip(tier, query) for tier in MODELS for query in EXPECTED_TRIPS}

    async def replay_attempt(tier: Tier, query: str) -> Attempt:
        return recorded[tier, query]

    runs = {tier: [[recorded[tier, query]] for query in EXPECTED_TRIPS] for tier in MODELS}
    cascade_runs = [await run_cascade(query, replay_attempt) for query in EXPECTED_TRIPS]
    expected_trips = [Trip(origin=origin, destination=destination) for origin, destination in EXPECTED_TRIPS.values()]
    costs = {}
    print("[compare] strategy correct cost")
    for name, attempt_lists in (*runs.items(), ("cascade", cascade_runs)):
        answers = [attempts[-1].trip for attempts in attempt_lists]
        correct_count = sum(answer == expected for answer, expected in zip(answers, expected_trips, strict=True))
        costs[name] = fmean(map(compute_cost, attempt_lists))
        print(f"[compare] {name:8} {correct_count:4}/{len(answers)} ${costs[name] * 1000:.2f}")
    escalation_rate = fmean(len(attempts) > 1 for attempts in cascade_runs)
    break_even_rate = compute_break_even_rate(costs["small"], costs["large"])
    return (
        f"{escalation_rate:.0%} were escalated; the cascade stops paying at {break_even_rate:.0%}. "
        "Costs are for 1,000 requests, at stand-in prices."
    )


async def handle(query: str) -> str:
    if query == COMPARE_COMMAND:
        return await compare_strategies()
    attempts = await run_cascade(query, extract_trip)
    errors = [find_error(query, attempt.trip) for attempt in attempts]
    summary = "; ".join(f"{attempt.tier}: {error or 'passed'}" for attempt, error in zip(attempts, errors, strict=True))
    tier, trip, _ = attempts[-1]
    if trip is None or errors[-1]:  # the large model's answer is verified too
        print(f"[route] ?  {summary}")
        return "Which city do you leave from, and where do you want to go?"
    print(f"[route] {tier}  {summary}")
    return f"Searching for trips from {trip.origin} to {trip.destination}."


if __name__ == "__main__":
    run(handle, QUERIES)
