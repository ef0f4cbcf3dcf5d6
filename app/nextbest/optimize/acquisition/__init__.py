"""What a candidate is worth, given a list of models."""
