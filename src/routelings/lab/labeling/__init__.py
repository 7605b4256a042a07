"""Label an unlabelled export: clusters to name, then the most informative rows."""
