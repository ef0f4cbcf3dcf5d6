"""What a candidate is worth, given the models."""
