"""LSBO (Raineri 2020, algorithms 7 and 8): the candidates are a ball around the current point."""

import numpy as np
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored
from nextbest.optimize.contract import Problem
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.spaces.tried import Tried

MAX_WIDENINGS = 8
MAX_REPAIRED = 256


def untried_near(
    space: Grid, tried: Tried, centre: Tensor, radius: int, limit: int, rng: np.random.Generator
) -> Tensor:
    """The untried points of a ball, which widens while it has none; at last, any untried ones."""
    for _ in range(MAX_WIDENINGS):
        if len(points := tried.untried(space.ball(centre, radius, limit, rng))):
            return points
        if not tried.region.is_whole:
            # Widening alone might never reach a region that is thin, or far from the centre.
            sample = space.ball(centre, radius, min(limit, MAX_REPAIRED), rng)
            if len(points := tried.untried(tried.region.repair(sample, rng))):
                return points
        radius += max(1, radius // 2)
    return tried.sample_untried(limit, rng)


def score_ball(space: Grid, context: Context, radius: int) -> Scored:
    limit = context.affordable(context.work, context.scorer.work_per_point)
    points = untried_near(space, context.tried, context.current, radius, limit, context.rng)
    return context.score(points)


class LocalSearch:
    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space = space
        self._diameter = problem.options.diameter

    def __call__(self, context: Context) -> Scored:
        return score_ball(self._space, context, self._diameter)
