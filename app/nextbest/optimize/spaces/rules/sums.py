"""Linear rules as one sparse matrix, and how closely each sum must keep its limits."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.constraints import CONTINUOUS_SLACK, RELATIVE_SLACK, Numbers, Rules
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.spaces.rules.terms import Terms

EPSILON = float(np.finfo(np.float64).eps)
TIGHTENING_WORK = 2**24
MAX_PINNED_WIDTH = 3
"""The most ranks that lie between the two ends of a continuous range with no width."""
MIN_INSIDE = 1e-9
"""Of a sum's reach. Where the rules leave less room than this, they amount to an equality."""
MAX_PROGRAMME = 2**22
"""Sums times coefficients. More could take minutes to solve, so they count as equalities."""


class Sums:
    """Each sum is divided by the most that its terms can add up to. Locked axes move its limits."""

    def __init__(
        self, space: Grid, rules: Rules, choices: Sequence[Sequence[int]], baseline: Levels | None
    ) -> None:
        """`choices` are the levels that each of the d axes may take."""
        summed = {axis for rule in rules.linear for axis, c in rule.coefficients.items() if c}
        self.columns = np.flatnonzero(np.isin(space.free, list(summed)))
        """(k,) the places of the summed axes in a point."""
        axes = space.free[self.columns].tolist()
        self.continuous = space.continuous[self.columns]
        own_choices = [choices[column] for column in self.columns.tolist()]
        numbers = [rules.numbers[axis] for axis in axes]
        self.terms = Terms(numbers, own_choices)
        self.matrix, low, high, self._locked = _tabulate(rules, axes, self.terms.units)
        self._weights = abs(self.matrix)
        slacks = np.array(list(map(Numbers.slack, numbers, self.continuous))) / self.terms.units
        self._slack = self._weights @ slacks + RELATIVE_SLACK * self._locked
        self._limits = low, high
        if baseline is not None:  # It may lie a rounding beyond a limit, and must still belong.
            live = self.totals_at(baseline[None])[0]
            low, high = np.minimum(low, live), np.maximum(high, live)
        self._limits_with_baseline = low, high

        self.lengths = np.diff(self.matrix.indptr)
        """(r,) how many free axes each sum has."""
        rounding = 2 * (self.lengths + 8) * EPSILON
        self.lowest, self.highest = self._tighten(low - rounding, high + rounding)
        """(k,) ranks, outside which no point keeps the rules."""
        self.least, self.most = self.terms.numbers(np.stack([self.lowest, self.highest]))
        """(k,) their numbers."""
        self.reach = np.maximum(self._weights @ (self.most - self.least), EPSILON)
        """(r,) how far each sum varies between those."""

        tolerance, margin = self._allow_for(rounding)
        self.low, self.high = low - tolerance, high + tolerance
        """(r,) what the sums of a suggestion keep."""
        self.aim_low, self.aim_high = self._limits[0] + margin, self._limits[1] - margin
        """(r,) where a repair aims: far enough inside for any way of adding up to agree."""
        self.has_margin = margin > 0
        self.is_narrow = self.aim_high - self.aim_low <= 2 * tolerance + margin
        self._pin_single_values(baseline)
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

    def numbers_at(self, points: Levels) -> Values:
        """(m, k) from (m, d)."""
        return self.terms.numbers(self.terms.allowed.ranks(points[:, self.columns]))

    def totals_at(self, points: Levels) -> Values:
        return self.totals(self.numbers_at(points))

    def broken(self, totals: Values) -> Flags:
        return (totals < self.low) | (totals > self.high)

    def allows(self, points: Levels) -> Flags:
        """(m,) for suggestions. Half of the slack is left for other ways of adding up."""
        numbers = self.numbers_at(points)
        totals = self.totals(numbers)
        broken = self.broken(totals) | self._past_slack(numbers, totals, share=0.5)
        return np.logical_not(broken.any(axis=1))

    def tolerates(self, points: Levels) -> Flags:
        """(m,) for results, as the service judges them."""
        numbers = self.numbers_at(points)
        return np.logical_not(self._past_slack(numbers, self.totals(numbers), share=1).any(axis=1))

    def extremes(self, least: Values, most: Values) -> tuple[Values, Values]:
        """(r,) the smallest and largest sums of numbers between these (k,) ends."""
        rising, falling = self.matrix.maximum(0), self.matrix.minimum(0)
        return rising @ least + falling @ most, rising @ most + falling @ least

    def in_unit_cube(self, low: Values, high: Values) -> tuple[sparse.csr_array, Values, Values]:
        """The matrix and these limits, for solvers: with axes from 0 to 1, and reaches of 1."""
        matrix = sparse.csr_array(self.matrix * (self.most - self.least) / self.reach[:, None])
        start = self.matrix @ self.least
        return matrix, (low - start) / self.reach, (high - start) / self.reach

    def _past_slack(self, numbers: Values, totals: Values, share: float) -> Flags:
        """(m, r) Unlike `broken`, it goes by each point's own terms, however wide their ranges."""
        low, high = self._limits_with_baseline
        slack = share * (self._slack + RELATIVE_SLACK * (self._weights @ abs(numbers).T).T)
        past: Flags = (totals < low - slack) | (totals > high + slack)
        return past

    def _tighten(self, low: Values, high: Values) -> tuple[Values, Values]:
        """Narrows each axis to what its sums leave it when the other terms give way, repeatedly."""
        entries = self.matrix.tocoo()
        rows, columns, factors = entries.row, entries.col, entries.data
        ends = np.stack([np.zeros(len(self.columns)), self.terms.allowed.counts - 1.0])
        for _ in range(1 + min(len(low), TIGHTENING_WORK // (len(factors) + 2**12))):
            numbers = self.terms.numbers(ends)
            own = np.sort(numbers[:, columns] * factors, axis=0)
            smallest, largest = (np.bincount(rows, end, len(low))[rows] - end for end in own)
            with np.errstate(over="ignore"):
                left = np.sort([low[rows] - largest, high[rows] - smallest] / factors, axis=0)
            np.maximum.at(numbers[0], columns, left[0])
            np.minimum.at(numbers[1], columns, left[1])
            # Rounding must cost no rank, and a continuous limit may lie between two.
            ranks = self.terms.ranks(numbers)
            spare = np.where(self.continuous, 1, 1e-6) + 4 * EPSILON * ranks[1]
            tighter = np.stack([np.ceil(ranks[0] - spare), np.floor(ranks[1] + spare)])
            tighter = np.clip(tighter, *ends)
            if np.array_equal(tighter, ends) or (tighter[0] > tighter[1]).any():
                return tighter[0], tighter[1]
            ends = tighter
        return ends[0], ends[1]

    def _pin_single_values(self, baseline: Levels | None) -> None:
        """Where the rules leave a continuous axis one value, the ranks around it count as one."""
        allowed, widths = self.terms.allowed, self.highest - self.lowest
        ranks = np.where(self.lowest > 0, self.lowest + widths // 2, 0)
        ranks = np.where(self.highest < allowed.counts - 1, ranks, self.highest)
        if baseline is not None:
            ranks = allowed.ranks(baseline[None, self.columns])[0]
        pinned = self.continuous & (widths >= 0) & (widths <= MAX_PINNED_WIDTH)
        self.lowest, self.highest = np.where(pinned, ranks, [self.lowest, self.highest])
        self.least, self.most = self.terms.numbers(np.stack([self.lowest, self.highest]))

    def _allow_for(self, rounding: Values) -> tuple[Values, Values]:
        """(r,) by how much a suggestion's sums may pass their limits, and a repair's margin."""
        terms, weights, (low, high) = self.terms, self._weights, self._limits
        # Taking the locked terms off a limit rounds it too, however little is left of it.
        rounding = rounding * self._sizes_at_limits() + 4 * EPSILON * self._locked
        steps = terms.gaps * np.where(terms.is_log, self.most, 1)
        coarseness = 2 * np.sqrt(weights.power(2) @ np.square(steps * self.continuous))
        # A continuous equality can be met only as closely as its axes are cut.
        is_equality = high - low < 2 * coarseness
        is_fine = weights @ (self.continuous | (steps < 2**10 * EPSILON)) > 0
        if (is_fine & ~is_equality).any() and not self._has_inside(is_fine & ~is_equality):
            is_equality = is_fine
        tolerance = np.minimum(rounding + coarseness * is_equality, CONTINUOUS_SLACK / 2)
        margin = np.minimum(2 * (rounding + coarseness), np.maximum(high - low, 0) / 2)
        return tolerance, margin * (is_fine & ~is_equality)

    def _sizes_at_limits(self) -> Values:
        """(r,) the most that the terms' sizes add up to where a sum is on its limit."""
        below, above = self.extremes(np.minimum(self.least, 0), np.maximum(self.most, 0))
        limits = np.nan_to_num(np.abs(self._limits), posinf=0).max(axis=0)
        # Numbers are counted up from the lowest rank, and carry its rounding.
        bottoms = self.terms.numbers(np.zeros((1, len(self.columns))))[0]
        sizes = limits + 2 * np.minimum(-below, above) + self._weights @ abs(bottoms)
        capped: Values = np.minimum(sizes, 1)
        return capped

    def _has_inside(self, judged: Flags) -> bool:
        """Whether some numbers are known to keep all sums, and the judged with room to spare."""
        if len(judged) * self.matrix.nnz > MAX_PROGRAMME:
            return False
        matrix, low, high = self.in_unit_cube(*self._limits)
        room = sparse.csr_array(judged[:, None].astype(np.float64))
        found = milp(
            np.append(np.zeros(len(self.columns)), -1),
            bounds=Bounds(0, 1),
            constraints=[
                LinearConstraint(sparse.hstack([matrix, room]), ub=high),
                LinearConstraint(sparse.hstack([matrix, -room]), lb=low),
            ],
        )
        return bool(found.success and found.x[-1] > MIN_INSIDE)


def _tabulate(
    rules: Rules, axes: list[int], units: Values
) -> tuple[sparse.csr_array, Values, Values, Values]:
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
    matrix = sparse.csr_array((factors, (rows, columns)), shape=shape, dtype=np.float64)
    matrix.eliminate_zeros()
    # No sum goes beyond 1, so a limit far past it means no more than one at 2.
    low, high, locked_sizes = np.array(limits).T
    low = np.where(low < -2, -np.inf, low.clip(max=2))
    return matrix, low, np.where(high > 2, np.inf, high.clip(min=-2)), locked_sizes
