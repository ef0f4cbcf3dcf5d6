"""Which axes are active at each point, and the one point that stands for each configuration.

An inactive axis *rests*, always at the same level. So two points that differ only where they are
inactive become one point, and repeats need no notion of their own.
Shapes: m points, d free axes, b branches.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy
import torch
from torch import Tensor

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.contract import Branch

RARITY = 5.0
"""So steep that the rarest trait of a point outweighs all its others."""


class Conditions:
    def __init__(self, branches: Sequence[Branch], free: Levels, device: torch.device) -> None:
        """Branch 0 holds the axes that are always active. The others have an axis and a parent."""
        place_of = {axis: place for place, axis in enumerate(free.tolist())}
        self._device = device
        self.owners = np.zeros(len(free), np.int64)
        """(d,) each axis's branch."""
        self.rest = np.zeros(len(free), np.int64)
        self.needs: list[dict[int, frozenset[int]]] = [{}]
        """For each branch, the levels that its parents, and theirs, must have."""
        for branch in branches:
            # A locked parent has the level that is needed, as every branch can be active.
            needs = {
                place_of[a]: frozenset(own) for a, own in branch.needs.items() if a in place_of
            }
            rest = {place_of[a]: level for a, level in branch.rest.items() if a in place_of}
            if needs and rest:
                self.owners[list(rest)], self.rest[list(rest)] = len(self.needs), [*rest.values()]
                self.needs.append(needs)
        clauses = [clause for needs in self.needs for clause in needs.items()]
        self._clause_sizes = np.array([len(levels) for _, levels in clauses], np.int64)
        self._parents = np.array([parent for parent, _ in clauses], np.int64).repeat(
            self._clause_sizes
        )
        self._levels = np.array([level for _, own in clauses for level in own], np.int64)
        self._lasts = np.cumsum([sum(map(len, own.values())) for own in self.needs[1:]]) - 1
        self._counts = np.array([len(needs) for needs in self.needs[1:]])
        self.is_parent: Flags = np.isin(np.arange(len(free)), self._parents)
        """(d,)"""

    def __bool__(self) -> bool:
        return len(self.needs) > 1

    @property
    def work_per_point(self) -> int:
        return len(self._levels)

    @cached_property
    def depths(self) -> Levels:
        """(d,) more than that of any axis on which one depends."""
        depths: Levels = np.append(0, self._counts).astype(np.int64)[self.owners]
        return depths

    def shares(self, sizes: Levels) -> Values:
        """(b,) of all points of axes with these sizes, those at which each is active."""
        each = ([len(own) / sizes[axis] for axis, own in needs.items()] for needs in self.needs)
        return np.array([*map(math.prod, each)])

    def branches_at(self, points: Levels) -> Flags:
        """(m, b) which are active."""
        active = np.ones((len(points), len(self.needs)), np.bool_)
        if self:
            hits = points.take(self._parents, 1) == self._levels
            if len(self._levels) > len(self._counts):
                totals = hits.cumsum(1, np.int32).take(self._lasts, 1)
                totals[:, 1:] -= totals[:, :-1]
                hits = totals == self._counts
            active[:, 1:] = hits
        return active

    def active(self, points: Levels) -> Flags:
        """(m, d)"""
        return self.branches_at(points).take(self.owners, 1)

    def rested(self, points: Levels) -> Levels:
        """(m, d) the same configurations, with their inactive axes at rest."""
        return np.where(self.active(points), points, self.rest) if self else points

    def are_rested(self, points: Levels) -> Flags:
        """(m,)"""
        are_rested: Flags = (self.active(points) | (points == self.rest)).all(axis=1)
        return are_rested

    def spread(self, points: Levels, rng: np.random.Generator) -> Levels:
        """With every other point put into a branch by lot. Random points miss the deep ones."""
        points, rows = points.copy(), np.flatnonzero(rng.integers(2, size=len(points)))
        branches = rng.integers(len(self._counts), size=len(rows))
        counts, sizes = self._counts[branches], self._clause_sizes
        firsts = (self._counts.cumsum() - self._counts)[branches]
        clauses = np.arange(counts.sum()) + (firsts - (counts.cumsum() - counts)).repeat(counts)
        entries = (sizes.cumsum() - sizes)[clauses] + rng.integers(sizes[clauses])
        points[rows.repeat(counts), self._parents[entries]] = self._levels[entries]
        return points

    def novelty(self, points: Levels, earlier: Levels) -> Values:
        """(m,) highest where a branch, or a parent's level, is rarest among (n, d) points."""
        branches, seen = self.branches_at(points), self.branches_at(earlier)
        parents, owners = self.is_parent, self.owners[self.is_parent]
        same = (points[:, None, parents] == earlier[:, parents]) & seen[:, owners]
        counts = np.hstack([np.broadcast_to(seen.sum(0), branches.shape), same.sum(1)])
        has = np.hstack([branches, branches[:, owners]])
        novelty: Values = scipy.special.logsumexp(-RARITY * counts, axis=1, b=has)
        return novelty

    def leaves(self, positions: Tensor) -> Levels:
        """(m,) keys, which are equal where the same branches are active."""
        keys: Levels = self.branches_at(_levels_of(positions)) @ self._multipliers
        return keys

    @cached_property
    def _multipliers(self) -> Levels:
        return np.random.default_rng(0).integers(2**63, size=len(self.needs))

    def branches_on_device(self, positions: Tensor) -> Tensor:
        """`branches_at` for points or positions, as 0 and 1."""
        return torch.from_numpy(self.branches_at(_levels_of(positions)).astype(np.float64)).to(
            self._device
        )


def _levels_of(positions: Tensor) -> Levels:
    levels: Levels = positions.detach().long().cpu().numpy()
    return levels
