"""Export a trained router as a package that needs no routelings."""
