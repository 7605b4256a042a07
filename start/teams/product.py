"""The product team's agent."""

from pydantic_ai import Agent
from routelings import model

import worlds

PROFILES = ["sales", "support"]
DESCRIPTION = worlds.DESK_ROUTES["product"]
EXAMPLES = worlds.DESK_EXAMPLES["product"]

agent = Agent(model, name="product_expert", instructions=worlds.DESK_POLICIES["product"])
