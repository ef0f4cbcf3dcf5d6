"""The points of a space that keep a study's rules.

Shapes: m points, n rows of a history, d free axes, k axes that occur in a sum.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import Point, Problem
from nextbest.optimize.space.change_limit import ChangeLimit
from nextbest.optimize.space.clauses import Clauses
from nextbest.optimize.space.descent import Descent
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.listing import Listing
from nextbest.optimize.space.repair import Projection, Solver
from nextbest.optimize.space.scatter import Scatter
from nextbest.optimize.space.sums import Sums
from nextbest.optimize.space.terms import AllowedLevels, ranks_at
from nextbest.optimize.space.walk import Walk

REDRAWS = (8, 64)
REDRAWN_LEVELS = 2**15
KEPT_MOBILITY = 1e-4
"""An axis that is to be kept still moves if no other can."""
MIN_CHANGE = 2**10
"""In levels of a continuous axis. Less is a repair's rounding, and not worth a change."""


class Region:
    def __init__(self, space: Grid, problem: Problem, task: int | None = None) -> None:
        """With a `task`, only that task's points belong to it."""
        self.space = space
        self.task = task if problem.axes[-1].size > 1 else None
        rules, free = problem.rules, space.free
        self._accepts = rules.accepts
        self._choices: list[Sequence[int]] = [
            rules.levels.get(axis, range(problem.axes[axis].size)) for axis in free.tolist()
        ]
        self._limited = np.flatnonzero(list(map(len, self._choices)) != space.sizes)
        self._allowed = AllowedLevels([self._choices[column] for column in self._limited])
        self._permutations = [np.flatnonzero(np.isin(free, axes)) for axes in problem.permutations]
        baseline = None if problem.baseline is None else np.array(problem.baseline)[free]
        self._must_change = np.zeros(space.dimension, np.bool_)
        """The axes that may not stay at the baseline's level, as in a slice."""
        if baseline is not None:
            limited = self._limited.tolist()
            self._must_change[limited] = [int(baseline[c]) not in self._choices[c] for c in limited]
        live = None if self._must_change.any() else baseline
        self.sums = Sums(space, rules, self._choices, live) if rules.linear else None
        self.clauses = None
        if rules.expressions or rules.conditional:
            self.clauses = Clauses(space, problem, self._choices, live, self.sums)
        self.change_limit = ChangeLimit.of(space, problem)
        self.has_rules = bool(
            len(self._limited) or self.sums or self.clauses or self.change_limit or space.conditions
        )
        self.is_whole = not self.has_rules and self.task is None
        """Whether every point of the space belongs to it."""

    def on_task(self, task: int) -> "Region":
        """The same settings, on one of several tasks."""
        region = copy.copy(self)
        region.task, region.is_whole = task, False
        return region

    @property
    def work_per_repair(self) -> int:
        """Of one point."""
        sums = self.sums
        is_repaired = sums and not sums.is_infeasible and len(sums.columns)
        work = self._projection.work_per_point if is_repaired else 0
        return work + (self._descent.work_per_point if self.clauses else 0)

    def allows(self, points: Tensor) -> Tensor:
        """(...) whether each of (..., d) points belongs to it."""
        if self.has_rules:
            levels = points.reshape(-1, points.shape[-1]).cpu().numpy()
            kept = self._keep_rules(levels, slice(None), self._keeps)
            allowed = self.space.tensor(kept).view(points.shape[:-1])
        else:
            allowed = torch.ones(points.shape[:-1], dtype=torch.bool, device=points.device)
        return allowed if self.task is None else allowed & (points[..., -1] == self.task)

    def has_levels(self, points: Tensor) -> Tensor:
        """(...) whether each axis of (..., d) points is on a level that it may take."""
        levels = points.reshape(-1, points.shape[-1]).cpu().numpy()
        return self.space.tensor(self._has_levels(levels)).view(points.shape[:-1])

    def allows_rows(self, rows: NDArray[np.integer[Any]], accepted: Point | None = None) -> Flags:
        """(n,) for points of any task whose values were told, and so lie between levels.

        `accepted` is a result that the service has judged to keep the rules, if only within the
        rounding of its numbers. A sum that has all of its terms from there is not judged again.
        """
        if not self.has_rules:
            return np.ones(len(rows), dtype=np.bool_)
        known = None if accepted is None else np.array([accepted])[:, self.space.free]
        return self._keep_rules(rows, self.space.free, partial(self._keeps, told=True, known=known))

    def repair(
        self, points: Tensor, rng: np.random.Generator, keep: Tensor | None = None
    ) -> Tensor:
        """(m, d) each point, or one of the region near it. A few may remain outside.

        `keep` is (m,): the axis of each that is the last to give way. Left out, it is the point's
        rarest change from the baseline, so that a new change displaces an inherited one.
        """
        if not self.has_rules:
            return self._pinned(points)
        levels = points.cpu().numpy().copy()
        ranks = self._allowed.ranks(levels[:, self._limited])
        levels[:, self._limited] = self._allowed.levels(ranks)
        kept = np.zeros(levels.shape, dtype=np.bool_)
        if keep is not None:
            kept[np.arange(len(levels)), keep.cpu().numpy()] = True
        elif self.change_limit:
            kept[np.arange(len(levels)), self.change_limit.newest(levels, rng)] = True
        return self._enforce(levels, kept, np.where(kept, KEPT_MOBILITY, 1), rng, spread=False)

    def sample(self, count: int, rng: np.random.Generator) -> Tensor:
        """(count, d) random points, spread over the region. A few may lie outside."""
        points = self.space.sample(count, rng)
        if not self.has_rules:
            return self._pinned(points)
        if conditions := self.space.conditions:
            points = self.space.tensor(conditions.spread(points.cpu().numpy(), rng))
        levels = self._within_ranges(points, rng.random(points.shape))
        return self._enforce(levels, 0, np.ones(levels.shape), rng, spread=True)

    def from_unit_cube(
        self, shares: Values, rng: np.random.Generator, earlier: Tensor | None = None
    ) -> Tensor:
        """The (d,) point that a design's numbers stand for. It may lie outside.

        Where changes are limited, it has those that the (m, d) `earlier` points have least.
        """
        point = self.space.from_unit_cube(shares)
        if not self.has_rules:
            return self._pinned(point)
        levels, priorities = self._within_ranges(point[None], shares[None]), 0
        if self.change_limit and earlier is not None:
            priorities = -self.change_limit.changed(earlier.cpu().numpy()).sum(axis=0)
        return self._enforce(levels, priorities, np.ones(levels.shape), rng, spread=True)[0]

    def solve(self, rng: np.random.Generator) -> Tensor | None:
        """(m, d) a few random points, by a slow method that copes with the hardest sums.

        They may lie outside. None says that another try is unlikely to do better.
        """
        if not self.sums or self.sums.is_infeasible or not len(self.sums.columns):
            return None
        point = self.space.sample(1, rng)
        level_row = self._within_ranges(point, rng.random(point.shape))
        if (solution := self._solver.near(level_row[0])) is None:
            return None
        levels = np.repeat(level_row, 4, axis=0)
        levels[:, self.sums.columns] = solution
        priorities = np.isin(np.arange(self.space.dimension), self.sums.columns)
        return self._enforce(levels, priorities, np.ones(levels.shape), rng, spread=False)

    def listed(self, expected: int) -> Iterator[Tensor]:
        """All its points, in (m, d) pieces, among a few others.

        Raises `TooLargeError` after much more work than `expected` points should take.
        """
        choices = self._choices if self.task is None else [*self._choices[:-1], [self.task]]
        listing = Listing(
            choices,
            self._permutations,
            self.sums,
            self.change_limit,
            self.space.conditions,
            self.clauses,
        )
        return map(self.space.tensor, listing(expected))

    @cached_property
    def _projection(self) -> Projection:
        assert self.sums is not None
        return Projection(self.sums)

    @cached_property
    def _descent(self) -> Descent:
        assert self.clauses is not None
        return Descent(self.clauses, self.space, self._choices, self.change_limit)

    @cached_property
    def _scatter(self) -> Scatter:
        assert self.clauses is not None
        return Scatter(self.clauses, self.space, self._choices)

    @cached_property
    def _solver(self) -> Solver:
        assert self.sums is not None
        return Solver(self.sums, self.change_limit)

    def _pinned(self, points: Tensor) -> Tensor:
        if self.task is not None:
            points = points.clone()
            points[..., -1] = self.task
        return points

    def _keep_rules(
        self,
        rows: NDArray[np.integer[Any]],
        columns: slice | NDArray[np.intp],
        keeps: Callable[[Levels], Flags],
    ) -> Flags:
        kept = np.ones(len(rows), dtype=np.bool_)
        width = self.space.width + (len(self.sums.low) if self.sums else 0)
        width += self.space.conditions.work_per_point
        width += self.clauses.work_per_point if self.clauses else 0
        size = rows_per_chunk(2 * width)
        for start in range(0, len(rows), size):
            points = rows[start : start + size, columns].astype(np.int64, copy=False)
            kept[start : start + size] = keeps(points)
        return kept

    def _keeps(self, points: Levels, *, told: bool = False, known: Levels | None = None) -> Flags:
        kept = self._has_levels(points, told=told)
        if self.space.conditions:
            kept &= self.space.conditions.are_rested(points)
        if self.change_limit:
            kept &= (self.change_limit.spare(points) >= 0).all(axis=1)
        if sums := self.sums:
            ranks = sums.ranks_at(points)
            broken = sums.broken(ranks, told=told)
            if known is not None:
                broken &= sums.differ(ranks, sums.ranks_at(known)[0])
            kept &= ~broken.any(axis=1)
        if self.clauses:
            kept &= ~self.clauses.broken(points, told=told, known=known).any(axis=1)
        if self._accepts and not told:
            conditional = self.clauses.conditional_sums if self.clauses else None
            for own in filter(None, (self.sums, conditional)):
                for row in np.flatnonzero(kept & own.need_mending(own.ranks_at(points))):
                    kept[row] = self._accepts(self.space.to_point(self.space.tensor(points[row])))
        return kept

    def _has_levels(self, points: Levels, *, told: bool = False) -> Flags:
        """The nearest level to a continuous value that was `told` may lie just past its limit."""
        limited = points[:, self._limited]
        nearest = self._allowed.levels(self._allowed.ranks(limited))
        spare = self.space.continuous[self._limited] & told
        has_levels: Flags = (abs(nearest - limited) <= spare).all(axis=1)
        return has_levels

    def _within_ranges(self, points: Tensor, shares: Values) -> Levels:
        """The points, with each axis that the rules narrow put where its share says."""
        levels, allowed, sums = points.cpu().numpy().copy(), self._allowed, self.sums
        ranks = self._ranks_at(shares[:, self._limited], self._limited, 0, allowed.counts - 1)
        levels[:, self._limited] = allowed.levels(ranks)
        if sums and not sums.is_infeasible:
            ranks = self._ranks_at(shares[:, sums.columns], sums.columns, sums.lowest, sums.highest)
            levels[:, sums.columns] = sums.terms.allowed.levels(ranks)
        return levels

    def _ranks_at(
        self, shares: Values, columns: Levels, lowest: Values | int, highest: NDArray[Any]
    ) -> Values:
        """`ranks_at`, but by ratios on the axes that go by them."""
        if ratios := self.space.ratios:
            firsts = np.array([self._choices[column][0] for column in columns.tolist()])
            shares = ratios[columns].shares(shares, firsts + lowest, firsts + highest)
        return ranks_at(shares, lowest, highest)

    def _enforce(
        self,
        levels: Levels,
        priorities: NDArray[Any] | int,
        mobility: Values,
        rng: np.random.Generator,
        *,
        spread: bool,
    ) -> Tensor:
        """Drops surplus changes by priority, and by lot among equals. Then repairs the rules."""
        sums, limit = self.sums, self.change_limit
        if limit:
            levels = self.space.conditions.rested(levels)
            levels = limit.trim(
                levels, self._owed_first(priorities + rng.random(levels.shape), limit)
            )
        if sums and not sums.is_infeasible and len(sums.columns):
            columns, own, ranks = sums.columns, mobility[:, sums.columns], sums.ranks_at(levels)
            if limit:
                in_broken = (abs(sums.matrix).T @ sums.broken(ranks).T).T > 0
                own = own * limit.may_change(levels, columns, in_broken, rng)
            if spread:
                ranks = self._spread(sums, ranks, own > 0, rng)
            moved = sums.terms.allowed.levels(self._projection(ranks, own, rng, spread=False))
            if limit:
                live = limit.baseline[columns]
                slight = sums.continuous & (abs(moved - live) < MIN_CHANGE)
                moved = np.where(slight & (moved != levels[:, columns]), live, moved)
            levels[:, columns] = moved
        if self.clauses and len(self.clauses.columns) and not (sums and sums.is_infeasible):
            if spread:
                levels = self._scattered(levels, rng)
            else:
                levels = self._descent(levels, mobility, rng, spread=False)
        return self._pinned(self.space.tensor(self.space.conditions.rested(levels)))

    def _owed_first(self, priorities: Values, limit: ChangeLimit) -> Values:
        priorities[:, limit.owners[self._must_change]] = np.inf
        return priorities

    def _scattered(self, levels: Levels, rng: np.random.Generator) -> Levels:
        """Like `_spread`, for the clauses. Where changes are limited, only a repair adds any."""
        space, limit = self.space, self.change_limit

        def draw(count: int) -> Levels:
            shares = rng.random((count, space.dimension))
            return self._within_ranges(space.sample(count, rng), shares)

        def mobile(points: Levels) -> Flags:
            return limit.changed(points) if limit else np.ones(points.shape, np.bool_)

        levels = self._scatter.redrawn(levels, mobile(levels), draw)
        repaired = self._descent(levels, np.ones(levels.shape), rng, spread=True)
        if (moved := (repaired != levels).any(axis=1)).any():
            repaired[moved] = self._scatter.walked(repaired[moved], mobile(repaired[moved]), rng)
        return repaired

    def _spread(self, sums: Sums, ranks: Values, mobile: Flags, rng: np.random.Generator) -> Values:
        """(m, k) evenly over the region. Points that lie in it stay, as they are so already.

        The others are drawn again. Where that is no use, they are repaired and then wander off.
        """
        left = np.flatnonzero(sums.broken(ranks).any(axis=1))
        width = len(sums.columns) + sums.matrix.nnz // 16
        for most in REDRAWS:
            draws = min(most, REDRAWN_LEVELS // max(1, len(left) * width))
            if not (len(left) and draws) or (sums.is_fine_equality & sums.is_narrow).any():
                break
            shares = rng.random((draws, *ranks[left].shape))
            drawn = self._ranks_at(shares, sums.columns, sums.lowest, sums.highest)
            drawn = np.where(mobile[left], drawn, ranks[left])
            inside = ~sums.broken(np.concatenate(drawn)).any(axis=1).reshape(draws, -1)
            ranks[left] = drawn[inside.argmax(axis=0), np.arange(len(left))]
            left = left[~inside.any(axis=0)]
        if len(left):
            repaired, mobile = ranks[left], mobile[left]
            for mirror in (True, False):  # The second takes up those that the first gave up.
                repaired = self._projection(repaired, mobile.astype(float), rng, spread=mirror)
            is_outside = sums.broken(repaired).any(axis=1, keepdims=True)
            ranks[left] = Walk(sums, repaired, mobile & ~is_outside, rng)()
        return ranks
