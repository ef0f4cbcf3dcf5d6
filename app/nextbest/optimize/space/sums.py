"""Linear rules, or *sums*, as one sparse matrix, and how closely each must keep its limits.

Shapes: m points, d free axes, k axes that occur in a sum, r sums.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import scipy

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.constraints import RELATIVE_SLACK, ParameterConstraints, slack_of
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.terms import Terms

EPSILON = float(np.finfo(np.float64).eps)
TIGHTENING_WORK = 2**24
HALF_A_RANK = 0.501
"""With a little to spare, so that a number midway between two ranks has both."""
MAX_PINNED_WIDTH = 3
"""The most ranks that lie between the two ends of a continuous range with no width."""
MIN_INSIDE = 1e-9
"""Of a sum's reach. Where the rules leave less room than this, they amount to an equality."""
MAX_PROGRAMME = 2**22
"""Sums times coefficients. More could take minutes to solve, so they count as equalities."""


class Sums:
    """Each sum is divided by the most that its terms can add up to. Locked axes move its limits."""

    def __init__(
        self,
        space: Grid,
        rules: ParameterConstraints,
        choices: Sequence[Sequence[int]],
        baseline: Levels | None,
        waived: Flags | None = None,
    ) -> None:
        """`choices` are the levels that each of the d axes may take.

        `waived` is for sums that may not apply, and so narrow no axis: which don't at the baseline.
        """
        summed = {axis for rule in rules.linear for axis, c in rule.coefficients.items() if c}
        self.columns = np.flatnonzero(np.isin(space.free, list(summed)))
        """(k,) the places of the summed axes in a point."""
        axes = space.free[self.columns].tolist()
        self.continuous = space.continuous[self.columns]
        own_choices = [choices[column] for column in self.columns.tolist()]
        numbers = [rules.numbers[axis] for axis in axes]
        self.is_monotone = np.array(
            [(np.diff(each.values) >= 0).all() for each in numbers], np.bool_
        )
        """(k,) whether its numbers rise with its levels, as they need not on a circle."""
        self.terms = Terms(numbers, own_choices)
        self.matrix, low, high, self._locked = _tabulate(rules, axes, self.terms.units)
        self.by_column = self.matrix.tocsc()
        self._weights = abs(self.matrix)
        self._rising, self._falling = self.matrix.maximum(0), self.matrix.minimum(0)
        spans = [each.values[-1] - each.values[0] for each in numbers]
        self._spans = np.where(self.continuous, spans, 0) / self.terms.units
        self.limits = low, high
        """(r,) as they were stated."""
        self._live = None if baseline is None else self.ranks_at(baseline[None])[0]
        if baseline is not None:  # It may lie a rounding beyond a limit, and must still belong.
            live = self.totals_at(baseline[None])[0]
            live = live if waived is None else np.where(waived, live.clip(low, high), live)
            low, high = np.minimum(low, live), np.maximum(high, live)

        self.lengths = np.diff(self.matrix.indptr)
        """(r,) how many free axes each sum has."""
        rounding = 2 * (self.lengths + 8) * EPSILON
        # Half of the service's slack is left for other ways of adding up.
        self._rounding_share = np.minimum(rounding, RELATIVE_SLACK / 2)
        spare = rounding if waived is None else np.inf
        self.lowest, self.highest = self._tighten(low - spare, high + spare)
        """(k,) ranks, outside which no point keeps the rules."""
        self.least, self.most = self.terms.numbers(np.stack([self.lowest, self.highest]))
        """(k,) their numbers."""
        self.reach = np.maximum(self._weights @ (self.most - self.least), EPSILON)
        """(r,) how far each sum varies between those."""

        self.is_fine_equality, self.has_margin = self._classify()
        coarseness = self._coarseness(self.most[None])[0] * self.is_fine_equality
        tolerance = rounding * self._sizes_at_limits() + 4 * EPSILON * self._locked + coarseness
        self.low, self.high = low - tolerance, high + tolerance
        """(r,) no suggestion's sums lie outside these. `broken` is the stricter judge."""
        finest = self._rounding(self.least[None]) + 2 * self._coarseness(self.least[None])
        self.is_narrow = self.limits[1] - self.limits[0] <= 2 * finest[0]
        self._excused: Flags = np.zeros(len(low), dtype=np.bool_)
        if self._live is not None:
            self._excused = self.broken(self._live[None])[0]
            if waived is not None:
                self._excused &= ~waived
        smallest, largest = self.extremes(self.least, self.most)
        self.is_infeasible = bool(
            (self.lowest > self.highest).any()
            or ((smallest > self.high) | (largest < self.low)).any()
        )
        """True only if no point keeps the rules."""

    def totals(self, numbers: Values) -> Values:
        """(m, r) from (m, k). A sparse product adds in one order, whatever m is."""
        totals: Values = (self.matrix @ numbers.T).T
        return totals

    def ranks_at(self, points: Levels) -> Values:
        """(m, k) from (m, d)."""
        return self.terms.allowed.ranks(points[:, self.columns])

    def numbers_at(self, points: Levels) -> Values:
        return self.terms.numbers(self.ranks_at(points))

    def totals_at(self, points: Levels) -> Values:
        return self.totals(self.numbers_at(points))

    def broken(self, ranks: Values, *, told: bool = False) -> Flags:
        """(m, r) from (m, k). It goes by each point's own terms, however wide their ranges.

        A continuous rank stands for any number within half a rank, from which the service picks
        one that keeps the rules. A suggestion needs that for an equality only. Numbers that were
        `told` may lie anywhere there, and have had the service's slack.
        """
        numbers = self.terms.numbers(ranks)
        totals, (low, high) = self.totals(numbers), self.limits
        over = under = self._rounding(numbers)
        if told:
            over = under = np.maximum(over, self._half_slack(numbers))
        if (is_loose := self.is_fine_equality | told).any():
            halves = self.terms.grains(numbers) * self.continuous * HALF_A_RANK
            halves *= self._live is None or ranks != self._live
            down = (halves * (told | (ranks > 0))).T
            up = (halves * (told | (ranks < self.terms.allowed.counts - 1))).T
            over = over + is_loose * (self._rising @ down - self._falling @ up).T
            under = under + is_loose * (self._rising @ up - self._falling @ down).T
        broken: Flags = (totals < low - under) | (totals > high + over)
        if self._live is not None and self._excused.any():
            broken &= self.differ(ranks, self._live) | ~self._excused
        return broken

    def need_mending(self, ranks: Values) -> Flags:
        """(m,) whether the numbers of these (m, k) ranks may miss a sum, as they stand."""
        numbers, (low, high) = self.terms.numbers(ranks), self.limits
        totals, slack = self.totals(numbers), self._half_slack(numbers)
        return np.asarray(((totals < low - slack) | (totals > high + slack)).any(axis=1))

    def differ(self, ranks: Values, other: Values) -> Flags:
        """(m, r) whether any term of each sum is on another rank than in the (k,) `other`."""
        return self._weighed(1.0 * (ranks != other)) > 0

    def aims(self, numbers: Values) -> tuple[Values, Values]:
        """(m, r) where a repair aims: far enough inside for any way of adding up to agree."""
        low, high = self.limits
        margin = 2 * (self._rounding(numbers) + self._coarseness(numbers))
        margin = np.minimum(margin, np.maximum(high - low, 0) / 2) * self.has_margin
        return low + margin, high - margin

    def extremes(self, least: Values, most: Values) -> tuple[Values, Values]:
        """(r,) the smallest and largest sums of numbers between these (k,) ends."""
        rising, falling = self._rising, self._falling
        return rising @ least + falling @ most, rising @ most + falling @ least

    def in_unit_cube(
        self, low: Values, high: Values
    ) -> tuple[scipy.sparse.csr_array, Values, Values]:
        """The matrix and these limits, for solvers: with axes from 0 to 1, and reaches of 1."""
        matrix = scipy.sparse.csr_array(
            self.matrix * (self.most - self.least) / self.reach[:, None]
        )
        start = self.matrix @ self.least
        return matrix, (low - start) / self.reach, (high - start) / self.reach

    def _weighed(self, sizes: Values) -> Values:
        """(m, r) what (m, k) changes of these sizes can do to each sum."""
        weighed: Values = (self._weights @ sizes.T).T
        return weighed

    def _half_slack(self, numbers: Values) -> Values:
        return self._weighed(slack_of(numbers, self._spans)) / 2

    def _rounding(self, numbers: Values) -> Values:
        """(m, r) of floats. Taking the locked terms off a limit rounds it too."""
        rounding: Values = self._rounding_share * self._weighed(abs(numbers))
        return rounding + 4 * EPSILON * self._locked

    def _coarseness(self, numbers: Values) -> Values:
        """(m, r) what one rank of each continuous term makes up."""
        return self._weighed(self.terms.grains(numbers) * self.continuous)

    def _tighten(self, low: Values, high: Values) -> tuple[Values, Values]:
        """Narrows each axis to what its sums leave it when the other terms give way, repeatedly."""
        entries, terms = self.matrix.tocoo(), self.terms
        rows, columns, factors = entries.row, entries.col, entries.data
        ends = np.stack([np.zeros(len(self.columns)), terms.allowed.counts - 1.0])
        numbers = terms.numbers(ends)
        for _ in range(1 + min(len(low), TIGHTENING_WORK // (len(factors) + 2**12))):
            own = np.sort(numbers[:, columns] * factors, axis=0)
            smallest, largest = (np.bincount(rows, end, len(low))[rows] - end for end in own)
            with np.errstate(over="ignore"):
                left = np.sort([low[rows] - largest, high[rows] - smallest] / factors, axis=0)
            np.maximum.at(numbers[0], columns, left[0])
            np.minimum.at(numbers[1], columns, left[1])
            # Rounding must cost no rank, and a continuous limit may lie between two.
            ranks = terms.ranks(numbers)
            spare = np.where(self.continuous, HALF_A_RANK, 1e-6) + 4 * EPSILON * ranks[1]
            tighter = np.stack([np.ceil(ranks[0] - spare), np.floor(ranks[1] + spare)])
            tighter, wider = np.clip(tighter, *ends), ends
            ends = tighter
            if np.array_equal(ends, wider) or (ends[0] > ends[1]).any():
                break
            numbers = np.where(self.continuous, numbers, terms.numbers(ends))
        # Where the rules leave a continuous axis one value, the ranks around it count as one.
        widths = ends[1] - ends[0]
        pinned = self.continuous & (widths >= 0) & (widths <= MAX_PINNED_WIDTH)
        top = terms.allowed.counts - 1
        only = np.select([ranks[0] == 0, ranks[1] == top], [0, top], np.rint(ranks.mean(axis=0)))
        lowest, highest = np.where(pinned, only if self._live is None else self._live, ends)
        return lowest, highest

    def _classify(self) -> tuple[Flags, Flags]:
        """(r,) of the sums that have a term with very many ranks: those that amount to an
        equality, which can be met only as closely as its axes are cut; and the others."""
        low, high = self.limits
        is_fine = (
            self._weights @ (self.continuous | (self.terms.grains(self.most) < 2**10 * EPSILON)) > 0
        )
        is_roomy = is_fine & (high - low >= 4 * self._coarseness(self.most[None])[0]) & (high > low)
        if is_roomy.any() and not self._has_inside(is_roomy):
            is_roomy = np.zeros_like(is_fine)
        return is_fine & ~is_roomy, is_roomy

    def _sizes_at_limits(self) -> Values:
        """(r,) the most that the terms' sizes add up to where a sum is on its limit."""
        below, above = self.extremes(np.minimum(self.least, 0), np.maximum(self.most, 0))
        limits = np.nan_to_num(np.abs(self.limits), posinf=0).max(axis=0)
        # Numbers are counted up from the lowest rank, and carry its rounding.
        bottoms = self.terms.numbers(np.zeros((1, len(self.columns))))[0]
        sizes = limits + 2 * np.minimum(-below, above) + self._weights @ abs(bottoms)
        capped: Values = np.minimum(sizes, 1)
        return capped

    def _has_inside(self, judged: Flags) -> bool:
        """Whether some numbers are known to keep all sums, and the judged with room to spare."""
        if len(judged) * self.matrix.nnz > MAX_PROGRAMME:
            return False
        matrix, low, high = self.in_unit_cube(*self.limits)
        room = scipy.sparse.csr_array(judged[:, None].astype(np.float64))
        found = scipy.optimize.milp(
            np.append(np.zeros(len(self.columns)), -1),
            bounds=scipy.optimize.Bounds(0, 1),
            constraints=[
                scipy.optimize.LinearConstraint(scipy.sparse.hstack([matrix, room]), ub=high),
                scipy.optimize.LinearConstraint(scipy.sparse.hstack([matrix, -room]), lb=low),
            ],
        )
        return bool(found.success and found.x[-1] > MIN_INSIDE)


def _tabulate(
    rules: ParameterConstraints, axes: list[int], units: Values
) -> tuple[scipy.sparse.csr_array, Values, Values, Values]:
    """The (r, k) matrix; its (r,) lower and upper limits; and the size of the locked terms."""
    places = {axis: place for place, axis in enumerate(axes)}
    largest = {axis: max(map(abs, each.values)) for axis, each in rules.numbers.items()}
    rows, columns, factors, limits = [], [], [], []
    for row, rule in enumerate(rules.linear):
        used = {axis: c for axis, c in rule.coefficients.items() if c}
        scale = sum(abs(c) * largest[axis] for axis, c in used.items()) or 1.0
        locked = []
        for axis, c in used.items():
            if axis in places:
                rows.append(row)
                columns.append(places[axis])
                factors.append(c * units[places[axis]] / scale)
            else:
                locked.append(c * rules.numbers[axis].values[0] / scale)
        ends = [end / scale - math.fsum(locked) for end in (rule.at_least, rule.at_most)]
        limits.append([*ends, sum(map(abs, locked))])
    shape = len(rules.linear), len(axes)
    matrix = scipy.sparse.csr_array((factors, (rows, columns)), shape=shape, dtype=np.float64)
    matrix.eliminate_zeros()
    # No sum goes beyond 1, so a limit far past it means no more than one at 2.
    low, high, locked_sizes = np.array(limits).T
    low = np.where(low < -2, -np.inf, low.clip(max=2))
    return matrix, low, np.where(high > 2, np.inf, high.clip(min=-2)), locked_sizes
