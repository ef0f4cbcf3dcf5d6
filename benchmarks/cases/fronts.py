"""The best known front of a problem, and hypervolumes."""

import numpy as np

from benchmarks.estimates import Floats
from nextbest.optimize.front import undominated
from nextbest.problems.problem import Levels
from nextbest.problems.trade_offs import TradeOff

RANDOM_CONFIGURATIONS = 500


def random_results(problem: TradeOff) -> dict[Levels, tuple[float, ...]]:
    """The same ones at every call."""
    shape = RANDOM_CONFIGURATIONS, len(problem.sizes)
    points = map(tuple, np.random.default_rng(0).integers(problem.sizes, size=shape).tolist())
    return {levels: problem.evaluate(levels) for levels in points}


def long_search(problem: TradeOff) -> Floats:
    """A front that no change of one parameter, at any of its points, adds to."""
    front = random_results(problem)
    seen = set(front)
    explored: set[Levels] = set()
    while True:
        points, values = list(front), np.array(list(front.values()))
        front = {points[row]: front[points[row]] for row in undominated(values)}
        centre = next((levels for levels in front if levels not in explored), None)
        if centre is None:
            return np.array(list(front.values()))
        explored.add(centre)
        for axis, size in enumerate(problem.sizes):
            for level in range(size):
                if (levels := (*centre[:axis], level, *centre[axis + 1 :])) not in seen:
                    seen.add(levels)
                    front[levels] = problem.evaluate(levels)


def hypervolume(values: Floats, reference: Floats) -> float:
    """Of what (n, c) values dominate above the reference, slice by slice along the last column."""
    values = values[(values > reference).all(axis=1)]
    values = values[np.argsort(-values[:, -1])]
    depths = -np.diff(values[:, -1], append=reference[-1])
    if len(reference) == 2:
        return float(depths @ (np.maximum.accumulate(values[:, 0]) - reference[0]))
    slices = [(depth, values[: row + 1, :-1]) for row, depth in enumerate(depths) if depth]
    return float(sum(depth * hypervolume(above, reference[:-1]) for depth, above in slices))
