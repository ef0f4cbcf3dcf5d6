"""Coordinate ascent on an additive draw, many axes at a time, backing off where a limit is near.

Inside an ascent, points have a level for every axis, like the tables'.
Shapes: w axes, d of them free; L options for an axis's level; m points.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.additive import PRICINGS, AdditiveThompson
from nextbest.optimize.acquisition.base import Context, Scored
from nextbest.optimize.arrays import Values
from nextbest.optimize.contract import Problem
from nextbest.optimize.models.additive.tables import Tables, weighted_sum
from nextbest.optimize.search.local import climb_permutations
from nextbest.optimize.space.grid import Grid, Moves
from nextbest.optimize.space.permutation import PermutationSpace

MAX_OPTIONS = 24
NEAR_OPTIONS = 8
"""Of a long axis's options, so many lie close to its present level."""
MAX_ROUNDS, MAX_EXCHANGES = 40, 6
MIN_RISE = 1e-7
"""As a share of a typical effect. Less may be rounding."""
PRICE_RANGE = 4.0
"""The price of a limit is bisected within this of 0 in its logarithm."""
NEARBY = 64
POINTS_PER_PATH = 24
"""How many points are looked at, on a path that changes many axes."""
MAX_RETREATS = 3
SLIGHT_RISK = math.log(0.9)
MOVES_PER_CHUNK = 2**12

Measure = Callable[[Tensor], Tensor]


class CoordinateSearch:
    def __init__(self, space: Grid, problem: Problem) -> None:
        self._space, self._problem, allowed = space, problem, problem.rules.levels
        self._choices = [allowed.get(i, range(axis.size)) for i, axis in enumerate(problem.axes)]
        held = [axis for each in problem.permutations for axis in each]
        self._held = np.array(held + [space.width - 1] * (problem.tasks is not None), np.int64)
        """The axes that can't change alone: the positions of permutations, and the task."""
        for axis in self._held:
            self._choices[axis] = [0]
        self._long = [i for i, levels in enumerate(self._choices) if len(levels) > MAX_OPTIONS]
        count = min(MAX_OPTIONS, max(map(len, self._choices)))
        self._table = np.array([np.resize(levels[:count], count) for levels in self._choices])
        self.nbytes = self._table.nbytes

    def __call__(self, context: Context) -> Scored:
        acquisition, space, tried = context.acquisition, self._space, context.tried
        assert isinstance(acquisition, AdditiveThompson)
        paths = []
        for tables, start in acquisition.climbs:
            start = space.widen(tried.region.repair(start[None], context.rng)[0])
            ascent = self._ascent(tables, start, context.rng)
            paths.append(_Candidates(context, acquisition, ascent, start)())
        points = tried.untried(tried.region.repair(space.narrow(torch.cat(paths)), context.rng))
        found = context.score(points if len(points) else tried.sample_untried(NEARBY, context.rng))
        if not isinstance(space, PermutationSpace):
            return found
        return climb_permutations(space, replace(context, starts=found.best(1).points), found)

    def _ascent(self, tables: Tables, start: Tensor, rng: np.random.Generator) -> "Ascent":
        """Its options are every level of a short axis, and a sample of a long one's."""
        table, present = self._table.copy(), start.cpu().numpy()
        spread, signs = MAX_OPTIONS - NEAR_OPTIONS - 2, (-1) ** np.arange(NEAR_OPTIONS)
        for axis in self._long:
            levels = self._choices[axis]
            last = len(levels) - 1
            far = (np.arange(spread) + rng.random()) / spread * last
            steps = signs * np.ceil(last / spread * rng.random(NEAR_OPTIONS) ** 2)
            ranks = np.concatenate([[0, last], far, bisect_left(levels, present[axis]) + steps])
            table[axis] = [levels[rank] for rank in ranks.round().clip(0, last).astype(np.int64)]
        table[self._held] = present[self._held, None]
        problem, most = self._problem, self._problem.rules.max_changes
        if most is None:
            return Ascent(tables, self._space.tensor(table.T))
        live = np.array(problem.baseline)
        most -= sum((present[each] != live[each]).any() for each in problem.permutations)
        live[self._held] = present[self._held]
        return Ascent(tables, self._space.tensor(np.vstack([live, table.T])), int(most))


