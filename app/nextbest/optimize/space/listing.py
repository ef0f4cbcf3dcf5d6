"""Lists a region depth first, many branches at a time, leaving out those that can't keep a rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.space.change_limit import ChangeLimit
from nextbest.optimize.space.clauses import Clauses
from nextbest.optimize.space.conditions import Conditions
from nextbest.optimize.space.sums import Sums
from nextbest.optimize.space.terms import AllowedLevels

ELEMENTS_PER_STEP = 2**16
MAX_HELD_ELEMENTS = 2**24
WORK_PER_STEP = 2**12
"""What a step costs however few its branches are, in array elements."""
WORK_PER_CUT = 2**14
PIECES = 8
"""Into which a range is cut, to rule out those in which no value keeps the clauses."""
BASE_WORK = 2**23
BRANCHES_PER_POINT = 32


class TooLargeError(Exception):
    """The listing is incomplete."""


@dataclass(frozen=True)
class Branches:
    """n points whose first `depth` axes are settled, and the ranks that the next may yet take."""

    depth: int
    points: Levels
    """(n, d)"""
    totals: Values
    """(n, 2, r) the smallest and the largest that each sum can still become."""
    starts: Levels
    stops: Levels

    def __getitem__(self, rows: Flags | Levels) -> "Branches":
        return Branches(
            self.depth, self.points[rows], self.totals[rows], self.starts[rows], self.stops[rows]
        )


class Listing:
    def __init__(
        self,
        choices: Sequence[Sequence[int]],
        permutations: Sequence[Levels],
        sums: Sums | None,
        limit: ChangeLimit | None,
        conditions: Conditions,
        clauses: Clauses | None,
    ) -> None:
        """`choices` are the levels that each axis may take; `permutations` the axes of each."""
        self._allowed, self._sums, self._limit = AllowedLevels(choices), sums, limit
        self._before = {int(c): axes[:i] for axes in permutations for i, c in enumerate(axes)}
        self._terms = {int(c): i for i, c in enumerate(sums.columns)} if sums else {}
        self._conditions, self._clauses = conditions, clauses
        self._ruled = set(clauses.columns.tolist() if clauses else [])
        self._ends = np.array([(own[0], own[-1]) for own in choices]).reshape(-1, 2).T
        # Rules come early, so that dead ends do. Parents, permutations and the task come earlier
        # still, and cheap changes before dear ones, so that a point is soon complete.
        is_parent = conditions.is_parent
        is_early = is_parent | ~limit.is_plain if limit else is_parent
        self._early = int(is_early.sum())
        turns = np.where(is_parent, conditions.depths, len(choices) + ~is_early)
        dearness = limit.shares.max(axis=0) * limit.is_plain if limit else np.zeros(len(choices))
        self._order = sorted(
            range(len(choices)),
            key=lambda c: (turns[c], c not in self._terms and c not in self._ruled, dearness[c]),
        )
        if limit:
            self._cheapest = np.minimum.accumulate(limit.costs.T[self._order[::-1]])[::-1]
            """(d, j) in each budget, the least that a change costs from each depth on."""

    def __call__(self, expected: int) -> Iterator[Levels]:
        """Every point of the region once, among a few that just miss it, in (m, d) pieces.

        Raises `TooLargeError` after much more work than `expected` points should take.
        """
        sums, limit, depth = self._sums, self._limit, len(self._order)
        if sums and sums.is_infeasible:
            return
        points = limit.baseline[None] if limit else np.zeros((1, depth), dtype=np.int64)
        totals = np.array([sums.extremes(sums.least, sums.most)]) if sums else np.empty((1, 2, 0))
        width = depth + totals.size + (self._clauses.work_per_point // 4 if self._clauses else 0)
        most = max(1, min(ELEMENTS_PER_STEP, MAX_HELD_ELEMENTS // depth) // width)
        work = (
            BASE_WORK + BRANCHES_PER_POINT * expected * width + 4 * depth * (WORK_PER_STEP + width)
        )
        stack: list[Branches] = []
        reached = 0
        while True:
            complete = np.full(len(points), reached == depth)
            if limit and self._early <= reached < depth:
                complete |= (limit.spare(points) < self._cheapest[reached]).any(axis=1)
            if complete.any():
                yield points[complete]
            if not complete.all():
                stack.append(self._branch(reached, points[~complete], totals[~complete]))
            while stack and (cut := self._cut(stack[-1], most)):
                stack[-1:] = [each for each in cut if len(each.points)]
                if (work := work - WORK_PER_CUT - len(cut[1].points) * width) < 0:
                    raise TooLargeError
            if not stack:
                return
            taken, rest = _split(stack.pop(), most)
            if len(rest.points):
                stack.append(rest)
            if (work := work - WORK_PER_STEP - len(taken.points) * width) < 0:
                raise TooLargeError
            (points, totals), reached = self._settle(taken), taken.depth + 1
            if self._clauses and (
                self._order[taken.depth] in self._ruled or reached <= self._early
            ):
                alive = self._clauses.may_hold(*self._box(points, reached))
                points, totals = points[alive], totals[alive]

    def _cut(self, branches: Branches, most: int) -> tuple[Branches, Branches] | None:
        """The branches that wait, and the pieces of the others in which the clauses may hold.

        None if those that come next are narrow enough to try rank by rank.
        """
        column, widths = self._order[branches.depth], branches.stops - branches.starts
        if not (self._clauses and column in self._ruled and (widths > PIECES).any()):
            return None
        is_cut = widths > PIECES
        is_cut &= is_cut.cumsum() <= max(1, most // PIECES)
        pieces = branches[np.repeat(np.flatnonzero(is_cut), PIECES)]
        bounds = (
            branches.starts[is_cut, None] + widths[is_cut, None] * np.arange(PIECES + 1) // PIECES
        )
        pieces = replace(pieces, starts=bounds[:, :-1].ravel(), stops=bounds[:, 1:].ravel())
        first, last = self._box(pieces.points, pieces.depth)
        allowed, which = self._allowed, column
        if self._sums and column in self._terms:
            allowed, which = self._sums.terms.allowed, self._terms[column]
        if allowed is self._allowed or (self._sums and self._sums.is_monotone[which]):
            ranks = np.stack([pieces.starts, pieces.stops - 1], axis=1)
            first[:, column], last[:, column] = allowed.levels(ranks, np.array([which] * 2)).T
        return branches[~is_cut], pieces[self._clauses.may_hold(first, last)]

    def _box(self, points: Levels, depth: int) -> tuple[Levels, Levels]:
        """(n, d) the first and the last levels that points may get, from that depth on."""
        first, last, later = points.copy(), points.copy(), self._order[depth:]
        first[:, later], last[:, later] = self._ends[:, later]
        return first, last

    def _branch(self, depth: int, points: Levels, totals: Values) -> Branches:
        column, sums = self._order[depth], self._sums
        if sums is None or column not in self._terms:
            stops = np.full(len(points), self._allowed.counts[column])
            stops[self._rests(points, column)] = 1
            return Branches(depth, points, totals, np.zeros_like(stops), stops)
        term = self._terms[column]
        rows, factors, own = self._entries(term)
        others = totals[:, :, rows] - own
        room = np.stack([sums.low[rows] - others[:, 1], sums.high[rows] - others[:, 0]])
        with np.errstate(over="ignore"):
            least, most = np.sort(room / factors, axis=0)
        ends = np.stack([least.max(axis=1, initial=-1), most.min(axis=1, initial=1)], axis=1)
        ranks = sums.terms.ranks(ends, np.array([term, term]))
        starts = np.maximum(np.floor(ranks[:, 0]), sums.lowest[term]).astype(np.int64)
        stops = np.minimum(np.ceil(ranks[:, 1]), sums.highest[term]).astype(np.int64) + 1
        return Branches(depth, points, totals, starts, np.maximum(starts, stops))

    def _settle(self, branches: Branches) -> tuple[Levels, Values]:
        """Puts the next axis on the first rank of each branch, and drops the dead ends."""
        column, sums = self._order[branches.depth], self._sums
        points, totals, ranks = branches.points, branches.totals, branches.starts[:, None]
        if sums is None or column not in self._terms:
            points[:, [column]] = self._allowed.levels(ranks, np.array([column]))
            points[self._rests(points, column), column] = self._conditions.rest[column]
            alive = (points[:, self._before.get(column, [])] != points[:, [column]]).all(axis=1)
            return points[alive], totals[alive]
        which = np.array([self._terms[column]])
        points[:, [column]] = sums.terms.allowed.levels(ranks, which)
        rows, factors, own = self._entries(which[0])
        numbers = sums.terms.numbers(ranks.astype(np.float64), which)
        totals[:, :, rows] += (numbers * factors)[:, None] - own
        alive = (totals[:, 0, rows] <= sums.high[rows]) & (totals[:, 1, rows] >= sums.low[rows])
        return points[alive.all(axis=1)], totals[alive.all(axis=1)]

    def _rests(self, points: Levels, column: int) -> Flags:
        """(n,) whether the axis is inactive. Its parents are settled."""
        if not (branch := self._conditions.owners[column]):
            return np.zeros(len(points), np.bool_)
        return ~self._conditions.branches_at(points)[:, branch]

    def _entries(self, term: int) -> tuple[Levels, Values, Values]:
        """The j sums that a term is in, its factors there, and the (2, j) ends of what it adds."""
        assert self._sums is not None
        sums, matrix = self._sums, self._sums.by_column
        entries = slice(*matrix.indptr[term : term + 2])
        factors = matrix.data[entries]
        own = np.sort(np.outer([sums.least[term], sums.most[term]], factors), axis=0)
        return matrix.indices[entries], factors, own


def _split(branches: Branches, most: int) -> tuple[Branches, Branches]:
    """A branch for each of the first `most` ranks that are open, and what remains."""
    widths = np.minimum(branches.stops - branches.starts, most)
    taken = np.clip(most - (widths.cumsum() - widths), 0, widths)
    parents = np.repeat(np.arange(len(taken)), taken)
    children = branches[parents]
    children.starts[:] += np.arange(len(parents)) - (taken.cumsum() - taken)[parents]
    rest = replace(branches, starts=branches.starts + taken)
    return children, rest[rest.starts < rest.stops]
