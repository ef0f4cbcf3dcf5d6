"""Acquisition optimisers: each finds the untried points of a space that score best."""
