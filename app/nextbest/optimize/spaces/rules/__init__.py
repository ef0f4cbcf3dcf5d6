"""How a region keeps its rules. It is all done on the host, so every device gets the same points.

Shapes: m points, d free axes, k axes that occur in a sum, r sums.
"""
