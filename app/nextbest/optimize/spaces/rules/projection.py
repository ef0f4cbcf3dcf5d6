"""Moves many points at once to where their sums keep the limits.

Each round makes the least change that would mend a point's broken sums if its axes were
continuous, and rounds that to ranks at random. Rounding is unbiased, so a whole-numbered point
wanders near the limits until it keeps them.
"""

import numpy as np

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.spaces.rules.sums import Sums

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
            change = self._least_change(weights, excess, held)
            blocked = np.where(change < 0, at_floor, at_ceiling & (change > 0))
            if not blocked.any():
                break
            weights = weights * ~blocked
        return change

    def _least_change(self, weights: Values, excess: Values, held: Flags) -> Values:
        """(m, k) that takes `excess` off the held sums, by conjugate gradients.

        Every point has a system of its own, which SciPy's solvers could only take one by one.
        """
        diagonal = (self._squares @ weights.T).T * held
        inverse = _ratio(np.ones_like(diagonal), diagonal)
        residual, change = -excess * (inverse > 0), np.zeros_like(weights)
        direction = residual * inverse
        size = first_size = (residual * direction).sum(axis=1, keepdims=True)
        for _ in range(self._solver_steps):
            move = weights * (self._transposed @ direction.T).T
            effect = (self._sums.totals(move) + RIDGE * diagonal * direction) * (inverse > 0)
            length = _ratio(size, (direction * effect).sum(axis=1, keepdims=True))
            change += length * move
            residual -= length * effect
            last_size, size = size, (np.square(residual) * inverse).sum(axis=1, keepdims=True)
            size *= size > RIDGE**2 * first_size
            if not size.any():
                break
            direction = residual * inverse + _ratio(size, last_size) * direction
        return change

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


def _ratio(above: Values, below: Values) -> Values:
    """0 where there is nothing to divide by."""
    ratio: Values = np.divide(above, below, out=np.zeros_like(above), where=below > 1e-200)
    return ratio
