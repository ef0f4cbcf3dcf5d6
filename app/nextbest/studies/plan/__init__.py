"""The change plan in the user's terms: its steps, stages, parts and message."""
