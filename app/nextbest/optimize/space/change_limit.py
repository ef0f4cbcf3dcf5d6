"""Budgets on the changes from the baseline, for many points at once.

Shapes: m points, d free axes, j budgets.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.contract import Problem
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.terms import ALL, Which


@dataclass(frozen=True)
class ChangeLimit:
    ceilings: Values
    """(j,)"""
    costs: Values
    """(j, d)"""
    baseline: Levels
    """(d,)"""
    owners: Levels
    """(d,) the first axis of each one's parameter, which stands for it; -1 for the task."""

    @classmethod
    def of(cls, space: Grid, problem: Problem) -> Self | None:
        """Of the budgets that a point could exceed, if there are any."""
        budgets, free = problem.rules.budgets, space.free
        if not budgets:
            return None
        owners = np.arange(space.dimension)
        for axes in filter(len, (np.flatnonzero(np.isin(free, p)) for p in problem.permutations)):
            owners[axes] = axes[0]
        if problem.tasks:
            owners[free == space.width - 1] = -1
        ceilings = np.array([each.ceiling for each in budgets])
        costs = np.array([each.by_axis(space.width)[free] for each in budgets])
        binds = costs @ (owners == np.arange(space.dimension)) > ceilings
        if not binds.any():
            return None
        return cls(ceilings[binds], costs[binds], np.array(problem.baseline)[free], owners)

    @cached_property
    def is_plain(self) -> Flags:
        """(d,) whether an axis is a parameter by itself."""
        sizes = np.bincount(self.owners + 1)[self.owners + 1]
        plain: Flags = (self.owners >= 0) & (sizes == 1)
        return plain

    @cached_property
    def shares(self) -> Values:
        """(j, d) each cost as a share of its budget; 2 for any that is far beyond it."""
        ceilings = np.maximum(self.ceilings, np.finfo(np.float64).tiny)[:, None]
        shares: Values = np.minimum(self.costs, 2 * ceilings) / ceilings
        return shares

    def changed(self, points: Levels) -> Flags:
        """(m, d) A permutation that differs anywhere is one change, on its first axis."""
        differs: Flags = points != self.baseline
        if self.is_plain.all():
            return differs
        changed = differs & self.is_plain
        for first in np.unique(self.owners[~self.is_plain & (self.owners >= 0)]):
            changed[:, first] = differs[:, self.owners == first].any(axis=1)
        return changed

    def spare(self, points: Levels) -> Values:
        """(m, j) what is left of each budget."""
        spare: Values = self.ceilings - np.einsum("md,jd->mj", self.changed(points), self.costs)
        return spare

    def newest(self, points: Levels, rng: np.random.Generator) -> Levels:
        """(m,) the axis of each point's rarest change. Children share what they inherit."""
        changed = self.changed(points)
        commonness = changed.sum(axis=0) + rng.random(points.shape[1])
        newest: Levels = np.where(changed, commonness, np.inf).argmin(axis=1)
        return newest

    def trim(self, points: Levels, priorities: Values) -> Levels:
        """Each point with only those of its changes that it can afford: by (m, d) priorities."""
        changed = self.changed(points)
        kept = self.afforded(changed, priorities, np.tile(self.ceilings, (len(points), 1)))
        undone = (changed & ~kept)[:, self.owners] & (self.owners >= 0)
        return np.where(undone, self.baseline, points)

    def may_change(
        self, points: Levels, axes: Levels, urgent: Flags, rng: np.random.Generator
    ) -> Flags:
        """(m, k) the changed ones of k axes, and as many others as can be spared: urgent first."""
        changed = self.changed(points)[:, axes]
        priorities = urgent + rng.random(changed.shape)
        return changed | self.afforded(~changed, priorities, self.spare(points), axes)

    def afforded(
        self, wanted: Flags, priorities: Values, spare: Values, axes: Which = ALL
    ) -> Flags:
        """(m, k) the wanted changes of k axes that (m, j) `spare` pays for, by priority.

        One that is too dear is passed over, and cheaper ones may follow.
        """
        taken, spare, prices = np.zeros_like(wanted), spare.copy(), self.costs[:, axes]
        order = np.where(wanted, -priorities, np.inf).argsort(axis=1)
        # Where changes are only counted none is passed over, so the first few settle it.
        counts = spare.min(axis=1) if (prices == 1).all() else wanted.sum(axis=1)
        order = order[:, : int(counts.max(initial=0))]
        rows, waiting = np.arange(len(wanted)), np.take_along_axis(wanted, order, axis=1)
        while len(rows):
            fits = waiting.copy()
            for costs, left in zip(prices, spare[rows].T, strict=True):
                fits &= (costs[order] * waiting).cumsum(axis=1) <= left[:, None]
            places, ranks = fits.nonzero()
            taken[rows[places], order[places, ranks]] = True
            waiting &= ~fits
            for nth, costs in enumerate(prices):
                spare[rows, nth] -= np.bincount(places, costs[order[places, ranks]], len(rows))
                waiting &= costs[order] <= spare[rows, nth, None]
            going = waiting.any(axis=1)
            rows, order, waiting = rows[going], order[going], waiting[going]
        return taken
