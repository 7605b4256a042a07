"""p14: rules before the model. An ordered table of predicates decides what it can; the classifier gets the rest."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.exceptions import OutputRetriesExceeded
from routelings import model, run

import worlds

# The prefix stands in for a lookup in the billing database. In production, never parse the plan from the text.
QUERIES = [
    "[enterprise] I forgot my password and cannot log in.",
    "You charged my card twice. Give the money back, or my lawyer will call.",
    "[pro] Downloading my invoice ends in E-1042.",
    "I am not asking for a refund. I only want the app to stop crashing.",
]


class Ticket(NamedTuple):
    plan: str  # "free", "pro" or "enterprise"
    text: str


class Rule(NamedTuple):
    name: str
    route: str
    matches: Callable[[Ticket], object]  # truthy if the rule applies


class Decision(NamedTuple):
    route: str
    decided_by: str  # a rule's name, or CLASSIFIER
    reasoning: str = ""
    fallback: bool = False


CLASSIFIER = "classifier"

ROUTES = {**worlds.DESK_ROUTES, "legal": "threats of legal action, courts, and breach of contract"}

Category = Literal["billing", "technical", "account", "product", "general", "legal"]
LEGAL_TERMS = re.compile(r"\b(lawyer|attorney|lawsuit|sue|legal action)\b", re.IGNORECASE)
ERROR_CODE = re.compile(r"\bE-\d{4}\b")
RULES = [  # highest priority first
    Rule("legal_threat", "legal", lambda ticket: LEGAL_TERMS.search(ticket.text)),
    Rule("enterprise_plan", "enterprise", lambda ticket: ticket.plan == "enterprise"),
    Rule("error_code", "technical", lambda ticket: ERROR_CODE.search(ticket.text)),
]

# No rule on a topic word such as "refund": it also matches the tickets that negate or quote the word.


class Triage(BaseModel):
    reasoning: str
    category: Category


triage = Agent(
    model,
    name="triage",
    output_type=Triage,
    instructions=f"Pick the best category for the support ticket.\n{worlds.describe(ROUTES, worlds.DESK_EXAMPLES)}",
    model_settings={"timeout": 20},
)

POLICIES = {
    **worlds.DESK_POLICIES,
    "legal": "You take messages for the legal team. In one sentence, say that they reply within two business days.",
    "enterprise": "You are this customer's account manager. In two sentences, confirm the request and offer a call.",
}
specialists = {label: Agent(model, name=f"{label}_expert", instructions=policy) for label, policy in POLICIES.items()}

decision_counts: Counter[str] = Counter()  # by `Decision.decided_by`, since the file was loaded


def parse_ticket(query: str) -> Ticket:
    prefix = re.match(r"\[(pro|enterprise)\] ", query)
    return Ticket(plan=prefix[1] if prefix else "free", text=query)


async def classify_ticket(ticket: Ticket) -> Decision:
    try:
        verdict = (await triage.run(ticket.text)).output
    except OutputRetriesExceeded:  # a bad key, a timeout or an outage must propagate
        return Decision("general", CLASSIFIER, "no usable answer", fallback=True)
    return Decision(verdict.category, CLASSIFIER, verdict.reasoning)


async def decide_route(ticket: Ticket) -> Decision:
    for rule in RULES:
        if rule.matches(ticket):
            return Decision(rule.route, rule.name)
    return await classify_ticket(ticket)


def print_layer_share() -> None:
    if ticket_count := decision_counts.total():
        rule_count = ticket_count - decision_counts[CLASSIFIER]
        print(f"[layers] rules decided {rule_count} of {ticket_count} ({rule_count / ticket_count:.0%})")


async def handle(query: str) -> str:
    decision = await decide_route(parse_ticket(query))

    decision_counts[decision.decided_by] += 1

    marker = " (fallback)" if decision.fallback else ""
    print(f"[route] {decision.route}{marker}  by {decision.decided_by}  {decision.reasoning}")
    print_layer_share()
    return (await specialists[decision.route].run(query)).output


if __name__ == "__main__":
    run(handle, QUERIES)
