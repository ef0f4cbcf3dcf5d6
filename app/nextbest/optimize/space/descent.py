"""Moves points to where their clauses hold, by Gauss-Newton steps on the gaps.

Each round *probes* every axis, takes the gaps for linear in the way there, makes the least change
that would close them, and rounds that at random. A probe is the next level. Where that leads
nowhere, as with labels, remainders or a dead end, it is any other level: a *jump*, of which the
change is then the chance.
Shapes: m points, d free axes, k of them in some row, r rows, e entries.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.space.change_limit import ChangeLimit
from nextbest.optimize.space.clauses import Clauses, Gaps
from nextbest.optimize.space.grid import Grid
from nextbest.optimize.space.repair import (
    GIVE_UP_ONE_IN,
    HOLD_CHANCE,
    MAX_BLOCKINGS,
    MAX_SOLVER_STEPS,
    least_change,
)
from nextbest.optimize.space.terms import AllowedLevels, ranks_at

REPAIR_ROUNDS, SPREAD_ROUNDS = 24, 64
"""A repair that takes more has ended far from where it began."""
MAX_WORK = 2**26
WORK_PER_ROUND = 2**22
PATIENCE = 4
"""So many rounds that fail to halve a row's gap are followed by jumps."""
FLAT_CHANCE = 0.75
"""That a row which steps did not affect goes on with jumps for another round."""
FINE_PROBE = 2**8
"""In levels of a continuous axis: enough for a slope, and short of the far side of a thin band."""
INSIDE = 16
"""By so many levels of a continuous axis, a repair aims inside a limit."""
COARSE_WEIGHT = 1e-12
"""Of an axis whose step is more than is missing."""
MIN_ROOM = 1e-6
SETBACK_CHANCE = 0.25
"""That a row which no jump would help takes one that makes it worse."""


