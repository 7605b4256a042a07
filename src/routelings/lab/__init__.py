"""Experiments, router scaffolding, the playground and the decision log."""
