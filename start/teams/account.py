"""The security team's agent."""

from pydantic_ai import Agent
from routelings import model

import worlds

PROFILES = ["support"]
DESCRIPTION = worlds.DESK_ROUTES["account"]
EXAMPLES = worlds.DESK_EXAMPLES["account"]

agent = Agent(model, name="account_expert", instructions=worlds.DESK_POLICIES["account"])
