"""Text classification with no dependency on the rest of routelings."""
