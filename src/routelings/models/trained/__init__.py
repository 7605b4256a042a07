"""The trained classifier as a pydantic-ai model."""
