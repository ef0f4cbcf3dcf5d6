"""The rules that `Sums` can't keep alone: expressions, and sums that apply only in some branches.

Each *row* is a clause or a sum, and an *entry* one free axis of one row. The sums that always apply
come last: a repair must keep those too.
Shapes: m points, d free axes, k of them in some row, r rows, e entries; g clauses of a form, with
v variables each.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from nextbest.optimize.arrays import Flags, Levels, Rows, Values
from nextbest.optimize.contract import Problem
from nextbest.optimize.expressions.evaluation import judge
from nextbest.optimize.expressions.forms import Expressions, Form
from nextbest.optimize.expressions.intervals import may_hold
from nextbest.optimize.expressions.operands import choose
from nextbest.optimize.expressions.reading import Reader
from nextbest.optimize.space.conditions import Conditions
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.sums import Sums

MAX_PROBED = 32
"""Of a clause's axes at once. Each takes an evaluation of the whole clause."""


class Gaps(NamedTuple):
    """Each is (m, r). See `Verdict`."""

    broken: Flags
    gap: Values
    """NaN where a row does not apply, or can't be computed."""
    is_equality: Flags


class _FormRows:
    """The clauses of one form. It takes points with one more axis, which stands for locked ones."""

    def __init__(self, form: Form, expressions: Expressions, places: Rows) -> None:
        self._form, variables = form, expressions.variables
        self._readers = [Reader(form, slot, variables) for slot in range(len(form.variables))]
        self._columns = places[np.array([v.axis for v in variables], np.int64)[form.variables]]
        self.count = len(form.rules)
        self._is_free = (self._columns >= 0).T
        self.rows, self.columns = self._is_free.nonzero()[0], self._columns.T[self._is_free]

    def gaps(self, points: Levels, told: bool) -> Gaps:
        own = [read(points[:, c], told=told) for read, c in self._slots()]
        holds, _, gap, is_equality = judge(self._form, own.__getitem__)
        shape = len(points), self.count
        return Gaps(*(np.broadcast_to(each, shape) for each in (~holds, gap, is_equality)))

    def probed(self, points: Levels, probes: Levels, priorities: Values) -> Values:
        if not len(self.rows):
            return np.empty((len(points), 0))
        picked = (-priorities[:, self._columns]).argsort(axis=1)[:, :MAX_PROBED].swapaxes(0, 1)
        ends = [(read(probes[:, c]), read(points[:, c])) for read, c in self._slots()]
        gap = judge(self._form, lambda slot: choose(picked == slot, *ends[slot])).gap
        gaps = np.full((len(self._columns), len(points), self.count), np.nan)
        np.put_along_axis(gaps, picked, gap, axis=0)
        probed: Values = gaps.transpose(1, 2, 0)[:, self._is_free]
        return probed

    def may_hold(self, first: Levels, last: Levels) -> Flags:
        own = [read.between(first[:, c], last[:, c]) for read, c in self._slots()]
        return np.broadcast_to(may_hold(self._form, own.__getitem__), (len(first), self.count))

    def _slots(self) -> Iterator[tuple[Reader, Rows]]:
        return zip(self._readers, self._columns, strict=True)


class _SumRows:
    def __init__(self, sums: Sums) -> None:
        self._sums, self._entries, self.count = sums, sums.matrix.tocoo(), len(sums.low)
        self.rows, self.columns = self._entries.row, sums.columns[self._entries.col]

    def gaps(self, points: Levels, told: bool) -> Gaps:
        sums, ranks = self._sums, self._sums.ranks_at(points)
        gap = self._gap(sums.totals(sums.terms.numbers(ranks)), slice(None))
        return Gaps(sums.broken(ranks, told=told), gap, np.broadcast_to(sums.is_narrow, gap.shape))

    def probed(self, points: Levels, probes: Levels, priorities: Values) -> Values:
        sums, numbers = self._sums, self._sums.numbers_at(points)
        changes = (sums.numbers_at(probes) - numbers)[:, self._entries.col] * self._entries.data
        return self._gap(sums.totals(numbers)[:, self.rows] + changes, self.rows)

    def may_hold(self, first: Levels, last: Levels) -> Flags:
        sums, axes = self._sums, self._sums.columns
        ends, is_open = sums.numbers_at(first), first[:, axes] != last[:, axes]
        is_unknown = is_open & ~sums.is_monotone
        least = np.where(is_unknown, sums.least, ends)
        most = np.where(is_unknown, sums.most, sums.numbers_at(last))
        smallest, largest = sums.extremes(least.T, most.T)
        may: Flags = (sums.high >= smallest.T) & (sums.low <= largest.T)
        return may

    def _gap(self, totals: Values, rows: slice | Rows) -> Values:
        low, high = (limit[rows] for limit in self._sums.limits)
        above, below = totals - low, high - totals
        with np.errstate(invalid="ignore"):
            middle = (above - below) / 2
        return np.where(self._sums.is_narrow[rows], middle, np.minimum(above, below))


