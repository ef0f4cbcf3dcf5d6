"""The changes between the baseline and a target, and the steps in which to make them.

A *selection* is a row of k booleans, which says which of the k changes are made.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, combinations, compress, islice

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from nextbest.optimize.arrays import Flags, Points, Rows, Values
from nextbest.optimize.contract import Point, Problem
from nextbest.optimize.space.region import Region
from nextbest.optimize.space.sums import Sums

Selections = Flags
Judge = Callable[[Points], tuple[Values, Flags]]
"""For (m, d) points: their predicted results, and whether they are expected to keep the bounds."""

LEVELS_PER_GROUPING = 2**20
"""How much may be tried in the search for the fewest changes that keep the rules together."""
SCREEN_SLACK = 1e-6
"""Of sums, which go up to 1. Far more than any rounding, which is for the region to judge."""


def first_axes(problem: Problem) -> Rows:
    """(d,) for each axis, the first one of its parameter."""
    firsts = np.arange(len(problem.axes))
    for positions in problem.permutations:
        firsts[positions] = positions.start
    return firsts


def count_changes(problem: Problem, points: Points, origin: Point | None = None) -> Rows:
    """(m,) in how many parameters each of (m, d) points differs from `origin`, or the baseline."""
    starts, differs = np.unique(first_axes(problem)), points != (origin or problem.baseline)
    counts: Rows = np.logical_or.reduceat(differs, starts, axis=1).sum(1)
    return counts


class Changes:
    def __init__(self, problem: Problem, region: Region, target: Point) -> None:
        self._baseline, self._target = np.array(problem.baseline), np.array(target)
        self._region, self._accepted = region, target
        firsts = first_axes(problem)
        self.axes = np.unique(firsts[self._baseline != self._target])
        """(k,) the first axis of each parameter that changes."""
        self._changed = np.flatnonzero(np.isin(firsts, self.axes))
        self._change_of = self.axes.searchsorted(firsts[self._changed])
        self._linked = self._linked_by(problem)

    def __len__(self) -> int:
        return len(self.axes)

    def points(self, selections: Selections) -> Points:
        """(m, d) where m selections lead."""
        points, axes = np.tile(self._baseline, (len(selections), 1)), self._changed
        made = selections[:, self._change_of]
        points[:, axes] = np.where(made, self._target[axes], self._baseline[axes])
        return points

    def steps(self, judge: Judge | None, affordable: int, most: float = math.inf) -> Selections:
        """(s, k) the changes of each step. After any of them, the rules hold.

        The next is the one that gains most, if possible of those that keep the bounds. Where not
        all can be judged that often, the best few are taken at a time. They stop at `most` changes.
        """
        count = len(self)
        block = math.ceil(count / max(1, affordable // max(1, count))) if judge else count
        made, steps = np.zeros(count, dtype=np.bool_), []
        options = [self._options(made, linked) for linked in self._linked]
        while any(options := [[s for s in own if len(s) <= most] for own in options]):
            owners = np.repeat(np.arange(len(options)), list(map(len, options)))
            every = list(chain.from_iterable(options))
            order = np.arange(len(every))
            # Rules can open a few options at a time, for more rounds than `block` allows for.
            if judge and len(every) > 1 and affordable + count > 0:
                affordable -= len(every)
                means, keeps = judge(self.points(made | self._selections(every)))
                order = np.lexsort((-means, ~keeps))
            touched: set[int] = set()
            for place in order[:block].tolist():
                step, owner = self._selections([every[place]])[0], int(owners[place])
                if len(every[place]) > most:
                    continue
                # An earlier step of this block may have used up its room.
                if owner in touched and ((made & step).any() or not self._allow(made | step)[0]):
                    continue
                made |= step
                most -= len(every[place])
                steps.append(step)
                touched.add(owner)
            for owner in touched:
                options[owner] = self._options(made, self._linked[owner])
        return np.array(steps, np.bool_).reshape(len(steps), count)

    def _options(self, made: Selections, linked: Rows) -> list[tuple[int, ...]]:
        """The smallest sets of those left of some linked changes that can come next."""
        left = linked[~made[linked]].tolist()
        affordable = max(len(left), LEVELS_PER_GROUPING // len(self._baseline))
        for size in range(1, len(left)):
            sets: Iterator[tuple[int, ...]] = combinations(left, size)
            if not (tried := list(islice(sets, affordable))):
                break
            affordable -= len(tried) if size > 1 else 0
            tried = list(compress(tried, self._screen.passes(made, np.array(tried))))
            if tried and (allowed := self._allow(made | self._selections(tried))).any():
                return list(compress(tried, allowed))
        # Together they end at the target's own values, which keep their rules.
        return [tuple(left)] if left else []

    @cached_property
    def _screen(self) -> "_Screen":
        sums, free = self._region.sums, self._region.space.free
        assert sums is not None, "only a linear rule links changes"
        ends = sums.numbers_at(np.array([self._baseline, self._target])[:, free])
        return _Screen(sums, ends, free[sums.columns], self.axes)

    def _allow(self, selections: Selections) -> Flags:
        return self._region.allows_rows(self.points(np.atleast_2d(selections)), self._accepted)

    def _selections(self, sets: list[tuple[int, ...]]) -> Selections:
        selections = np.zeros((len(sets), len(self)), np.bool_)
        rows = np.repeat(np.arange(len(sets)), list(map(len, sets)))
        selections[rows, list(chain.from_iterable(sets))] = True
        return selections

    def _linked_by(self, problem: Problem) -> list[Rows]:
        """The changes, in sets that share no rule. Only a linear one can break part of the way."""
        places = {axis: place for place, axis in enumerate(self.axes.tolist())}
        sets = DisjointSet(places.values())
        for rule in problem.rules.linear:
            own = [places[axis] for axis in rule.coefficients if axis in places]
            for place in own[1:]:
                sets.merge(own[0], place)
        return [np.array(sorted(each)) for each in sets.subsets()]


class _Screen:
    """Rules out the sets of changes that plainly break a sum, by their own terms alone."""

    def __init__(self, sums: Sums, ends: Values, summed: Rows, changed: Rows) -> None:
        """`ends` are the numbers of the `summed` axes at the baseline and at the target."""
        _, terms, changes = np.intersect1d(summed, changed, return_indices=True)
        shape = len(changed), len(summed)
        moves = sparse.csr_array((ends[1, terms] - ends[0, terms], (changes, terms)), shape)
        self._effects = sparse.csr_array(moves @ sums.matrix.T)
        self._totals = sums.totals(ends)
        self._low = np.minimum(sums.low, self._totals.min(0)) - SCREEN_SLACK
        self._high = np.maximum(sums.high, self._totals.max(0)) + SCREEN_SLACK

    def passes(self, made: Selections, sets: Rows) -> Flags:
        """(m,) for (m, size) changes that might follow those that are made."""
        starts, shape = np.arange(len(sets) + 1) * sets.shape[1], (len(sets), len(made))
        chosen = sparse.csr_array((np.ones(sets.size), sets.ravel(), starts), shape)
        effects = (chosen @ self._effects).tocoo()
        totals = (self._totals[0] + made @ self._effects)[effects.col] + effects.data
        is_broken = (totals < self._low[effects.col]) | (totals > self._high[effects.col])
        return ~np.isin(np.arange(len(sets)), effects.row[is_broken])
