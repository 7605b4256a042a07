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

# TODO 1: these three policies are only sentences in a prompt. Replace them with entries of RULES, in this order,
# and remove "enterprise" from Category.
ROUTES["legal"] += "; every ticket that says lawyer, attorney, lawsuit, sue or legal action"
ROUTES["enterprise"] = "every ticket on the enterprise plan, whatever its topic"
ROUTES["technical"] += "; every ticket with an error code: E, a hyphen and four digits"
Category = Literal["billing", "technical", "account", "product", "general", "legal", "enterprise"]
RULES: list[Rule] = []

# TODO 2: this rule misroutes the last of QUERIES. Work out why, then remove the rule.
RULES.append(Rule("refund_keyword", "billing", lambda ticket: "refund" in ticket.text.lower()))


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
    # TODO 3: return at the first rule that matches. Call the classifier only if none does.
    decision = await classify_ticket(ticket)
    for rule in RULES:
        if rule.matches(ticket):
            decision = Decision(rule.route, rule.name)
    return decision


def print_layer_share() -> None:
    if ticket_count := decision_counts.total():
        rule_count = ticket_count - decision_counts[CLASSIFIER]
        print(f"[layers] rules decided {rule_count} of {ticket_count} ({rule_count / ticket_count:.0%})")


async def handle(query: str) -> str:
    decision = await decide_route(parse_ticket(query))

    # TODO 4: count this decision in `decision_counts`, under the name of the rule or classifier that made it.

    marker = " (fallback)" if decision.fallback else ""
    print(f"[route] {decision.route}{marker}  by {decision.decided_by}  {decision.reasoning}")
    print_layer_share()
    return (await specialists[decision.route].run(query)).output


if __name__ == "__main__":
    run(handle, QUERIES)
