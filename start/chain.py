"""p1: a fixed chain. A model extracts a trip request, code gates it, and a second model call drafts the reply."""

import re

from pydantic import BaseModel
from pydantic_ai import Agent
from routelings import model, run

MAX_DAYS = 30

QUERIES = [
    "We would like 4 days in Lisbon, mostly for the food.",
    "Plan 45 days in Bangkok for me.",
    "I have 5 days off and want to go somewhere warm.",
]


class TripRequest(BaseModel):
    # TODO 1: replace `pass` with two fields: `destination`, a string, and `days`, a whole number.
    pass


extractor = Agent(
    model,
    name="extractor",
    # TODO 1: make TripRequest this agent's `output_type`.
    instructions="Extract the number of days and the destination. Copy the destination as the traveller wrote it.",
)

writer = Agent(
    model,
    name="writer",
    instructions="You are TripMate. In two sentences, tell the traveller what to do on this trip.",
)

NUMBERS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "nine": 9}
NUMBERS |= {"ten": 10, "eleven": 11, "twelve": 12, "fourteen": 14, "fifteen": 15, "twenty": 20, "thirty": 30}
UNITS = {"day": 1, "night": 1, "weekend": 2, "week": 7, "fortnight": 14, "month": 30}


def lengths_in(text: str) -> set[int]:
    """Return the durations, in days, that an English text states: "two weeks" gives {14}."""
    stated = re.findall(rf"\b(\d{{1,4}}|{'|'.join(NUMBERS)})[\s-]*({'|'.join(UNITS)})s?\b", text.lower())
    return {(NUMBERS.get(number) or int(number)) * UNITS[unit] for number, unit in stated}


def gate(trip: TripRequest, query: str) -> str | None:
    """Return an objection for the traveller, or None if the request is valid."""
    # A model fills every field, so a value is accepted only if it occurs in the query.
    if trip.days not in lengths_in(query):
        return 'How long is your trip? Tell me in days, as in "5 days in Rome".'
    # TODO 2: two more rules. Object to a trip that is not 1 to MAX_DAYS days long,
    # and to a destination that is empty or isn't in the query, in any letter case.
    return None


async def handle(query: str) -> str:
    # TODO 3: run `extractor` on the query, and print the trip to see what it found.
    # If `gate` objects, return the objection. Otherwise give `writer` the trip's destination and days.
    draft = await writer.run(query)
    return draft.output


if __name__ == "__main__":
    run(handle, QUERIES)
