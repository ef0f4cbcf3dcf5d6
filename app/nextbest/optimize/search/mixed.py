"""The search of `bo`: a multistart optimisation that alternates with a discrete climb.

It samples, optimises the best samples along their relaxed axes, climbs, and optimises once more.
By default it optimises by gradient: L-BFGS, or SQP where there are rules to keep.
Shapes: b starts, m candidates, d axes.
"""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import Context, Scored
from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.budget import within
from nextbest.optimize.contract import Problem
from nextbest.optimize.models.base import on_host
from nextbest.optimize.search.borders import curved_axes
from nextbest.optimize.search.gradients import Ascents
from nextbest.optimize.search.local import MAX_ROUNDS, climb
from nextbest.optimize.search.quasi_newton import LENGTHS, maximize
from nextbest.optimize.search.relaxation import Relaxation
from nextbest.optimize.space.grid import Grid

FEW_SAMPLES, MANY_SAMPLES = 192, 384
"""Of each kind: anywhere in the region, and near the best results."""
SAMPLES_WORK = 2**18
"""For each pick. As results make a score dearer, they also leave less for a sample to find."""
SAMPLES_SHARE = 16
"""The most of the work that each kind gets: one part in so many."""
STARTS = 3
"""From each kind, and one more for each further pick."""
MAX_STARTS = 16
MIN_REACH, MAX_REACH = 1e-4, 0.3
"""How far from a result its samples lie, as shares of the ranges."""
SAME, APART = 1e-7, 1e-2
"""How far a candidate must lie from a result, and from the others under evaluation with it."""
MAX_AVOIDED = 256
MIN_JUMP = 0.03
"""Of a continuous range. Beside a gradient, a climb is only of use there to reach another peak."""

CLIMBERS = (6, 4, 2, 2)
"""How many ascents take each of the first steps. Only the highest takes the others."""
MIN_STEPS, MAX_STEPS = 7, 16
"""Between them, one for each axis that moves: L-BFGS learns one curvature a step."""
MIN_UNIT, MAX_UNIT = 1e-5, 0.1
MAX_CONSTRAINED = 128
"""Axes that move under rules, where a step takes cubic time."""


