"""The challenges, their checks, and the learner's workspace."""
