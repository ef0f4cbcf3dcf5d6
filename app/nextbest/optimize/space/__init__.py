"""What can be suggested: sampling, moves, crossover, and the rules that points keep.

Rules are kept on the host, so every device gets the same points.
"""
