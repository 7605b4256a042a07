"""Score a router on labelled cases, and recommend changes."""
