"""The search on additive draws: ascents, and ways back from their peaks where a limit is near.

Inside it, points have a level for every axis, like the tables'.
Shapes: w axes in B blocks, d of the axes free; L options for a block's levels; m points.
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
from nextbest.optimize.arrays import Levels, Values
from nextbest.optimize.contract import Problem
from nextbest.optimize.models.additive.basis import Basis
from nextbest.optimize.models.additive.tables import Tables, weighted_sum
from nextbest.optimize.search.ascent import Ascent, Budgets
from nextbest.optimize.search.local import climb_permutations
from nextbest.optimize.search.patches import climb_patches
from nextbest.optimize.space.grid import Grid, Moves
from nextbest.optimize.space.permutation import PermutationSpace
from nextbest.optimize.space.ratios import Ratios
from nextbest.optimize.space.terms import stretch_around

MAX_OPTIONS = 24
NEAR_OPTIONS = 8
"""Of a long axis's options, so many lie close to its present level."""
MAX_JOINT_OPTIONS = 128
"""Of a block. Where it has more, they are a sample."""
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
        self._counts = np.array([min(len(levels), count) for levels in self._choices])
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

    def _ascent(self, tables: Tables, start: Tensor, rng: np.random.Generator) -> Ascent:
        """An axis offers every level if it is short, and otherwise a sample."""
        table, present = self._table.copy(), start.cpu().numpy()
        spread, signs = MAX_OPTIONS - NEAR_OPTIONS - 2, (-1) ** np.arange(NEAR_OPTIONS)
        for axis in self._long:
            own = self._problem.axes[axis]
            levels = stretch_around(int(present[axis]), self._choices[axis], own)
            last = len(levels) - 1
            far = (np.arange(spread) + rng.random()) / spread * last
            steps = signs * np.ceil(last / spread * rng.random(NEAR_OPTIONS) ** 2)
            here = bisect_left(levels, present[axis])
            ranks = np.concatenate([[0, last], far, here + steps])
            if ratios := Ratios.of([own]):
                low, at, high = ratios.places(levels[0] + np.array([0, here, last]))
                places = np.concatenate(
                    [low + far / last * (high - low), at + steps / last * (high - low)]
                )
                ranks[2:] = ratios.positions(places) - levels[0]
            table[axis] = [levels[rank] for rank in ranks.round().clip(0, last).astype(np.int64)]
            table[axis] %= own.size
        table[self._held] = present[self._held, None]
        budgets = self._budgets(present)
        live = present if budgets is None else budgets.baseline.cpu().numpy()
        options = _joint_options(tables.basis, table, self._counts, np.array([present, live]), rng)
        options = options if budgets is None else np.vstack([live, present, options])
        return Ascent(tables, self._space.tensor(options), budgets)

    def _budgets(self, present: Levels) -> Budgets | None:
        """What is left of them once the held axes have taken their share."""
        problem, budgets = self._problem, self._problem.rules.budgets
        if not budgets:
            return None
        live = np.array(problem.baseline)
        costs = np.array([each.by_axis(len(present)) for each in budgets])
        firsts = [each.start for each in problem.permutations if (present != live)[each].any()]
        left = (np.array([each.most for each in budgets]) - costs[:, firsts].sum(1)).clip(0)
        live[self._held] = present[self._held]
        return Budgets(*map(self._space.tensor, (live, costs, left)))


