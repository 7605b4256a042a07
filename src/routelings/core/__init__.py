"""Infrastructure for every layer: errors, files, the workspace, redaction and versioned storage."""