class MultistartSearch(ABC):
    converges = False
    """Whether it leaves nothing to gain nearby along continuous axes."""

    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space = space
        self._relaxation = Relaxation(space, problem)
        self._continuous_spans = space.tensor(space.continuous * self._relaxation.spans)

    def __call__(self, context: Context) -> Scored:
        relaxation, acquisition, rng = self._relaxation, context.acquisition, context.rng
        affordable = context.affordable(context.work // SAMPLES_SHARE, acquisition.work_per_point)
        wanted = context.picks * SAMPLES_WORK // acquisition.work_per_point
        count = min(affordable, within(wanted, FEW_SAMPLES, MANY_SAMPLES))
        samples = [context.tried.sample_untried(count, rng), self._near_starts(context, count)]
        samples[1] = context.tried.untried(samples[1])
        # Scored at once, so that a sampler which draws at its first points sees both kinds.
        found = context.score(torch.cat(samples))
        is_near = torch.arange(len(found), device=self._space.device) >= len(samples[0])
        starts = min(STARTS + context.picks - 1, MAX_STARTS)
        best = Scored.join(found[is_near].best(starts), found[~is_near].best(starts))

        relaxed, wide = relaxation.relaxed, relaxation.wide
        optima = self._optimise(context, best, relaxed) if relaxed.any() else None
        found = self._joined(context, found, optima)
        if optima is None:
            return self._without_near_repeats(context, climb(self._space, context, found))
        # Rounding takes a short axis off its peak, and the wide ones should then follow it.
        is_settled = self.converges and (wide == relaxed).all()
        if not wide.all():
            before, least = found.scores.max(), MIN_JUMP * self._continuous_spans * self.converges
            # Leaps halve what is left to change, and an ascent does the rest.
            rounds = (
                int((~wide).sum()).bit_length() if self.converges and wide.any() else MAX_ROUNDS
            )
            found = climb(self._space, context, found, least, rounds)
            is_settled &= bool(found.scores.max() <= before)
        if wide.any() and not is_settled:
            found = self._joined(context, found, self._optimise(context, found.best(1), wide))
        return self._without_near_repeats(context, found)

    @abstractmethod
    def _optimise(self, context: Context, starts: Scored, axes: Flags) -> Tensor | None:
        """(m, d) better points, which differ from a start on the (d,) axes only.

        None if the acquisition function doesn't lend itself to it.
        """

    def _near_starts(self, context: Context, count: int) -> Tensor:
        """A converging search's peaks are too narrow for random points to find."""
        space, relaxation, rng = self._space, self._relaxation, context.rng
        parents = context.starts
        if not relaxation.wide.all():
            steps = space.neighbours(parents, count // 2, rng)
            parents = torch.cat([parents, steps])
        if relaxation.wide.any():
            # Half of them come from the very best.
            picked = rng.integers(len(parents), size=count) * rng.integers(2, size=count)
            levels = relaxation.unrolled(parents)[picked]
            reach = MIN_REACH * (MAX_REACH / MIN_REACH) ** rng.random((count, 1))
            # From one axis to all of them: of very many, a change in all is never a gain.
            shares = float(relaxation.wide.sum()) ** -rng.random((count, 1))
            draws = np.where(relaxation.wide, rng.random(levels.shape), np.inf)
            moved = draws <= np.maximum(shares, draws.min(1, keepdims=True))
            shifts = moved * reach * relaxation.spans * rng.standard_normal(levels.shape)
            parents = self._rounded(levels + shifts)
        return context.tried.region.repair(parents, rng)

    def _rounded(self, places: Values) -> Tensor:
        return self._space.tensor(self._relaxation.rounded(places))

    def _joined(self, context: Context, found: Scored, points: Tensor | None) -> Scored:
        if points is not None:
            new = context.tried.untried(context.tried.region.repair(points, context.rng))
            found = Scored.join(found, context.score(new)) if len(new) else found
        return found.untried(context.tried)

    def _without_near_repeats(self, context: Context, found: Scored) -> Scored:
        """Without those that all but repeat a good result, a pending point or a better candidate.

        A converged model's variance is mostly noise, which no pending point takes away.
        """
        if not self._space.continuous.any():
            return found
        is_new = torch.ones_like(found.scores, dtype=torch.bool)
        for others, share in ((context.starts, SAME), (context.pending[-MAX_AVOIDED:], APART)):
            for other in others:
                is_new &= ((found.points - other).abs() > share * self._continuous_spans).any(1)
        found = found[is_new] if is_new.any() else found
        if context.picks == 1:
            return found
        found = found.best(len(found))
        cells = (found.points / (APART * self._continuous_spans).clamp_min(1)).round()
        firsts = np.unique(cells.cpu().numpy(), axis=0, return_index=True)[1]
        return found[self._space.tensor(firsts)]


class GradientSearch(MultistartSearch):
    converges = True

    def _optimise(self, context: Context, starts: Scored, axes: Flags) -> Tensor | None:
        space, relaxation, acquisition = self._space, self._relaxation, context.acquisition
        points, clauses = starts.best(len(starts)).points, context.tried.region.clauses
        origins = relaxation.unrolled(points)
        moving = relaxation.moving(origins, axes)
        curved = curved_axes(clauses, space) if clauses else np.zeros_like(axes)
        # A border is followed with its discrete axes held, which the climb then changes.
        moving &= space.continuous | ~curved
        most = len(points)
        if len(relaxation.coefficients) or curved.any():
            columns = context.rng.permutation(np.flatnonzero(moving.any(0)))
            moving[:, columns[MAX_CONSTRAINED:]] = False
            most = within(MAX_CONSTRAINED**2 // max(1, len(columns)) ** 2, 1, most)
        if not (moving.any() and acquisition.is_differentiable):
            return None
        # The nearer to a result, the sharper the peak.
        nearness = on_host(space.distance(points, context.starts).amin(1))
        units = (nearness / 4).clip(MIN_UNIT, MAX_UNIT)[:, None] * relaxation.spans * moving
        bending = clauses if curved.any() else None
        ascents = Ascents(acquisition, relaxation, origins, units, bending)
        steps = within(int(moving.sum(1).max()), MIN_STEPS, MAX_STEPS)
        # A lone start is the best point after a climb, and near its peak already.
        counts = np.full(steps if len(points) > 1 else (steps + 1) // 2, context.picks)
        counts[: len(CLIMBERS)] = np.maximum(CLIMBERS, context.picks)
        counts = counts.clip(1, most)
        work = counts.cumsum() * len(LENGTHS) * acquisition.work_per_point
        counts = counts[: max(1, int(work.searchsorted(context.work)))]
        peaks = maximize(ascents.slopes, *ascents.bounds, counts.tolist())
        return self._rounded(ascents.places(np.arange(len(points)), peaks))
