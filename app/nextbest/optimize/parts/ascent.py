"""Coordinate ascent on tables, many axes at a time, within the limits on levels and changes."""

from bisect import bisect_left

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.contract import Problem
from nextbest.optimize.parts.basis import Basis
from nextbest.optimize.parts.tables import Tables

MAX_OPTIONS = 24
NEAR_OPTIONS = 8
"""Of a long axis's options, so many lie close to its present level."""
MAX_ROUNDS, MAX_EXCHANGES = 40, 6
MIN_GAIN = 1e-7
"""As a share of a typical effect. Less may be rounding."""


class LevelOptions:
    """The levels that the rules leave each axis."""

    def __init__(self, problem: Problem, basis: Basis) -> None:
        self._space = basis.space
        allowed = problem.rules.levels
        self._choices = [allowed.get(i, range(axis.size)) for i, axis in enumerate(problem.axes)]
        self._long = [i for i, levels in enumerate(self._choices) if len(levels) > MAX_OPTIONS]
        count = min(MAX_OPTIONS, max(map(len, self._choices)))
        self._table = np.array([np.resize(levels[:count], count) for levels in self._choices])

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def around(self, point: Tensor, rng: np.random.Generator) -> Tensor:
        """(L, w) every level of a short axis, and a sample of a long one's, ends included."""
        table, present = self._table.copy(), point.tolist()
        spread, signs = MAX_OPTIONS - NEAR_OPTIONS - 2, (-1) ** np.arange(NEAR_OPTIONS)
        for axis in self._long:
            levels = self._choices[axis]
            last = len(levels) - 1
            far = (np.arange(spread) + rng.random()) / spread * last
            steps = signs * np.ceil(last / spread * rng.random(NEAR_OPTIONS) ** 2)
            ranks = np.concatenate([[0, last], far, bisect_left(levels, present[axis]) + steps])
            table[axis] = [levels[rank] for rank in ranks.round().clip(0, last).astype(np.int64)]
        return self._space.tensor(table.T)


class Ascent:
    def __init__(self, tables: Tables, options: Tensor, problem: Problem) -> None:
        self.tables, self._basis = tables, tables.basis
        self._max_changes = problem.rules.max_changes
        self._baseline = None
        if self._max_changes is not None:
            self._baseline = self._basis.space.tensor(np.array(problem.baseline))
            options = torch.vstack([self._baseline, options])
        self.options = options
        """(L, w) Where changes are limited, the baseline comes first."""
        self._features = self._basis(options)
        self._min_gain = MIN_GAIN * tables.effects.abs().mean()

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
