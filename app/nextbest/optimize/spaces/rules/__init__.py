"""How a region keeps its rules. It is all done on the host, so every device gets the same points.

Shapes: m points, d free axes, k axes that occur in a sum, r sums.
A *sum* is a linear rule. A level's *rank* is its place among the levels that its axis may take, and
in a sum its *number* is the parameter's value there.
"""
