"""Changing a running study, and judging its trials again."""