class Ascent:
    def __init__(self, tables: Tables, options: Tensor, max_changes: int | None = None) -> None:
        """`options` are (L, w). Where changes are limited, the baseline comes first."""
        self.tables, self.options, self._basis = tables, options, tables.basis
        self._max_changes = max_changes
        self._baseline = None if max_changes is None else options[0]
        self._features = self._basis(options)
        self._min_gain = MIN_RISE * tables.effects.abs().mean()

    def on(self, tables: Tables) -> "Ascent":
        return Ascent(tables, self.options, self._max_changes)

    def gains(self, point: Tensor) -> Tensor:
        """(L, w) of giving one axis each of its options."""
        features = self._basis(point)
        return ((self._features - features) * self.tables.slopes(features)).sum(2)

    def peak(self, start: Tensor) -> Tensor:
        """A (w,) point that no change or exchange improves. `start` must keep the limits."""
        if self._baseline is None:
            return self._climb(start)
        peaks = torch.stack([self._exchange(self._climb(each)) for each in (start, self._baseline)])
        return peaks[int(self.tables.gains(peaks, peaks[0])[1] > self._min_gain)]

    def may_change(self, point: Tensor) -> Tensor:
        """(w,) the axes that can be moved, all at once, without too many changes."""
        if self._baseline is None:
            return torch.ones_like(point, dtype=torch.bool)
        return point != self._baseline

    def _climb(self, point: Tensor) -> Tensor:
        """An axis moves if it still gains after its worst overlaps with those that gain more."""
        slots = self.tables.slots
        for _ in range(MAX_ROUNDS):
            gains, best = self.gains(point).max(0)
            order = gains.argsort(descending=True, stable=True)
            moving = (gains > self._min_gain) & self._affordable(point, order)
            if not moving.any():
                break
            wanted = torch.where(moving, self.options.gather(0, best[None])[0], point)
            overlaps = self.tables.overlaps(self._basis(wanted) - self._basis(point))
            ranks = order.argsort()
            later = torch.where(ranks[slots] > ranks[:, None], slots, slots[:, :1])
            sure = gains.index_add(0, later.flatten(), overlaps.clamp_max(0).flatten())
            point = torch.where(sure > self._min_gain, wanted, point)
        return point

    def _affordable(self, point: Tensor, order: Tensor) -> Tensor:
        """(w,) the changed axes, and as many of the first others in `order` as may be added."""
        changed = self.may_change(point)
        if self._max_changes is None:
            return changed
        added = (~changed[order]).cumsum(0) <= self._max_changes - changed.sum()
        return changed | added[order.argsort()]

    def _exchange(self, point: Tensor) -> Tensor:
        """Undoes the changes that are worth less than some that had no room, and climbs again."""
        assert self._baseline is not None
        for _ in range(MAX_EXCHANGES):
            gains, changed = self.gains(point), self.may_change(point)
            worth, order = (-gains[0]).masked_fill(~changed, torch.inf).sort(stable=True)
            offers = gains.amax(0).masked_fill(changed, 0).sort(descending=True).values
            count = int((offers > worth + self._min_gain).sum())
            # Offers may spoil each other, so if all of them together fail, the best is tried alone.
            for undone in [order[:count], order[:1]][:count]:
                other = self._climb(point.index_copy(0, undone, self._baseline[undone]))
                if self.tables.gains(other[None], point) > self._min_gain:
                    point = other
                    break
            else:
                break
        return point


