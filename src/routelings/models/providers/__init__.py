"""Models served by a provider over HTTP."""
