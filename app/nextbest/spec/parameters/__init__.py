"""The parameter types, and the scales that number each one's values."""
