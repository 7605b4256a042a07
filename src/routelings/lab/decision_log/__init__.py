"""The log of routing decisions from `run` and the playground."""
