"""Naive BO (Raineri 2020, section 6.3.1): search as if levels were continuous, then round.

Unordered axes have nothing between their levels, so each ascent keeps those of its start.
Shapes: b ascents, d axes.
"""

import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored, rank
from nextbest.optimize.contract import Problem
from nextbest.optimize.search.ascent import affordable_steps, ascend
from nextbest.optimize.search.context import Context
from nextbest.optimize.search.local import untried_near
from nextbest.optimize.spaces.grid import Grid

MAX_SAMPLED = 512
ASCENTS = 8
MAX_STEPS = 40
MAX_NEAR = 1024
MARGIN = 1e-6
"""Keeps an ascent off the end levels: exactly on a level, the graph kernel jumps a little."""


class NaiveSearch:
    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space = space
        # Two tasks count as ordered, like any two levels, but nothing lies between them.
        is_task = (space.free == space.width - 1) & (problem.tasks is not None)
        self._ordered = space.tensor(space.ordered & ~is_task)
        self._spans = space.tensor(space.sizes - 1).double()

    def __call__(self, context: Context) -> Scored:
        """The untried points nearest to the highest position found, one for each pick."""
        space, tried, rng = self._space, context.tried, context.rng
        peaks = self._ascend(context, self._starts(context))
        peak = peaks[rank(context.scorer.positions(peaks))[0]]
        limit = min(MAX_NEAR, context.affordable(context.work, space.dimension))
        rounded = peak.round().long()
        # A ball that is too large to list is sampled, and may then lack its own centre.
        near = torch.cat([rounded[None], untried_near(space, tried, rounded, 2, limit, rng)])
        near = tried.untried(near)
        return context.score(near[rank(-space.distance(peak[None], near)[0])[: context.picks]])

    def _starts(self, context: Context) -> Tensor:
        """(b, d) the best of some random positions."""
        space, scorer = self._space, context.scorer
        count = min(MAX_SAMPLED, context.affordable(context.work // 16, scorer.work_per_point))
        shares = context.rng.random((count, space.dimension))
        levels = space.from_unit_cube(shares)
        positions = torch.where(self._ordered, space.tensor(shares) * self._spans, levels)
        return positions[rank(scorer.positions(positions))[:ASCENTS]]

    def _ascend(self, context: Context, starts: Tensor) -> Tensor:
        """(b, d) positions."""
        if not self._ordered.any():
            return starts

        def positions(shares: Tensor) -> Tensor:
            return torch.where(self._ordered, shares.view_as(starts) * self._spans, starts)

        start = (starts / self._spans).flatten().cpu().numpy()
        bounds = scipy.optimize.Bounds(MARGIN, 1 - MARGIN)
        return ascend(
            context, positions, start, bounds, affordable_steps(context, starts, MAX_STEPS)
        )
