"""A quick model of every limit's room, anywhere on the way from the baseline to a target.

A room is a sum of the changes' effects, corrected towards what is known at some *anchors*: the two
ends, and the stages that have been tried. Each limit has a *distance* from each anchor: the share
of what bears on it in which the two differ. Its doubt grows with that from the nearest. So a part
is sure of its room while the changes around it are all made, or none, or just as in a tried stage.

Shapes: k changes, j limits, a anchors, m sets of changes, e entries: a set with a limit it moves.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from nextbest.optimize.arrays import Flags, Rows, Values
from nextbest.optimize.plan.changes import Selections, Sets, matrix_of

UNSEEN_SHARE = 0.3
"""Any change that bears on a limit may do so by this much of the mean, without a model knowing."""
NEARBY_SHARE = 0.5
"""Once a limit has been broken, the changes further off bear on it by this much of all those."""
STAKE_PER_BREACH = 3.0
TINY = 1e-12
FAR_IN_SDS = 1e4


class Position(NamedTuple):
    """Of j limits, or of e entries."""

    sums: Values
    """(j,) of the effects."""
    distances: Values
    """(a, j)"""


class Entries(NamedTuple):
    """What making each of some sets adds to a position."""

    sets: Rows
    limits: Rows
    sums: Values
    distances: Values

    def after(self, position: Position, signs: Values | float = 1.0) -> Position:
        """Of each entry. A sign of -1 undoes its set."""
        return Position(
            position.sums[self.limits] + signs * self.sums,
            position.distances[:, self.limits] + signs * self.distances,
        )


@dataclass(frozen=True)
class Headroom:
    anchors: Selections
    """(a, k) the baseline and the target first."""
    rooms: Values
    """(a, j) there. NaN where it is not known."""
    slopes: sparse.csr_array
    """(k, j)"""
    sizes: sparse.csr_array
    """(k, j) how much each change bears on each limit. Positive wherever it has a slope."""
    doubts: Values
    """(j,) the sd far from any anchor."""
    floors: Values
    """(j,) and at one."""

    @classmethod
    def join(cls, several: list[Self]) -> Self:
        """With the same anchors."""
        return cls(
            several[0].anchors,
            np.hstack([each.rooms for each in several]),
            sparse.hstack([each.slopes for each in several], "csr"),
            sparse.hstack([each.sizes for each in several], "csr"),
            np.concatenate([each.doubts for each in several]),
            np.concatenate([each.floors for each in several]),
        )

    def position(self, made: Selections) -> Position:
        distances = (self.anchors != made) @ self._weights
        return Position(made @ self.slopes, distances + self._remoteness)

    def entries(self, sets: Sets) -> Entries:
        members = matrix_of(sets, self.anchors.shape[1])
        weights = (members @ self._weights).tocoo()
        rows, limits = weights.row.astype(np.int64), weights.col.astype(np.int64)

        def at_entries(matrix: sparse.csr_array) -> Values:
            return np.asarray(sparse.csr_array(matrix)[rows, limits]) if len(rows) else np.empty(0)

        shared = [at_entries(members.multiply(each) @ self._weights) for each in self.anchors]
        distances = weights.data - 2 * np.array(shared)
        return Entries(rows, limits, at_entries(members @ self.slopes), distances)

    def moments(
        self, position: Position, limits: Rows | slice = slice(None)
    ) -> tuple[Values, Values]:
        """The means and sds of the rooms."""
        pulls = 1 / (np.square(position.distances) + TINY)
        means = position.sums + (pulls * self._residuals[:, limits]).sum(0) / pulls.sum(0)
        nearest = position.distances.min(0).clip(0, 0.5)
        variances = 4 * nearest * (1 - nearest) * np.square(self.doubts[limits])
        return means, np.sqrt(variances + np.square(self.floors[limits])) + TINY

    def margins(self, position: Position, limits: Rows | slice = slice(None)) -> Values:
        """The rooms, in sds."""
        means, sds = self.moments(position, limits)
        return means / sds

    def risks(self, position: Position, limits: Rows | slice = slice(None)) -> Values:
        """A limit counts for more each time that it has been broken. Otherwise a repair would stop
        at an even chance for it, as near a broken stage all the others are nearly certain."""
        return student_risks(self.margins(position, limits)) * self._stakes[limits]

    def break_after(self, start: Selections, steps: Sets, watched: Flags, sds: float) -> Flags:
        """(m,) whether, after each in turn, some `watched` limit is short by so many sds."""
        position, every = self.position(start), self.entries(steps)
        order = np.lexsort((every.sets, every.limits))
        sets, limits = every.sets[order], every.limits[order]
        added = every.sums[order], every.distances[:, order]
        firsts = limits.searchsorted(limits)
        totals = [each.cumsum(-1) for each in added]
        so_far = (
            total - (total - own)[..., firsts] for total, own in zip(totals, added, strict=True)
        )
        was = (self.margins(position) < -sds) & watched
        after = Entries(sets, limits, *so_far).after(position)
        now = (self.margins(after, limits) < -sds) & watched[limits]
        before = np.where(firsts == np.arange(len(now)), was[limits], np.roll(now, 1))
        counts = was.sum() + np.bincount(sets, 1.0 * now - before, len(steps)).cumsum()
        return np.asarray(counts > 0)

    @cached_property
    def _stakes(self) -> Values:
        return np.asarray(1 + STAKE_PER_BREACH * (self.rooms[2:] < 0).sum(0))

    @cached_property
    def _weights(self) -> sparse.csr_array:
        """(k, j) each limit's add up to 1, if it has any."""
        weights = _shares(self.sizes) + UNSEEN_SHARE * _shares(self.sizes.sign())
        # What broke a limit may be a change that its model does not watch, but its neighbours' do.
        broken = weights @ sparse.diags_array(1.0 * (self._stakes > 1))
        return _shares(weights + NEARBY_SHARE * _shares(weights @ (weights.T @ broken)))

    @cached_property
    def _residuals(self) -> Values:
        return np.asarray(np.nan_to_num(self.rooms - self.anchors @ self.slopes))

    @cached_property
    def _remoteness(self) -> Values:
        """Keeps an anchor away from the limits of which it says nothing."""
        return np.where(np.isnan(self.rooms), 1 / TINY, 0)


def _shares(matrix: sparse.csr_array) -> sparse.csr_array:
    """Of each column's sum."""
    shares = sparse.csr_array(matrix, copy=True)
    shares.eliminate_zeros()
    shares.data /= np.bincount(shares.indices, shares.data)[shares.indices]
    return shares


def student_risks(margins: Values) -> Values:
    """Minus the logarithm of the chance that each limit is kept. The models' errors have tails
    like those of Student's distribution with two degrees of freedom."""
    margins = margins.clip(-FAR_IN_SDS, FAR_IN_SDS)
    return np.asarray(-np.log((1 + margins / np.sqrt(2 + np.square(margins))) / 2))
