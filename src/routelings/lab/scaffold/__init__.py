"""Generate a router file from labelled cases."""
