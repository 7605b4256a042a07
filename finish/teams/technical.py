"""The engineering team's agent."""

from pydantic_ai import Agent
from routelings import model

import worlds

PROFILES = ["support"]
DESCRIPTION = worlds.DESK_ROUTES["technical"]
EXAMPLES = worlds.DESK_EXAMPLES["technical"]

agent = Agent(model, name="technical_expert", instructions=worlds.DESK_POLICIES["technical"])
