"""What a study's models say about it: what matters, how far to trust them, and when to stop."""
