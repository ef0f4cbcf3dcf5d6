"""Finds untried candidates near the peak of a draw, backing off where a limit is in the way."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored
from nextbest.optimize.arrays import Values
from nextbest.optimize.contract import Problem
from nextbest.optimize.parts.ascent import Ascent, LevelOptions
from nextbest.optimize.parts.scorer import DrawScorer
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.grid import Moves

NEARBY = 64
POINTS_PER_PATH = 24
"""How many points are looked at, on a path that changes many axes."""
MAX_RETREATS = 3
SLIGHT_RISK = math.log(0.9)
MOVES_PER_CHUNK = 2**12

Measure = Callable[[Tensor], Tensor]


class PeakSearch:
    """One search. Its points have a level for every axis, up to the last moment."""

    def __init__(self, context: Context, options: LevelOptions, problem: Problem) -> None:
        assert isinstance(context.scorer, DrawScorer)
        self._context, self._scorer = context, context.scorer
        self._sums = context.tried.region.sums
        self._basis = self._scorer.tables.basis
        self._start = self._basis.widen(self._repaired(context.elite[:1])[0])
        self._ascent = Ascent(
            self._scorer.tables, options.around(self._start, context.rng), problem
        )

    def __call__(self) -> Scored:
        context, ascent = self._context, self._ascent
        peak = ascent.peak(self._start)
        free = self._basis.free
        narrow = peak[None, free]
        is_clear = not context.tried.contains(narrow) and self._scorer.costs(narrow) > SLIGHT_RISK
        if is_clear and context.picks == 1:
            return context.score(narrow)

        paths = [peak[None], self._nearby(peak)]
        if self._sums:
            paths.append(self._retreat(peak, self._excess, self._excess_relief))
            peak = paths[-1][-1]
            paths.append(self._nearby(peak))
        if self._scorer.risks:
            paths.append(self._retreat(peak, self._excess_risk, self._risk_relief))
        if self._sums or self._scorer.risks:
            paths += [self._advance(peak), self._nearby(self._start)]
        points = context.tried.untried(self._repaired(torch.cat(paths)[:, free]))
        if not len(points):
            points = context.tried.sample_untried(NEARBY, context.rng)
        return context.score(points)

    def _repaired(self, points: Tensor) -> Tensor:
        return self._context.tried.region.repair(points, self._context.rng)

    def _nearby(self, point: Tensor) -> Tensor:
        """The best single changes, and some pairs and triples of them."""
        options, width = self._ascent.options, len(point)
        gains = self._ascent.gains(point).masked_fill(options == point, -torch.inf).flatten()
        best = gains.argsort(descending=True, stable=True)[: NEARBY // 2]
        draws = self._context.rng.integers(len(best), size=(2, len(best)))
        singles = point.repeat(len(best), 1)
        singles.scatter_(1, best[:, None] % width, options.flatten()[best, None])
        mixed = singles.clone()
        for nth, others in enumerate(self._basis.space.tensor(draws)):
            merged = torch.where(singles[others] != point, singles[others], mixed)
            mixed[:: nth + 1] = merged[:: nth + 1]
        return torch.cat([singles, mixed])

    def _advance(self, goal: Tensor) -> Tensor:
        """Points on the way from the start, which is safe, the most gainful changes first."""
        tables, features = self._ascent.tables, self._basis(self._start)
        gains = ((self._basis(goal) - features) * tables.slopes(features)).sum(1)
        return self._path(self._start, goal, gains)

    def _retreat(self, point: Tensor, violation: Measure, relief: Measure) -> Tensor:
        """Points on the way to the first that is within the limits, which comes last.

        `violation` is (m,), and 0 within them; `relief` (L, w) by how much an option eases it.
        """
        ascent, paths = self._ascent, [point[None]]
        for _ in range(MAX_RETREATS):
            if not violation(point[None]) > 0:
                break
            eased = relief(point) * ascent.may_change(point)
            # Gains count as slight losses, or the least relief would come first.
            losses = (-ascent.gains(point)).clamp_min(1e-300)
            ratios, best = (eased.clamp_min(0).log() - losses.log()).max(0)
            levels = ascent.options.gather(0, best[None])[0]
            goal = torch.where(ratios > -torch.inf, levels, point)
            path = self._path(point, goal, ratios)
            paths.append(path[: int(violation(path).argmin()) + 1])
            point = paths[-1][-1]
        return torch.cat(paths)

    def _path(self, start: Tensor, goal: Tensor, merits: Tensor) -> Tensor:
        """Points that make more and more of the changes from `start` to `goal`, by (w,) merit."""
        changes = max(1, int((start != goal).sum()))
        order = merits.masked_fill(start == goal, -torch.inf).argsort(descending=True, stable=True)
        counts = np.unique(np.geomspace(1, changes, POINTS_PER_PATH).round())[:, None]
        return torch.where(order.argsort() < self._basis.space.tensor(counts), goal, start)

    def _excess_risk(self, points: Tensor) -> Tensor:
        return (SLIGHT_RISK - self._scorer.costs(points[:, self._basis.free])).clamp_min(0)

    def _risk_relief(self, point: Tensor) -> Tensor:
        free = self._basis.free
        base, options = point[None, free], self._ascent.options[:, free]
        axes = torch.arange(len(free), device=free.device).repeat(len(options))
        costs = []
        for start in range(0, len(axes), MOVES_PER_CHUNK):
            some = slice(start, start + MOVES_PER_CHUNK)
            moves = Moves(base, axes[some], options.reshape(1, -1)[:, some])
            each = [risk.cost(risk.process.at(moves)) for risk in self._scorer.risks]
            costs.append(torch.stack(each).sum(0))
        eased = (torch.cat(costs) - self._scorer.costs(base)).view_as(options)
        return self._basis.widen(eased * (options != base))

    def _excess(self, points: Tensor) -> Tensor:
        return self._basis.space.tensor(abs(self._overshoots(points)).sum(1))

    def _excess_relief(self, point: Tensor) -> Tensor:
        sums, space = self._sums, self._basis.space
        assert sums is not None
        axes = space.free[sums.columns]
        levels = torch.vstack([point, self._ascent.options]).cpu().numpy()[:, axes]
        numbers = sums.terms.numbers(sums.terms.allowed.ranks(levels))
        prices = sums.matrix.T @ (np.sign(self._overshoots(point[None])[0]) / sums.reach)
        relief = np.zeros(self._ascent.options.shape)
        relief[:, axes] = prices * (numbers[0] - numbers[1:])
        return space.tensor(relief)

    def _overshoots(self, points: Tensor) -> Values:
        """(m, sums) by how much each is over its limits, or under, as a share of its reach."""
        sums = self._sums
        assert sums is not None
        totals = sums.totals_at(points[:, self._basis.free].cpu().numpy())
        overshoots: Values = (totals - totals.clip(sums.low, sums.high)) / sums.reach
        return overshoots
