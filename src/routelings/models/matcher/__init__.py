"""The matcher: a model that selects the label whose description is most similar to the query."""
