"""The finance team's agent."""

from pydantic_ai import Agent
from routelings import model

import worlds

PROFILES = ["sales"]
DESCRIPTION = worlds.DESK_ROUTES["billing"]
EXAMPLES = worlds.DESK_EXAMPLES["billing"]

agent = Agent(model, name="billing_expert", instructions=worlds.DESK_POLICIES["billing"])
