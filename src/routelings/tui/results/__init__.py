"""Widgets that show a run's routes, answers and traces."""
