"""The changes between the baseline and a target, and the steps in which to make them.

A *selection* is a row of k booleans, which says which of the k changes are made.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, combinations, islice

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from nextbest.optimize.arrays import Flags, Points, Rows, Values
from nextbest.optimize.contract import Point, Problem
from nextbest.optimize.spaces.region import Region

Selections = Flags
Judge = Callable[[Points], tuple[Values, Flags]]
"""For (m, d) points: their predicted results, and whether they are expected to keep the bounds."""

LEVELS_PER_GROUPING = 2**20
"""How much may be tried in the search for the fewest changes that keep the rules together."""


def first_axes(problem: Problem) -> Rows:
    """(d,) for each axis, the first one of its parameter."""
    firsts = np.arange(len(problem.axes))
    for positions in problem.permutations:
        firsts[positions] = positions.start
    return firsts


def count_changes(problem: Problem, points: Points) -> Rows:
    """(m,) in how many parameters each of (m, d) points differs from the baseline."""
    starts = np.unique(first_axes(problem))
    counts: Rows = np.logical_or.reduceat(points != problem.baseline, starts, axis=1).sum(1)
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

    def steps(self, judge: Judge | None, affordable: int) -> Selections:
        """(s, k) the changes of each step. After any of them, the rules hold.

        The next is the one that gains most, if possible of those that keep the bounds. Where not
        all can be judged that often, the best few are taken at a time.
        """
        count = len(self)
        block = math.ceil(count / max(1, affordable // max(1, count))) if judge else count
        made, steps = np.zeros(count, dtype=np.bool_), []
        options = [self._options(made, linked) for linked in self._linked]
        while not made.all():
            owners = np.repeat(np.arange(len(options)), list(map(len, options)))
            every = list(chain.from_iterable(options))
            order = np.arange(len(every))
            if judge:
                means, keeps = judge(self.points(made | self._selections(every)))
                order = np.lexsort((-means, ~keeps))
            touched: set[int] = set()
            for place in order[:block].tolist():
                step, owner = self._selections([every[place]])[0], int(owners[place])
                # An earlier step of this block may have used up its room.
                if owner in touched and ((made & step).any() or not self._allow(made | step)[0]):
                    continue
                made |= step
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
            if (allowed := self._allow(made | self._selections(tried))).any():
                return [tried[place] for place in np.flatnonzero(allowed)]
            affordable -= len(tried) if size > 1 else 0
        # Together they end at the target's own values, which keep their rules.
        return [tuple(left)] if left else []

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