class Clauses:
    def __init__(
        self,
        space: Grid,
        problem: Problem,
        choices: Sequence[Sequence[int]],
        baseline: Levels | None,
        sums: Sums | None,
    ) -> None:
        """`choices` are the levels that each of the d axes may take. `sums` always apply."""
        rules, expressions = problem.rules, problem.rules.expressions
        self._places = np.full(space.width, -1)
        self._places[space.free] = np.arange(space.dimension)
        self._blocks: list[_FormRows | _SumRows] = []
        named: list[Sequence[int]] = []
        if expressions:
            self._blocks += [_FormRows(f, expressions, self._places) for f in expressions.forms]
            named += [expressions.named[rule] for form in expressions.forms for rule in form.rules]
        named += [list(rule.coefficients) for rule in rules.conditional]
        self.count = len(named)
        """Of its own rows, without the sums that always apply."""
        self._find_switches(problem, named, space)

        self.conditional_sums = None
        if rules.conditional:
            is_live = None if baseline is None else self._applies(baseline[None])[0]
            own = replace(rules, linear=rules.conditional)
            waived = np.zeros(len(own.linear), np.bool_)
            waived = waived if is_live is None else ~is_live[-len(waived) :]
            self.conditional_sums = Sums(space, own, choices, baseline, waived)
            self._blocks.append(_SumRows(self.conditional_sums))
        self._own_blocks = list(self._blocks)
        self._blocks += [_SumRows(sums)] if sums else []

        starts = np.cumsum([0, *(block.count for block in self._blocks)])
        self.rows: Rows = np.concatenate([b.rows + starts[n] for n, b in enumerate(self._blocks)])
        """(e,) rising."""
        self.columns: Rows
        """(k,) the places of its axes in a point."""
        self.axes: Rows
        """(e,) among those."""
        entries = np.concatenate([block.columns for block in self._blocks])
        self.columns, self.axes = np.unique(entries, return_inverse=True)
        shape = int(starts[-1]), len(self.columns)
        self.pattern = scipy.sparse.csr_array(
            (np.ones(len(entries)), (self.rows, self.axes)), shape
        )
        """(r, k)"""
        self.work_per_point = len(entries) + shape[0] + (expressions.terms if expressions else 0)
        """Of one evaluation."""
        self.work_per_probe = self.work_per_point * min(
            MAX_PROBED, int(np.bincount(self.rows[self.rows < self.count]).max(initial=1))
        )
        own_axes = space.free[self.columns]
        self.scopes = [
            {*own_axes[row].tolist(), *switches}
            for row, switches in zip(self.pattern.tolil().rows, self._switches, strict=False)
        ]
        """For each of its own rows, the problem's axes that decide whether it is broken."""

    def _find_switches(self, problem: Problem, named: list[Sequence[int]], space: Grid) -> None:
        """The space's own conditions leave out locked axes, which a rule may name all the same."""
        parents = {axis: branch.needs for branch in problem.branches for axis in branch.rest}
        self._switches = [{p for axis in axes for p in parents.get(axis, ())} for axes in named]
        conditional = [[axis for axis in axes if axis in parents] for axes in named]
        axes = np.array(sorted({*chain(*conditional, *self._switches)}), np.int64)
        self._conditions = Conditions(problem.branches, axes, space.device)
        self._switched = self._places[axes]
        rows = np.repeat(np.arange(len(named)), [*map(len, conditional)])
        owners = self._conditions.owners[axes.searchsorted([*chain(*conditional)])]
        shape = len(named), len(self._conditions.needs)
        self._branches = scipy.sparse.csr_array((np.ones(len(rows)), (rows, owners)), shape)

    def broken(self, points: Levels, *, told: bool = False, known: Levels | None = None) -> Flags:
        """(m, `count`) A row that is as in the (1, d) `known` point is not judged again."""
        wide = _widened(points)
        broken = np.hstack([block.gaps(wide, told).broken for block in self._own_blocks])
        if self._conditions:
            broken &= self._applies(points)
        if known is not None:
            differs = (self.pattern @ (points != known)[:, self.columns].T).T[:, : self.count] > 0
            broken &= differs | ~self._applies(known)
        return broken

    def gaps(self, points: Levels) -> Gaps:
        wide = _widened(points)
        parts = zip(*(block.gaps(wide, False) for block in self._blocks), strict=True)
        gaps = Gaps(*map(np.hstack, parts))
        if self._conditions:
            is_waived = ~self._applies(points)
            gaps.broken[:, : self.count][is_waived] = False
            gaps.gap[:, : self.count][is_waived] = np.nan
        return gaps

    def probed(self, points: Levels, probes: Levels, priorities: Values) -> Values:
        """(m, e) the gap of each entry's row, if its axis alone were as in the (m, d) probes.

        It is NaN for those of a long clause that have the lowest (m, d) priorities.
        """
        wide = _widened(points), _widened(probes), _widened(priorities)
        return np.hstack([block.probed(*wide) for block in self._blocks])

    def may_hold(self, first: Levels, last: Levels) -> Flags:
        """(m,) False only if no point from the (m, d) first levels to the last keeps its rows."""
        first, last = _widened(first), _widened(last)
        may = np.hstack([block.may_hold(first, last) for block in self._own_blocks])
        if self._conditions:
            parents = self._switched[self._conditions.is_parent]
            is_open = (first[:, parents] != last[:, parents]).any(axis=1, keepdims=True)
            may |= ~self._applies(first[:, :-1]) | is_open & (np.diff(self._branches.indptr) > 0)
        return np.asarray(may.all(axis=1))

    def _applies(self, points: Levels) -> Flags:
        """(m, `count`)"""
        is_inactive = ~self._conditions.branches_at(_widened(points)[:, self._switched])
        applies: Flags = (self._branches @ is_inactive.T).T == 0
        return applies


def _widened(points: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([points, np.zeros((len(points), 1), points.dtype)], axis=1)
