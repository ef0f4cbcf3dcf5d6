"""Moves points to where their sums keep the limits: by projection, or by integer programming.

Each round of a projection makes the least change that would mend a point's broken sums if its axes
were continuous, and rounds that to ranks at random. Rounding is unbiased, so a whole-numbered point
wanders near the limits until it keeps them. The solver is for sums that are too hard for that.
Shapes: m points, k axes that occur in a sum.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.space.change_limit import ChangeLimit
from nextbest.optimize.space.sums import Sums

MAX_ROUNDS = 96
MIRRORED_ROUNDS = 40
FEW_SUMS = 8
MAX_WORK = 2**28
GIVE_UP_ONE_IN = 16
"""The last points of a large set take most of the rounds. One in so many is given up."""
HOLD_CHANCE = 0.9
"""The chance that a mended sum is held for another round. Two sums that meet at a sharp angle
would otherwise break each other in turn, and holding for good could leave no way out."""
MAX_SOLVER_STEPS = 32
MAX_BLOCKINGS = 3
RIDGE = 1e-9
MAX_SHRINKING = 2**20
"""Of a log-scaled number in one round. Any further, its own rounding would swamp what is left."""

MAX_LISTED_RANKS = 256
MAX_WHOLE_RANKS = 2**20
"""Any more lie closer together than the solver's own tolerance."""
MAX_LISTED_ENTRIES = 2**18
"""Of the matrix. Past this, uneven axes are solved as continuous ones, and then rounded."""
OPTIONS = {"node_limit": 500, "mip_rel_gap": 0.25, "time_limit": 10}
"""The limit on nodes is what normally ends a search, on any machine alike. But the first node of a
large programme can take hours."""


