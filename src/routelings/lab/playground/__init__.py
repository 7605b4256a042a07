"""The playground: single tickets, route previews, and prompt edits that leave the router file unchanged."""
