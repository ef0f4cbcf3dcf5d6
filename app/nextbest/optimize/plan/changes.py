"""The changes between the baseline and a target, and the steps in which to make them.

A *selection* is a row of k booleans, which says which of the k changes are made. A *set* is a tuple
of their numbers.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations, compress, islice

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from nextbest.optimize.arrays import Flags, Points, Rows, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.constraints import ChangeBudget, plan_budget
from nextbest.optimize.contract import Point, Problem
from nextbest.optimize.plan.switches import Switches, dormant_axes
from nextbest.optimize.space.region import Region

Selections = Flags
Sets = Sequence[tuple[int, ...]]
Judge = Callable[[Selections, Sets], tuple[Values, Values]]
"""For m sets that might follow a selection: their predicted gains, and how far each is from being
expected to keep the limits, which is 0 if it is."""

LEVELS_PER_GROUPING = 2**20
"""How much may be tried in the search for the fewest changes that keep the rules together."""
SCREEN_SLACK = 1e-6
"""Of sums, which go up to 1. Far more than any rounding, which is for the region to judge."""
NEARLY_FREE = 1e-3
"""What a change that costs nothing counts for, against the mean cost."""


def first_axes(problem: Problem) -> Rows:
    """(d,) for each axis, the first one of its parameter."""
    firsts = np.arange(len(problem.axes))
    for positions in problem.permutations:
        firsts[positions] = positions.start
    return firsts


def budget_of(problem: Problem, most: float = math.inf) -> ChangeBudget:
    """In which a plan counts. To become active costs nothing."""
    costs = plan_budget(problem.rules.budgets).costs
    return ChangeBudget(most, {**costs, **dict.fromkeys(dormant_axes(problem), 0)})


def costs_of(problem: Problem, points: Points) -> Values:
    """(m,) of the changes from the baseline to each of (m, d) points."""
    starts = np.unique(first_axes(problem))
    costs = budget_of(problem).by_axis(len(problem.axes))[starts]
    totals: Values = np.logical_or.reduceat(points != problem.baseline, starts, axis=1) @ costs
    return totals


def matrix_of(sets: Sets, count: int) -> sparse.csr_array:
    """(m, k) 1 for the changes of each."""
    members, starts = list(chain.from_iterable(sets)), np.cumsum([0, *map(len, sets)])
    entries = np.ones(len(members)), np.array(members, np.int64), starts
    return sparse.csr_array(entries, (len(sets), count))


class Changes:
    def __init__(self, problem: Problem, region: Region, target: Point) -> None:
        self._baseline, self._target = np.array(problem.baseline), np.array(target)
        self._region, self._accepted, self._problem = region, target, problem
        firsts = first_axes(problem)
        differs = self._baseline != self._target
        differs[dormant_axes(problem)] = False
        self.axes = np.unique(firsts[differs])
        """(k,) the first axis of each parameter that changes, and is active at both ends."""
        self.switches = Switches(problem, target, self.axes)
        self.moved = np.flatnonzero(np.isin(firsts, self.axes))
        """All the axes of those parameters."""
        self.owners = self.axes.searchsorted(firsts[self.moved])
        """The change that each of them belongs to."""
        self.costs = budget_of(problem).by_axis(len(firsts))[self.axes]
        self.efforts = self.costs.clip(NEARLY_FREE * self.costs.mean() if self.costs.any() else 1.0)
        """The same, but never 0."""
        self.none, self.all = np.zeros(len(self), np.bool_), np.ones(len(self), np.bool_)

    def __len__(self) -> int:
        return len(self.axes)

    def points(self, selections: Selections) -> Points:
        """(m, d) where m selections lead."""
        points, axes = np.tile(self._baseline, (len(selections), 1)), self.moved
        made = selections[:, self.owners]
        points[:, axes] = np.where(made, self._target[axes], self._baseline[axes])
        self.switches.wake(points, selections)
        return points

    def flipped(self, made: Selections, changes: Rows) -> Iterator[Points]:
        """In pieces, where it leads to make or undo each of some changes, after a selection."""
        size = rows_per_chunk(len(self._baseline))
        for own in np.split(changes, range(size, len(changes), size)):
            yield self.points(made ^ (own[:, None] == np.arange(len(self))))

    def selections_at(self, points: Points) -> tuple[Selections, Flags]:
        """(m, k) for (m, d) points, and (m,) whether they do lie on the way."""
        selections, is_on_way = np.zeros((len(points), len(self)), np.bool_), []
        size = rows_per_chunk(len(self._baseline))
        for start in range(0, max(1, len(points)), size):
            chunk, own = points[start : start + size], selections[start : start + size]
            rows, places = np.nonzero(chunk[:, self.moved] != self._baseline[self.moved])
            own[rows, self.owners[places]] = True
            is_on_way.append((self.points(own) == chunk).all(1) & ~self.switches.stray(own))
        return selections, np.concatenate(is_on_way)

    def selections(self, sets: Sets) -> Selections:
        selections = np.zeros((len(sets), len(self)), np.bool_)
        rows = np.repeat(np.arange(len(sets)), list(map(len, sets)))
        selections[rows, list(chain.from_iterable(sets))] = True
        return selections

    def allow(self, selections: Selections) -> Flags:
        """(m,) whether they keep the rules."""
        selections = np.atleast_2d(selections)
        keeps = self._region.allows_rows(self.points(selections), self._accepted)
        return keeps & ~self.switches.stray(selections)

    def steps(
        self,
        judge: Judge | None = None,
        affordable: int = 0,
        most: float = math.inf,
        between: tuple[Selections, Selections] | None = None,
    ) -> list[tuple[int, ...]]:
        """After any of them the rules hold, as they must at the ends that they lie `between`.

        The next is the one that gains most for its cost, if possible of those that keep the limits.
        Where not all can be judged that often, the best few are taken at a time. They stop at a
        cost of `most`.
        """
        start, end = between or (self.none, self.all)
        count = int((end & ~start).sum())
        block = math.ceil(count / max(1, affordable // max(1, count))) if judge else count
        made, steps, costs = start.copy(), [], self.costs.tolist()
        linked = [own[end[own]] for own in self._linked]
        # By the number of the linked set, as long as it has any.
        options = {n: own for n, each in enumerate(linked) if (own := self._options(made, each))}

        def fits(step: tuple[int, ...]) -> bool:
            return most == math.inf or sum(costs[change] for change in step) <= most

        while offers := [(n, step) for n, own in options.items() for step in own if fits(step)]:
            every = [step for _, step in offers]
            order = np.arange(len(every))
            # Rules can open a few options at a time, for more rounds than `block` allows for.
            if judge and len(every) > 1 and affordable + count > 0:
                affordable -= len(every)
                (gains, dangers), members = judge(made, every), matrix_of(every, len(self))
                shares = self.efforts.min() * members.sum(1) / (members @ self.efforts)
                order = np.lexsort((-gains * shares, dangers))
            touched: set[int] = set()
            for place in order[:block].tolist():
                owner, step = offers[place]
                # An earlier step of this block may have used up its room.
                is_late = owner in touched and (
                    made[list(step)].any() or not self._allowed(made, [step])
                )
                if is_late or not fits(step):
                    continue
                made[list(step)] = True
                most -= sum(costs[change] for change in step)
                steps.append(step)
                touched.add(owner)
            for owner in touched:
                options[owner] = self._options(made, linked[owner])
                if not options[owner]:
                    del options[owner]
        return steps

    def by_group(self, steps: Sets) -> list[tuple[int, ...]]:
        """Steps, joined where they change one group."""
        among = set(chain.from_iterable(steps))
        groups = ([self._places.get(axis) for axis in group] for group in self._problem.groups)
        return _joined(among, [*steps, *([c for c in own if c in among] for own in groups)])

    @cached_property
    def rooms(self) -> tuple[Values, sparse.csr_array]:
        """(r,) by how much the baseline keeps each end of each linear rule, and (k, r) what each
        change adds to that. It is only nearly exact: `allow` has the last word."""
        sums, free = self._region.sums, self._region.space.free
        if sums is None:
            return np.empty(0), sparse.csr_array((len(self), 0))
        ends = sums.numbers_at(np.array([self._baseline, self._target])[:, free])
        _, terms, changes = np.intersect1d(free[sums.columns], self.axes, return_indices=True)
        shape, totals = (len(self), len(sums.columns)), sums.totals(ends)
        moves = sparse.csr_array((ends[1, terms] - ends[0, terms], (changes, terms)), shape)
        effects = moves @ sums.matrix.T
        low, high = np.minimum(sums.low, totals.min(0)), np.maximum(sums.high, totals.max(0))
        rooms = np.append(totals[0] - low, high - totals[0]) + SCREEN_SLACK
        has_end = np.flatnonzero(np.isfinite(rooms))
        return rooms[has_end], sparse.hstack([effects, -effects], "csr")[:, has_end]

    def _options(self, made: Selections, linked: Rows) -> list[tuple[int, ...]]:
        """The smallest sets of those left of some linked changes that can come next."""
        left = linked[~made[linked]].tolist()
        affordable = max(len(left), LEVELS_PER_GROUPING // len(self._baseline))
        for size in range(1, len(left)):
            sets: Iterator[tuple[int, ...]] = combinations(left, size)
            if not (tried := list(islice(sets, affordable))):
                break
            affordable -= len(tried) if size > 1 else 0
            if allowed := self._allowed(made, tried):
                return allowed
        # Together they lead to where the rules are known to hold.
        return [tuple(left)] if left else []

    def _allowed(self, made: Selections, sets: Sets) -> list[tuple[int, ...]]:
        """Those that keep the rules after a selection. The region judges only the close calls."""
        rooms, effects = self.rooms
        members = matrix_of(sets, len(self))
        added = (members @ effects).tocoo()
        least = np.full(len(sets), np.inf)
        np.minimum.at(least, added.row, (rooms + made @ effects)[added.col] + added.data)
        least[members @ self._is_tangled > 0] = 0
        # Terms that cancel leave no entry, but may still be rounded past an equality.
        is_plain = (least > 2 * SCREEN_SLACK) & np.isfinite(least)
        close, size = np.flatnonzero((least >= 0) & ~is_plain), rows_per_chunk(len(self._baseline))
        for start in range(0, len(close), size):
            some = close[start : start + size]
            is_plain[some] = self.allow(made | self.selections([sets[place] for place in some]))
        return list(compress(sets, is_plain))

    @cached_property
    def _linked(self) -> list[Rows]:
        """The changes, in sets that share nothing that can break part of the way."""
        rules = (rule.coefficients for rule in self._problem.rules.linear)
        links = chain(map(self._bearing_on, rules), self._tangles)
        return list(map(np.array, _joined(range(len(self)), links)))

    @cached_property
    def _tangles(self) -> list[list[int]]:
        """Sets of changes of which `rooms` cannot tell whether they may be made."""
        rules = self._region.clauses.scopes if self._region.clauses else []
        return [*map(self._bearing_on, rules), *self.switches.passing]

    @cached_property
    def _is_tangled(self) -> Flags:
        return np.isin(np.arange(len(self)), list(chain.from_iterable(self._tangles)))

    def _bearing_on(self, axes: Collection[int]) -> list[int]:
        """The changes to some axes, and to whether they are active."""
        own = [self._places[axis] for axis in axes if axis in self._places]
        return own + self.switches.of(axes)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {axis: place for place, axis in enumerate(self.axes.tolist())}


def _joined(changes: Iterable[int], links: Iterable[Sequence[int]]) -> list[tuple[int, ...]]:
    """The smallest sets that cut no link, in order."""
    sets = DisjointSet(changes)
    for link in links:
        for change in link[1:]:
            sets.merge(link[0], change)
    return sorted(tuple(sorted(each)) for each in sets.subsets())