class Projection:
    def __init__(self, sums: Sums) -> None:
        self._sums = sums
        self._transposed = sums.matrix.T.tocsr()
        self._squares = sums.matrix.power(2)
        self._solver_steps = min(len(sums.low), MAX_SOLVER_STEPS)
        self._gaps = sums.terms.grains(sums.least)
        leverage = (abs(sums.matrix) / sums.reach[:, None]).max(axis=0).toarray()
        self._grains = np.where(sums.continuous, 0, self._gaps * leverage)
        """(k,) the share of a sum's reach that one rank of each axis makes up."""

    @property
    def work_per_point(self) -> int:
        """In one round, at most."""
        return int(MAX_BLOCKINGS * self._solver_steps * self._sums.matrix.nnz)

    def __call__(
        self, ranks: Values, mobility: Values, rng: np.random.Generator, *, spread: bool
    ) -> Values:
        """(m, k) from (m, k). An axis takes a share of the change that follows its `mobility`.

        The nearest points all lie on the border. With `spread`, a point is mirrored in the limits
        that it breaks instead, which fills the inside: for rules of order, that is to sort it.
        """
        sums, terms = self._sums, self._sums.terms
        settled: Values = np.clip(ranks, sums.lowest, sums.highest)
        left = np.arange(len(ranks))
        mended = np.zeros((len(left), len(sums.low)), dtype=np.bool_)
        to_halve = np.full(len(left), np.inf)
        work = given_up = 0
        for done in range(MAX_ROUNDS):
            broken = sums.broken(settled[left])
            going = broken.any(axis=1)
            left, broken = left[going], broken[going]
            given_up = given_up if done else len(left) // GIVE_UP_ONE_IN
            if len(left) <= given_up or work > MAX_WORK:
                break
            work += len(left) * (sums.matrix.nnz * self._solver_steps + 16 * len(sums.columns))

            mirror = spread and done < MIRRORED_ROUNDS and work < MAX_WORK / 2
            numbers = terms.numbers(settled[left])
            totals = sums.totals(numbers)
            excess = totals - np.clip(totals, *sums.aims(numbers))
            broken = self._worst_of_few(broken, excess) if mirror else broken
            held_on = mended[going] & (rng.random(broken.shape) < HOLD_CHANCE)
            held = broken | sums.is_narrow | held_on
            mended = held & (not mirror)
            excess *= broken | (held & sums.has_margin)
            # Axes that are too coarse for what is missing rest, for as long as the others get on.
            miss = (abs(excess) / sums.reach).max(axis=1)
            able = (self._grains <= 1.001 * miss[:, None]) & (mobility[left] > 0)
            gentle = (miss < to_halve[going] / 2) & able.any(axis=1)
            to_halve = np.where(gentle, miss, np.inf)
            weights = self._weights(numbers) * mobility[left] * (able | ~gentle[:, None])

            excess = self._overshot(excess, rng) if mirror else excess
            change = self._unblocked_change(settled[left], weights, excess, held)
            wanted = self._mirrored(numbers + change) if mirror else numbers + change
            wanted = np.where(terms.is_log, np.maximum(wanted, numbers / MAX_SHRINKING), wanted)
            drift = np.where(change == 0, 0, terms.ranks(wanted) - settled[left])
            settled[left] = self._rounded(settled[left], drift, ~gentle, rng)
        return settled

    def _worst_of_few(self, broken: Flags, excess: Values) -> Flags:
        """Two limits that are nearly parallel meet far away, and mending one may mend both."""
        sums = self._sums
        misses = abs(excess) / sums.reach * (broken & ~sums.is_narrow)
        is_worst = misses == misses.max(axis=1, keepdims=True)
        are_many = np.count_nonzero(misses, axis=1, keepdims=True) > FEW_SUMS
        chosen: Flags = broken & (sums.is_narrow | is_worst | are_many)
        return chosen

    def _weights(self, numbers: Values) -> Values:
        """They make a change as costly as the share of its axis that it crosses."""
        sums = self._sums
        spans, is_log = np.tile(sums.most - sums.least, (len(numbers), 1)), sums.terms.is_log
        spans[:, is_log] = numbers[:, is_log] * np.log(sums.most[is_log] / sums.least[is_log])
        weights: Values = np.square(spans)
        return weights

    def _overshot(self, excess: Values, rng: np.random.Generator) -> Values:
        """Evenly spread points lie nearer to a limit the more terms it has."""
        sums = self._sums
        widths = np.clip(sums.limits[1] - sums.limits[0], 0, 4)
        depths = abs(excess) / np.maximum(sums.lengths - 1, 1)
        depths = np.where(depths > widths, widths * rng.random(excess.shape), depths)
        overshot: Values = excess + np.sign(excess) * depths
        return overshot

    def _mirrored(self, numbers: Values) -> Values:
        floor, ceiling = self._sums.least - self._gaps / 2, self._sums.most + self._gaps / 2
        mirrored: Values = 2 * np.clip(numbers, floor, ceiling) - numbers
        return mirrored

    def _unblocked_change(
        self, ranks: Values, weights: Values, excess: Values, held: Flags
    ) -> Values:
        """An axis that would leave by the end at which it stands hands its share to the others."""
        at_floor, at_ceiling = ranks <= self._sums.lowest, ranks >= self._sums.highest
        for _ in range(MAX_BLOCKINGS):
            diagonal, totals = (self._squares @ weights.T).T * held, self._sums.totals
            change = least_change(
                totals, self._pulls, diagonal, weights, excess, self._solver_steps
            )
            blocked = np.where(change < 0, at_floor, at_ceiling & (change > 0))
            if not blocked.any():
                break
            weights = weights * ~blocked
        return change

    def _pulls(self, direction: Values) -> Values:
        pulls: Values = (self._transposed @ direction.T).T
        return pulls

    def _rounded(
        self, ranks: Values, drift: Values, stalled: Flags, rng: np.random.Generator
    ) -> Values:
        """A stalled point takes a whole step on average, however little it misses by."""
        sums = self._sums
        drift = np.clip(drift, sums.lowest - ranks, sums.highest - ranks)
        steps = (abs(drift) * ~sums.continuous).sum(axis=1, keepdims=True)
        hurried = stalled[:, None] & (steps > 0) & (steps < 1) & ~sums.continuous
        np.divide(drift, steps, out=drift, where=hurried)
        moved = ranks + np.floor(drift + rng.random(drift.shape))
        rounded: Values = np.clip(moved, sums.lowest, sums.highest)
        return rounded


def least_change(
    effects: Callable[[Values], Values],
    pulls: Callable[[Values], Values],
    diagonal: Values,
    weights: Values,
    excess: Values,
    steps: int,
) -> Values:
    """(m, k) that takes `excess` off the rows that have a `diagonal`, by conjugate gradients.

    `effects` multiplies by each point's matrix, and `pulls` by its transpose. Every point has a
    system of its own, which SciPy's solvers could only take one by one.
    """
    inverse = _ratio(np.ones_like(diagonal), diagonal)
    residual, change = -excess * (inverse > 0), np.zeros_like(weights)
    direction = residual * inverse
    size = first_size = (residual * direction).sum(axis=1, keepdims=True)
    for _ in range(steps):
        move = weights * pulls(direction)
        effect = (effects(move) + RIDGE * diagonal * direction) * (inverse > 0)
        length = _ratio(size, (direction * effect).sum(axis=1, keepdims=True))
        change += length * move
        residual -= length * effect
        last_size, size = size, (np.square(residual) * inverse).sum(axis=1, keepdims=True)
        size *= size > RIDGE**2 * first_size
        if not size.any():
            break
        direction = residual * inverse + _ratio(size, last_size) * direction
    return change


def _ratio(above: Values, below: Values) -> Values:
    """0 where there is nothing to divide by."""
    ratio: Values = np.divide(above, below, out=np.zeros_like(above), where=below > 1e-200)
    return ratio


