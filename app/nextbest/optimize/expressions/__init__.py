"""Parsed `expression` rules, and their evaluation on arrays. The service uses it too: no torch."""
