"""Build pydantic-ai models from model specs."""
