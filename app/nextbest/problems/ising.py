"""An Ising spin glass on a square grid: nothing but pairs, and many local optima."""

import itertools

import numpy as np

from nextbest.problems.problem import Levels, Problem, numbered
from nextbest.problems.streams import stream


def ising_grid(seed: int, side: int = 6) -> Problem:
    """Maximise the sum of J s s' over neighbouring spins, each J being standard normal.

    The couplings' random signs already put the optimum anywhere. The grid is not given as a graph:
    the problem is there to test how a method does when it must find the pairs for itself.
    """
    rng = stream(seed)
    across, down = rng.normal(size=(side, side - 1)), rng.normal(size=(side - 1, side))

    def evaluate(bits: Levels) -> float:
        spins = 2 * np.reshape(bits, (side, side)) - 1
        in_rows = (across * spins[:, :-1] * spins[:, 1:]).sum()
        return float(in_rows + (down * spins[:-1] * spins[1:]).sum())

    def optimum() -> float:
        """Exact, by dynamic programming: a row meets only the rows next to it."""
        rows = np.array(list(itertools.product((-1, 1), repeat=side)))
        within = across @ (rows[:, :-1] * rows[:, 1:]).T
        best_ending_in = within[0]
        for couplings, own in zip(down, within[1:], strict=True):
            between = (rows * couplings) @ rows.T
            best_ending_in = own + (best_ending_in + between).max(axis=1)
        return float(best_ending_in.max())

    return Problem(numbered("spin", side * side, 2), evaluate, optimum, best_is_proven=True)