class Solver:
    """Its variables are those that make up each axis's position from 0 to 1; then each axis's
    distance from a target; and where changes are limited, whether each axis is changed."""

    def __init__(self, sums: Sums, limit: ChangeLimit | None) -> None:
        self._sums, self._change_limit = sums, limit
        self._spans = np.where(sums.most > sums.least, sums.most - sums.least, 1)
        k, steps = len(sums.columns), sums.highest - sums.lowest
        entries = np.bincount(sums.matrix.indices, minlength=k) * steps
        self._lists = entries[steps <= MAX_LISTED_RANKS].sum() <= MAX_LISTED_ENTRIES
        factors, tops, whole = zip(*map(self._variables, range(k)), strict=True)
        lengths = np.array([len(each) for each in factors])
        self._positions = scipy.sparse.block_diag(
            [scipy.sparse.coo_array([each]) for each in factors], "csr"
        )
        """(k, v)"""
        flags = k if limit else 0
        self._tops = np.concatenate([np.repeat(tops, lengths), np.ones(k + flags)])
        self._whole = np.concatenate([np.repeat(whole, lengths), np.zeros(k), np.ones(flags)])
        self._costs = np.repeat([0, 1, 0], [lengths.sum(), k, flags])

        matrix, low, high = sums.in_unit_cube(sums.low, sums.high)
        # A single rank must count for more than the solver's tolerance.
        self._rules = [self._rows(matrix @ self._positions, low, high, unit_steps=True)]
        if (lengths > 1).any():
            self._rules.append(self._rows(self._positions[lengths > 1].sign(), 0, 1))
        if limit:
            live, each = self._position(limit.baseline), scipy.sparse.eye_array(k)
            shares = limit.shares[:, sums.columns]
            self._rules += [
                self._rows(self._positions, -np.inf, live, -each),
                self._rows(self._positions, live, np.inf, each),
                scipy.optimize.LinearConstraint(
                    np.pad(shares, ((0, 0), (lengths.sum() + k, 0))), ub=1
                ),
            ]

    def near(self, point: Levels) -> Levels | None:
        """(k,) levels not far from those of a (d,) point. Rounding may leave them just outside."""
        sums, target = self._sums, self._position(point)
        k, v = self._positions.shape
        distances = scipy.sparse.eye_array(k, len(self._costs) - v)
        found = scipy.optimize.milp(
            self._costs,
            integrality=self._whole,
            bounds=scipy.optimize.Bounds(0, self._tops),
            constraints=[
                *self._rules,
                scipy.optimize.LinearConstraint(
                    scipy.sparse.hstack([self._positions, -distances]), ub=target
                ),
                scipy.optimize.LinearConstraint(
                    scipy.sparse.hstack([self._positions, distances]), lb=target
                ),
            ],
            options=dict(OPTIONS),
        )
        if found.x is None:
            return None
        numbers = sums.least + self._positions @ found.x[:v] * (sums.most - sums.least)
        levels: Levels = sums.terms.allowed.levels(np.rint(sums.terms.ranks(numbers[None])))[0]
        if self._change_limit:
            return np.where(found.x[-k:] < 0.5, self._change_limit.baseline[sums.columns], levels)
        return levels

    def _position(self, point: Levels) -> Values:
        position: Values = (self._sums.numbers_at(point[None])[0] - self._sums.least) / self._spans
        return position

    def _variables(self, term: int) -> tuple[Values, float, bool]:
        """An axis's variables: what each adds to its position, their top, and if they are whole.

        Evenly spaced ranks are counted by one. A few uneven ones each have their own.
        """
        sums = self._sums
        steps = sums.highest[term] - sums.lowest[term]
        shares = np.linspace(0, 1, int(min(steps, MAX_LISTED_RANKS)) + 1)[1:]
        ranks = (sums.lowest[term] + steps * shares)[:, None]
        numbers = sums.terms.numbers(ranks, np.array([term]))[:, 0]
        positions = (numbers - sums.least[term]) / self._spans[term]
        if steps <= MAX_WHOLE_RANKS and np.allclose(positions, shares, rtol=0, atol=1e-9):
            return np.array([1 / max(steps, 1)]), steps, True
        is_listed = self._lists and steps <= MAX_LISTED_RANKS
        return (positions, 1, True) if is_listed else (np.ones(1), 1, False)

    def _rows(
        self,
        matrix: scipy.sparse.csr_array,
        low: Values | float,
        high: Values | float,
        on_flags: scipy.sparse.dia_array | None = None,
        *,
        unit_steps: bool = False,
    ) -> scipy.optimize.LinearConstraint:
        rows, v = matrix.shape
        if unit_steps:
            scales = np.maximum(abs(matrix).max(axis=1).toarray(), 1e-9)
            matrix, low, high = matrix / scales[:, None], low / scales, high / scales
        ending = [] if on_flags is None else [on_flags]
        gap = len(self._costs) - v - sum(block.shape[1] for block in ending)
        blocks = [matrix, scipy.sparse.csr_array((rows, gap)), *ending]
        return scipy.optimize.LinearConstraint(scipy.sparse.hstack(blocks), low, high)
