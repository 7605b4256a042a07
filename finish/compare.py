"""p9: is routing worth it? The same desk built three ways, for `routelings bench` to compare."""

from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models import Model
from routelings import model, run, small_model

import worlds

QUERIES = [ticket.text for ticket in (worlds.API_403, worlds.SINGLE_SIGN_ON)]

# The facts of worlds.DESK_POLICIES. A small model ignores a policy, but can quote a short article.
ARTICLES = {
    "billing": "Help article: We refund any charge within 30 days, and the money arrives in 5 to 7 business days. "
    "Invoices are under Settings > Billing. We can escalate to a manager.",
    "technical": "Help article: For a crash, use safe mode. A 403 means that the key lacks a scope. "
    "Send us your version and the logs under Settings > Diagnostics.",
    "account": "Help article: A reset link lasts 60 minutes and may land in the spam folder. "
    "Backup codes and active sessions are under Settings > Security. We verify identity first.",
    "product": "Help article: Single sign-on uses SAML on the Enterprise plan. Reports export as CSV or PDF. "
    "Recurring tasks are under Automations. See docs.example.com.",
    "general": "Help article: We are open Monday to Friday. Jobs are at example.com/careers, "
    "and the press writes to press@example.com.",
}


class Triage(BaseModel):
    reasoning: str
    category: Literal["billing", "technical", "account", "product", "general"]


TASK = "Pick the single best category for the support ticket."

triage = Agent(
    name="triage",
    output_type=Triage,
    instructions=f"{TASK}\n{worlds.describe(worlds.DESK_ROUTES, worlds.DESK_EXAMPLES)}",
)

specialists = {label: Agent(model, name=f"{label}_expert", instructions=article) for label, article in ARTICLES.items()}


def build_prompt(query: str) -> str:
    return f"A customer asks: {query}\nWhat does the help article say? Quote it."


async def route(query: str, classifier: Model) -> str:
    """Classify on the given model; the specialist always answers on the main one."""
    verdict = (await triage.run(query, model=classifier)).output
    print(f"[route] {verdict.category}  {verdict.reasoning}")
    return (await specialists[verdict.category].run(build_prompt(query))).output


async def handle(query: str) -> str:
    return await route(query, model)


# A fair baseline knows all that the specialists know, and gets the same prompt.
generalist = Agent(model, name="generalist", instructions="\n".join(ARTICLES.values()))


async def handle_alone(query: str) -> str:
    return (await generalist.run(build_prompt(query))).output


async def handle_small(query: str) -> str:
    return await route(query, small_model)


# The first one is the baseline that the others are measured against.
VARIANTS = {"generalist": handle_alone, "routing": handle, "routing, small classifier": handle_small}

if __name__ == "__main__":
    run(handle, QUERIES)