class _Candidates:
    """Points near one ascent's peak, and on the way from there to what keeps the limits."""

    def __init__(
        self, context: Context, acquisition: AdditiveThompson, ascent: Ascent, start: Tensor
    ) -> None:
        self._context, self._acquisition = context, acquisition
        self._ascent, self._start, self._basis = ascent, start, acquisition.basis
        self._space, self._sums = context.tried.region.space, context.tried.region.sums

    def __call__(self) -> Tensor:
        """(m, w)"""
        context, has_risks = self._context, bool(self._acquisition.models.feasibility)
        peaks = self._priced_peaks()
        peak = peaks[-1]
        is_clear = not context.tried.contains(self._space.narrow(peak[None]))
        if is_clear and len(peaks) == context.picks == 1 and not self._excess_risk(peaks) > 0:
            return peaks

        paths = [peaks, self._nearby(peak)]
        if self._sums:
            paths.append(self._retreat(peak, self._excess, self._excess_relief))
            peak = paths[-1][-1]
            paths.append(self._nearby(peak))
        if has_risks:
            paths.append(self._retreat(peak, self._excess_risk, self._risk_relief))
        if self._sums or has_risks:
            paths += [self._advance(peak), self._nearby(self._start)]
        return torch.cat(paths)

    def _priced_peaks(self) -> Tensor:
        """(m, w) Where the peak breaks a bound on an additive metric, that metric joins the tables
        at a price: a Lagrange multiplier. The last peak is the cheapest that clears all limits."""
        ascent, limits = self._ascent, self._acquisition.limits
        peaks = [ascent.peak(self._start)]
        if self._acquisition.are_cleared(self._space.narrow(peaks[0])).all():
            return peaks[0][None]
        logs, safest = np.zeros(len(limits)), None
        for nth in range(1, PRICINGS + 1):
            prices = np.exp(logs) - math.exp(-PRICE_RANGE * (1 - 2 ** (1 - PRICINGS)))
            terms = [
                (price * limit.sign, limit.tables)
                for price, limit in zip(prices.tolist(), limits, strict=True)
            ]
            peaks.append(ascent.on(weighted_sum([(1, ascent.tables), *terms])).peak(self._start))
            cleared = self._acquisition.are_cleared(self._space.narrow(peaks[-1]))
            safest = peaks[-1] if cleared.all() else safest
            logs += np.where(cleared, -1, 1) * PRICE_RANGE / 2**nth
        return torch.stack([*peaks, peaks[-1] if safest is None else safest])

    def _nearby(self, point: Tensor) -> Tensor:
        """The best single changes, and some pairs and triples of them."""
        options, width = self._ascent.options, len(point)
        gains = self._ascent.gains(point).masked_fill(options == point, -torch.inf).flatten()
        best = gains.argsort(descending=True, stable=True)[: NEARBY // 2]
        draws = self._context.rng.integers(len(best), size=(2, len(best)))
        singles = point.repeat(len(best), 1)
        singles.scatter_(1, best[:, None] % width, options.flatten()[best, None])
        mixed = singles.clone()
        for nth, others in enumerate(self._space.tensor(draws)):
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
        return torch.where(order.argsort() < self._space.tensor(counts), goal, start)

    def _excess_risk(self, points: Tensor) -> Tensor:
        feasibility = self._acquisition.log_feasibility(self._space.narrow(points))
        return (SLIGHT_RISK - feasibility).clamp_min(0)

    def _risk_relief(self, point: Tensor) -> Tensor:
        space, tasks = self._space, self._acquisition.models.tasks
        base, options = space.narrow(point[None]), space.narrow(self._ascent.options)
        differs = options != base
        axes, levels = differs.nonzero()[:, 1], options[differs]
        # From the same setting on every member of the blend.
        bases = tasks.on_members(base, self._acquisition.blend)[0]
        judge, logs = self._acquisition.models.log_feasibility, []
        for some, theirs in zip(
            *(torch.split(x, MOVES_PER_CHUNK) for x in (axes, levels)), strict=True
        ):
            moves = Moves(bases, some, theirs.expand(len(bases), -1))
            logs.append(judge(moves).view(len(bases), -1).sum(0))
        eased = torch.cat(logs) - judge(bases).sum()
        return space.widen(torch.zeros_like(options).double().masked_scatter(differs, eased))

    def _excess(self, points: Tensor) -> Tensor:
        return self._space.tensor(abs(self._overshoots(points)).sum(1))

    def _excess_relief(self, point: Tensor) -> Tensor:
        sums, space = self._sums, self._space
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
        totals = sums.totals_at(self._space.narrow(points).cpu().numpy())
        overshoots: Values = (totals - totals.clip(sums.low, sums.high)) / sums.reach
        return overshoots