def _joint_options(
    basis: Basis, table: Levels, counts: Levels, known: Levels, rng: np.random.Generator
) -> Levels:
    """(L, w) the combinations, in each block, of the first (w,) `counts` of a (w, l) table.

    Where those are too many, a sample has some axes as they are in either (2, w) known point.
    """
    if basis.is_plain:
        return table.T
    sizes = np.append(counts, 1)[basis.members]
    strides, totals = (sizes.cumprod(1) // sizes)[basis.blocks, basis.roles], sizes.prod(1)
    numbers = np.arange(min(totals.max(), MAX_JOINT_OPTIONS))[:, None]
    places, is_sampled = numbers // strides % counts, totals[basis.blocks] > MAX_JOINT_OPTIONS
    shape = len(numbers), np.count_nonzero(is_sampled)
    places[:, is_sampled] = rng.integers(counts[is_sampled], size=shape)
    options: Levels = table[np.arange(len(table)), places]
    stays = known[:, is_sampled][numbers[:, 0] % 2]
    options[:, is_sampled] = np.where(rng.random(shape) < 1 / 2, stays, options[:, is_sampled])
    return options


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
        context, has_risks = self._context, bool(self._acquisition.models.unguarded)
        peaks = self._priced_peaks(self._guarded_peak())
        peak = peaks[-1]
        is_clear = not context.tried.contains(self._space.narrow(peak[None]))
        is_clear = is_clear and len(peaks) == context.picks == 1
        if is_clear and not (has_risks and self._excess_risk(peaks) > 0):
            return peaks

        paths = [peaks, self._nearby(peak)]
        if self._sums:
            paths.append(self._retreat(peak, self._excess, self._excess_relief))
            peak = paths[-1][-1]
            paths.append(self._nearby(peak))
        if is_ruled_out := self._breaks_clauses(peak):
            peak = self._within_clauses(peak)
            paths += [peak[None], self._nearby(peak)]
        if has_risks:
            paths.append(self._retreat(peak, self._excess_risk, self._risk_relief))
        if self._sums or is_ruled_out or has_risks:
            paths += [self._advance(peak), self._nearby(self._start)]
        return torch.cat(paths)

    def _breaks_clauses(self, point: Tensor) -> bool:
        clauses, levels = self._context.tried.region.clauses, self._space.narrow(point[None])
        return clauses is not None and bool(clauses.broken(levels.cpu().numpy()).any())

    def _within_clauses(self, peak: Tensor) -> Tensor:
        """(w,) A repair is blind to gains, so it takes up only what patches leave broken."""
        space, region, rng = self._space, self._context.tried.region, self._context.rng
        assert region.clauses is not None
        peak = climb_patches(self._ascent, region.clauses, space, peak, rng)
        if not self._breaks_clauses(peak):
            return peak
        peak = space.widen(region.repair(space.narrow(peak[None]), rng)[0])
        return climb_patches(self._ascent, region.clauses, space, peak, rng)

    def _guarded_peak(self) -> Tensor:
        """(w,) under each of any penalties in turn. The last stays with the ascent."""
        peak, tables = self._start, self._ascent.tables
        for nth, penalty in enumerate(self._acquisition.turn.penalties or [None]):
            self._ascent = self._ascent.on(tables, penalty)
            peak = self._ascent.peak(peak, afresh=not nth)
        return peak

    def _priced_peaks(self, unpriced: Tensor) -> Tensor:
        """(m, w) Where the peak breaks a bound on an additive metric, that metric joins the tables
        at a price: a Lagrange multiplier. The last peak is the cheapest that clears all limits."""
        ascent, limits, peaks = self._ascent, self._acquisition.limits, [unpriced]
        if self._acquisition.are_cleared(self._space.narrow(peaks[0])).all():
            return peaks[0][None]
        penalty = next(reversed(self._acquisition.turn.penalties), None)
        start = peaks[0] if penalty else self._start
        logs, safest = np.zeros(len(limits)), None
        for nth in range(1, PRICINGS + 1):
            prices = np.exp(logs) - math.exp(-PRICE_RANGE * (1 - 2 ** (1 - PRICINGS)))
            terms = [
                (price * limit.sign, limit.tables)
                for price, limit in zip(prices.tolist(), limits, strict=True)
            ]
            peaks.append(ascent.on(weighted_sum([(1, ascent.tables), *terms]), penalty).peak(start))
            cleared = self._acquisition.are_cleared(self._space.narrow(peaks[-1]))
            safest = peaks[-1] if cleared.all() else safest
            logs += np.where(cleared, -1, 1) * PRICE_RANGE / 2**nth
        return torch.stack([*peaks, peaks[-1] if safest is None else safest])

    def _nearby(self, point: Tensor) -> Tensor:
        """The best single changes, and some pairs and triples of them."""
        options, basis = self._ascent.options, self._basis
        stays = ~basis.any_in_blocks(options != point)
        gains = self._ascent.gains(point).masked_fill(stays, -torch.inf).flatten()
        best = gains.argsort(descending=True, stable=True)[: NEARBY // 2, None]
        draws = self._context.rng.integers(len(best), size=(2, len(best)))
        moving = basis.block_of == best % basis.count
        singles = torch.where(moving, options[best[:, 0] // basis.count], point)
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
            eased = self._basis.sum_in_blocks(relief(point)) * ascent.are_free(point)
            # Gains count as slight losses, or the least relief would come first.
            losses = (-ascent.gains(point)).clamp_min(1e-300)
            ratios, best = (eased.clamp_min(0).log() - losses.log()).max(0)
            goal = ascent.taking(point, best, ratios > -torch.inf)
            path = self._path(point, goal, ratios)
            paths.append(path[: int(violation(path).argmin()) + 1])
            point = paths[-1][-1]
        return torch.cat(paths)

    def _path(self, start: Tensor, goal: Tensor, merits: Tensor) -> Tensor:
        """Points that make more and more of the changes from `start` to `goal`, by (B,) merit."""
        differs = self._basis.any_in_blocks(start != goal)
        order = merits.masked_fill(~differs, -torch.inf).argsort(descending=True, stable=True)
        counts = np.unique(np.geomspace(1, max(1, int(differs.sum())), POINTS_PER_PATH).round())
        is_made = order.argsort() < self._space.tensor(counts[:, None])
        return torch.where(is_made[:, self._basis.block_of], goal, start)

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
        judge, logs = self._acquisition.models.log_unguarded_feasibility, []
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
