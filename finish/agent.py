"""p2, routing: a classifier labels the query, code looks the label up, and one specialist answers."""

from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent
from routelings import model, run


class Triage(BaseModel):
    category: Literal["weather", "booking", "general"]
    reasoning: str


triage = Agent(
    model,
    name="triage",
    output_type=Triage,
    instructions="""
Sort a traveller's query into the single category that fits best.
- weather: forecasts, rain, temperature and climate; what to pack or wear.
- booking: finding, reserving, changing or cancelling flights, hotels, trains and rental cars.
- general: anything else, such as food, sights, visas, money, language and safety.
Give your reasoning in one sentence.
""",
)

weather_expert = Agent(
    model,
    name="weather_expert",
    instructions="You are TripMate's weather expert. In two sentences, say what weather to expect and what to pack.",
)
booking_expert = Agent(
    model,
    name="booking_expert",
    instructions="You are TripMate's booking expert. In two sentences, advise on flights, hotels and fares.",
)
general_expert = Agent(
    model,
    name="general_expert",
    instructions="You are TripMate, a friendly travel guide. Answer in two sentences.",
)

specialists = {
    "weather": weather_expert,
    "booking": booking_expert,
    "general": general_expert,
}

QUERIES = [
    "Will it be cold in Edinburgh in March, and what should I pack?",
    "How do I find a cheap flight from Berlin to Lisbon?",
    "Which dishes should I try in Naples?",
]


async def handle(query: str) -> str:
    decision = (await triage.run(query)).output
    print(f"[route] {decision.category}  {decision.reasoning}")

    specialist = specialists[decision.category]

    answer = await specialist.run(query)
    return answer.output


if __name__ == "__main__":
    run(handle, QUERIES)
