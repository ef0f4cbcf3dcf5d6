"""The thesis's searches (Raineri 2020): LSBO, algorithms 7 and 8, and GBO, algorithms 9 and 10."""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Context, Scored
from nextbest.optimize.contract import Problem
from nextbest.optimize.search.local import climb
from nextbest.optimize.space.graph import edges_between_axes, find_supernodes
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.tried import Tried

MAX_WIDENINGS = 8
MAX_REPAIRED = 256

REFINED_SHARE = 256
"""When children are only where a climb starts, they get this part of the work: one in so many."""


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
    limit = context.affordable(context.work, context.acquisition.work_per_point)
    points = untried_near(space, context.tried, context.current, radius, limit, context.rng)
    return context.score(points)


class BallSearch:
    """LSBO: the candidates are a ball around the current point."""

    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space = space
        self._diameter = problem.options.diameter

    def __call__(self, context: Context) -> Scored:
        return score_ball(self._space, context, self._diameter)


class GeneticSearch:
    """GBO: the candidates are the children of good points."""

    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space = space
        self._options = problem.options
        self._supernodes = find_supernodes(edges_between_axes(problem), space)

    def __call__(self, context: Context) -> Scored:
        if context.step % self._options.genetic_every:
            children = score_ball(self._space, context, radius=1)
        else:
            children = self._breed(context)
        return climb(self._space, context, children) if self._options.refine else children

    def _breed(self, context: Context) -> Scored:
        space, tried, rng = self._space, context.tried, context.rng
        work = context.work // (REFINED_SHARE if self._options.refine else 1)
        limit = context.affordable(work, context.acquisition.work_per_point)
        parents = torch.cat([context.starts, context.current[None], space.sample(1, rng)])
        mutants = space.neighbours(parents, limit, rng)
        crosses = space.crossover(parents, self._supernodes, limit, rng)
        children = tried.untried(tried.region.repair(torch.cat([mutants, crosses]), rng))
        if not len(children):
            return score_ball(space, context, radius=2)
        # Children come in scrambled order, so the first ones are a fair sample.
        return context.score(children[:limit])
