"""p10: routing among models. A strategy picks the tier, another tier is the fallback, and every call is billed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Literal, get_args

from pydantic import BaseModel, Field
from pydantic_ai import Agent, RunUsage
from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.models import Model
from routelings import model, run, small_model

import worlds

# Questions whose answers code can check, for `bench`. They are chosen to be within the built-in models' reach.
TICKETS = [
    SimpleNamespace(text=text, facts=facts)
    for text, facts in {
        "What currency does Japan use?": ["yen"],
        "What is the capital of Portugal?": ["Lisbon"],
        "We will visit Vienna, then Cairo, then Buenos Aires. Work out which language we need at each stop.": [
            "German",
            "Arabic",
            "Spanish",
        ],
        "What language do they speak in Brazil?": ["Portuguese"],
        "In which city is the Colosseum?": ["Rome"],
        "What is the capital of Egypt?": ["Cairo"],
        "Compare Thailand, India and Mexico for us: which currency would we need in each?": ["baht", "rupee", "peso"],
        "Our tour stops in Warsaw, then Budapest, then Prague. Work out which currency we need at each stop.": [
            "zloty|złoty",
            "forint",
            "koruna|crown",
        ],
    }.items()
]

QUERIES = [*(ticket.text for ticket in TICKETS[:4]), "Is Lisbon a good idea with my parents?"]

Strategy = Literal["auto", "cost-optimized", "performance-optimized", "manual"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Tier:
    name: str
    model: Model
    strength: int
    price: float  # dollars per million tokens: a stand-in, used only when the model's real price is unknown

    def cost(self, usage: RunUsage) -> float:
        return usage.total_tokens * self.price / 1e6 if usage.cost is None else float(usage.cost)


LARGE = Tier(name="large", model=model, strength=2, price=5.00)
SMALL = Tier(name="small", model=small_model, strength=1, price=0.25)
TIERS = [LARGE, SMALL]  # the first is the primary

NEEDS = {"easy": 1, "hard": 2}  # the minimum strength for each difficulty
SURE = 0.85  # the confidence threshold: below it, "auto" escalates
MAX_EASY_WORDS = 12  # a longer query has several parts or constraints, however easy its first words look
THANKS = re.compile(r"(?i)thank(s| you)( for \w+ \w+)?\W*")  # easy, even if it names a hard task

DIFFICULTIES = {
    "easy": "a greeting, or one short fact, phrase or sum that can be looked up",
    "hard": "planning, comparing, analysing or writing at length, with several steps or constraints",
}
EXAMPLES = {
    "easy": (
        "Hello!",
        "Thanks, goodbye.",
        "What is the capital of Peru?",
        "Which money does Kenya use?",
        "Which lake is near Geneva?",
        "Which city is the Prado in?",
        "Say good morning in Greek.",
        "What time is it in Tokyo?",
        "Do people tip in Denmark?",
    ),
    "hard": (
        "Design a two-week itinerary within our budget.",
        "Compare these options and recommend one for my family.",
        "Work out what I can claim from the airline.",
        "Draft a formal complaint.",
        "Prove this theorem or conjecture.",
        "Solve this equation or derivative.",
    ),
}


class Grade(BaseModel):
    reasoning: str
    difficulty: Literal["easy", "hard"]
    confidence: float = Field(ge=0, le=1, description="The probability that the difficulty is right.")


grader = Agent(
    name="grader",
    output_type=Grade,
    instructions=f"Grade the request, and say how sure you are.\n{worlds.describe(DIFFICULTIES, EXAMPLES)}",
    model_settings={"timeout": 20},
)
guide = Agent(name="guide", instructions="You are TripMate, a travel assistant. Answer briefly.")

spent: defaultdict[Tier, RunUsage] = defaultdict(RunUsage)  # since the file was loaded


async def assess(query: str) -> Grade:
    if len(query.split()) > MAX_EASY_WORDS:
        return Grade(difficulty="hard", confidence=1, reasoning=f"over {MAX_EASY_WORDS} words, so no grader ran")
    if THANKS.fullmatch(query):
        return Grade(difficulty="easy", confidence=1, reasoning="only thanks, so no grader ran")
    return await ask(grader, SMALL, query)


async def choose(query: str, strategy: Strategy, tiers: Sequence[Tier]) -> tuple[Tier, str]:
    """Return the tier that should answer, and the reason."""
    # TODO 1: return one of `tiers` and a few words on why. "manual" takes the primary, and "performance-optimized"
    # the strongest. The other two `assess` the query and take the cheapest tier that has the `strength_needed`,
    # or the strongest if none has.
    return tiers[0], "always the primary"


def strength_needed(grade: Grade, strategy: Strategy) -> int:
    # TODO 2: for "auto", ask for one more step of strength when the grade's confidence is below SURE.
    return NEEDS[grade.difficulty]


async def answer(query: str, chosen: Tier) -> str:
    """Return the chosen tier's answer. If it fails, fall back to the other tiers, strongest first."""
    # TODO 3: if this raises AgentRunError, print `[route] NAME (fallback)  why` for another of TIERS, and ask that.
    # Try each tier once. If they all fail, let the last error through.
    return await ask(guide, chosen, query)


async def ask[Output](agent: Agent[object, Output], tier: Tier, query: str) -> Output:
    """Run an agent on a tier's model. Every call goes through here."""
    # TODO 4: add this run's usage to `spent[tier]`, even if the run fails.
    return (await agent.run(query, model=tier.model)).output


def report() -> None:
    rows = [(tier.name, usage, tier.cost(usage)) for tier, usage in spent.items() if usage.requests]
    rows.append(("total", sum(spent.values(), RunUsage()), sum(cost for *_, cost in rows)))
    for name, usage, cost in rows:
        print(f"[usage] {name}  calls {usage.requests}  tokens {usage.total_tokens}  ${cost:.6f}")
    if unpriced := [tier.name for tier, usage in spent.items() if usage.requests and usage.cost is None]:
        print(f"[usage] stand-in prices: {', '.join(unpriced)}")


async def handle(query: str, strategy: Strategy = "auto") -> str:
    if strategy not in get_args(Strategy):
        raise ValueError(f"There is no strategy {strategy!r}. Choose from: {', '.join(get_args(Strategy))}.")
    try:
        tier, why = await choose(query, strategy, TIERS)
        print(f"[route] {tier.name}  {strategy}: {why}")
    except AgentRunError as error:  # the grader's model failed, but another tier may still answer
        tier = max(TIERS, key=lambda tier: tier.strength)
        print(f"[route] {tier.name} (fallback)  the grader failed with {type(error).__name__}")
    reply = await answer(query, tier)
    report()
    return reply


VARIANTS = {
    "always large": lambda query: ask(guide, LARGE, query),
    "always small": lambda query: ask(guide, SMALL, query),
    "routed": handle,
}

if __name__ == "__main__":
    run(handle, QUERIES)
