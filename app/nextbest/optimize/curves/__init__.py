"""Learning curves: where a run will end, and whether it is worth going on. It needs no torch.

Values are sign-flipped, so more is better. docs/algorithms.md has the method.
"""
