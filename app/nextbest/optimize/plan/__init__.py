"""The way from the baseline to a better configuration, and how far to believe in it."""
