"""A best known value for a problem that offers no short cut to its optimum."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from nextbest.problems.problem import Levels


def coordinate_search(
    evaluate: Callable[[Levels], float], sizes: Sequence[int], starts: int
) -> float:
    """The highest peak reached from random starts by giving each parameter its best level."""
    rng = np.random.default_rng(0)
    # Climbs merge as they near a peak, so most of their last steps are repeats.
    value_of = cache(evaluate)

    def climb(levels: Levels) -> float:
        reached = -np.inf
        while value_of(levels) > reached:
            reached = value_of(levels)
            for index in rng.permutation(len(sizes)):
                before, after = levels[:index], levels[index + 1 :]
                line = [(*before, level, *after) for level in range(sizes[index])]
                levels = max(line, key=value_of)
        return reached

    return max(climb(tuple(rng.integers(sizes).tolist())) for _ in range(starts))