class Descent:
    def __init__(
        self,
        clauses: Clauses,
        space: Grid,
        choices: Sequence[Sequence[int]],
        limit: ChangeLimit | None,
    ) -> None:
        self._clauses, self._limit, self._columns = clauses, limit, (columns := clauses.columns)
        self._rows, self._axes = clauses.rows, clauses.axes
        self._allowed = AllowedLevels([choices[column] for column in columns.tolist()])
        self._tops = self._allowed.counts - 1
        self._is_line = (space.ordered & (space.sizes > 2))[columns]
        self._is_fine = space.continuous[columns]
        self._probes = np.where(self._is_fine, np.clip(self._tops // 2, 1, FINE_PROBE), 1)
        self._ratios = space.ratios and space.ratios[columns]
        (r, k), e = clauses.pattern.shape, len(self._rows)
        self._by_row = scipy.sparse.csr_array((np.ones(e), (self._rows, np.arange(e))), (r, e))
        self._by_axis = scipy.sparse.csr_array((np.ones(e), (self._axes, np.arange(e))), (k, e))
        self._filled, self._starts = np.unique(self._rows, return_index=True)
        self._solver_steps = min(r, MAX_SOLVER_STEPS)
        self.work_per_point = clauses.work_per_probe + MAX_BLOCKINGS * self._solver_steps * e
        """In one round."""

    def __call__(
        self, points: Levels, mobility: Values, rng: np.random.Generator, *, spread: bool
    ) -> Levels:
        """(m, d) from (m, d). An axis takes a share of the change that follows its `mobility`.

        The nearest points crowd at the ends of ranges. With `spread`, an axis gives way in
        proportion to the room that it has, and seldom uses all of that.
        """
        points, work = points.copy(), 0
        left = np.flatnonzero(self._clauses.broken(points).any(axis=1))
        left = rng.permutation(left)[: max(1, WORK_PER_ROUND // self.work_per_point)]
        shape, given_up = (len(left), self._by_row.shape[0]), len(left) // GIVE_UP_ONE_IN
        to_halve, ages = np.full(shape, np.inf), np.zeros(shape, np.int64)
        is_flat, held = np.zeros((2, *shape), np.bool_)
        for _ in range(SPREAD_ROUNDS if spread else REPAIR_ROUNDS):
            gaps = self._clauses.gaps(points[left])
            going = gaps.broken.any(axis=1)
            if going.sum() <= given_up or work > MAX_WORK:
                break
            left, gaps = left[going], Gaps._make(each[going] for each in gaps)
            work += len(left) * self.work_per_point

            ages = ages[going] + (gaps.broken & ~(abs(gaps.gap) < to_halve[going]))
            jumps = gaps.broken & ((ages >= PATIENCE) | is_flat[going])
            to_halve = np.where(jumps, np.inf, np.where(gaps.broken, abs(gaps.gap) / 2, 0))
            ages *= ~jumps
            held = gaps.broken | held[going] & (rng.random(ages.shape) < HOLD_CHANCE)
            weights = self._mobility(points[left], mobility[left], gaps.broken, rng)
            with np.errstate(all="ignore"):
                points[left], is_stuck = self._round(
                    points[left], gaps, held, jumps, weights, rng, spread=spread
                )
            is_flat = is_stuck & ~jumps | is_flat[going] & (rng.random(ages.shape) < FLAT_CHANCE)
        return points

    def _mobility(
        self, points: Levels, mobility: Values, broken: Flags, rng: np.random.Generator
    ) -> Values:
        """(m, k)"""
        own: Values = mobility[:, self._columns] * (self._tops > 0)
        if self._limit:
            own *= self._limit.may_change(points, self._columns, self._axes_of(broken), rng)
        return own

    def _round(
        self,
        points: Levels,
        gaps: Gaps,
        held: Flags,
        jumps: Flags,
        mobility: Values,
        rng: np.random.Generator,
        *,
        spread: bool,
    ) -> tuple[Levels, Flags]:
        """The points after it, and the (m, r) broken rows that no probe would have helped."""
        rows, axes, tops = self._rows, self._axes, self._tops
        levels = points[:, self._columns]
        ranks, is_jump = self._allowed.ranks(levels), self._axes_of(jumps) | ~self._is_line
        steps = np.where(is_jump, self._jumps(ranks, rng), self._steps(ranks, rng))
        probes, priorities = points.copy(), np.zeros(points.shape)
        probes[:, self._columns] = self._allowed.levels(ranks + steps)
        priorities[:, self._columns] = mobility * rng.random(ranks.shape)
        slopes = self._clauses.probed(points, probes, priorities) - gaps.gap[:, rows]
        slopes = np.where(np.isfinite(slopes) & (mobility > 0)[:, axes], slopes, 0)
        # In units of each row's largest, as their squares could overflow.
        units = self._per_row(np.maximum, abs(slopes), 0)
        units[units == 0] = np.inf
        slopes, gap = slopes / units[:, rows], np.nan_to_num(gaps.gap / units).clip(-1e30, 1e30)

        ways = np.where(gaps.is_equality, -np.sign(gap), 1)
        helps = np.where(is_jump[:, axes], slopes * ways[:, rows] > 0, slopes != 0)
        is_stuck = gaps.broken & ~self._per_row(np.logical_or, helps, False)
        grains = abs(slopes) / np.where(is_jump, 1, abs(steps))[:, axes]
        is_fine = (self._is_fine & ~is_jump)[:, axes]
        finest = self._per_row(np.minimum, np.where(helps, grains, np.inf), np.inf)
        inside = np.maximum(finest / 2, INSIDE * self._per_row(np.maximum, grains * is_fine, 0))
        misses = np.maximum(abs(gap) + np.where(gaps.is_equality, 0, inside), finest)
        wanted = np.where(gaps.broken, ways * misses, -gap * gaps.is_equality)
        wanted[is_stuck] = 0

        is_coarse = gaps.broken[:, rows] & (grains > 1.001 * misses[:, rows])
        spans = tops * (self._ratios.slopes(levels) if self._ratios else 1)
        weights = mobility * np.where(is_jump, 1, np.square(spans / steps))
        weights[(self._by_axis @ is_coarse.T).T > 0] *= COARSE_WEIGHT
        ends = np.sort([-ranks / steps, (tops - ranks) / steps], axis=0)
        if spread:
            pulls = (self._by_axis @ (slopes * wanted[:, rows]).T).T
            rooms = abs(np.where(pulls < 0, *ends)) / (ends[1] - ends[0])
            weights *= np.where(is_jump | (tops == 0), 1, rooms + MIN_ROOM)
            ends *= np.sqrt(rng.random(ranks.shape))
        low, high = np.where(is_jump, 0, ends[0]), np.where(is_jump, 1, ends[1])
        active = (held | gaps.is_equality) & ~is_stuck
        change = self._unblocked_change(slopes, weights, wanted, active, (low, high))

        lots = rng.random(ranks.shape)
        shifts = np.floor(change * steps + np.where(self._is_fine, 0.5, lots))
        is_taken = (lots < change) | self._kicked(is_stuck & jumps, slopes, mobility, rng)
        moved = np.clip(ranks + np.where(is_jump, steps * is_taken, shifts), 0, tops)
        points[:, self._columns] = self._allowed.levels(moved)
        return points, is_stuck

    def _steps(self, ranks: Values, rng: np.random.Generator) -> Values:
        steps: Values = self._probes * rng.choice([-1.0, 1.0], ranks.shape)
        return np.where((ranks + steps < 0) | (ranks + steps > self._tops), -steps, steps)

    def _jumps(self, ranks: Values, rng: np.random.Generator) -> Values:
        """Rules often single out the ends of a range, and a live value costs no change."""
        kinds, goals = rng.random(ranks.shape), ranks_at(rng.random(ranks.shape), 0, self._tops)
        lengths = np.floor(self._tops ** rng.random(ranks.shape)) * rng.choice([-1, 1], ranks.shape)
        nearby = np.clip(ranks + lengths, 0, self._tops)
        special: list[Any] = [0, self._tops, np.where(self._is_fine, goals, nearby)]
        goals = np.where(
            self._is_line,
            np.select([kinds < 0.15, kinds < 0.25, kinds < 0.6], special, goals),
            goals,
        )
        if self._limit:
            live = self._allowed.ranks(self._limit.baseline[None, self._columns])
            goals = np.where(kinds > 0.8, live, goals)
        return np.where(goals == ranks, np.where(ranks > 0, -1, 1), goals - ranks)

    def _unblocked_change(
        self,
        slopes: Values,
        weights: Values,
        wanted: Values,
        active: Flags,
        ends: tuple[Values, Values],
    ) -> Values:
        """(m, k) in probes. An axis that can't go the way that is asked leaves it to the others."""

        def effects(move: Values) -> Values:
            return np.asarray(self._by_row @ (slopes * move[:, self._axes]).T).T

        def pulls(direction: Values) -> Values:
            return np.asarray(self._by_axis @ (slopes * direction[:, self._rows]).T).T

        for _ in range(MAX_BLOCKINGS):
            diagonal = (self._by_row @ (np.square(slopes) * weights[:, self._axes]).T).T * active
            change = least_change(effects, pulls, diagonal, weights, -wanted, self._solver_steps)
            blocked = np.where(change < 0, ends[0] >= 0, (ends[1] <= 0) & (change > 0))
            if not blocked.any():
                break
            weights = weights * ~blocked
        return np.nan_to_num(change).clip(*ends)

    def _kicked(
        self, stuck: Flags, slopes: Values, mobility: Values, rng: np.random.Generator
    ) -> Flags:
        """(m, k) one axis of each stuck row, if possible one whose jump does no harm."""
        rows = self._rows
        is_bold = (rng.random(stuck.shape) < SETBACK_CHANCE)[:, rows]
        lots = rng.random(slopes.shape) * mobility[:, self._axes] * ((slopes == 0) | is_bold)
        wins = stuck[:, rows] & (lots > 0) & (lots == self._per_row(np.maximum, lots, 0)[:, rows])
        kicked: Flags = (self._by_axis @ wins.T).T > 0
        return kicked

    def _axes_of(self, rows: Flags) -> Flags:
        """(m, k) from (m, r)."""
        axes: Flags = (self._by_axis @ rows[:, self._rows].T).T > 0
        return axes

    def _per_row(self, join: np.ufunc, entries: NDArray[Any], empty: float) -> NDArray[Any]:
        """(m, r) from (m, e)."""
        joined = np.full((len(entries), self._by_row.shape[0]), empty, entries.dtype)
        joined[:, self._filled] = join.reduceat(entries, self._starts, axis=1)
        return joined
