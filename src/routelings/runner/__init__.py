"""Runs a router file in a child process and reports what it did as events."""
