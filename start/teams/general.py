"""The front desk. It is in every profile, so that each has a catch-all."""

from pydantic_ai import Agent
from routelings import model

import worlds

PROFILES = ["sales", "staff", "support"]
DESCRIPTION = worlds.DESK_ROUTES["general"]
EXAMPLES = worlds.DESK_EXAMPLES["general"]

agent = Agent(model, name="general_expert", instructions=worlds.DESK_POLICIES["general"])
