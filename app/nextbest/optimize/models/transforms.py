"""Outcome transforms: from results in the user's units to a model's targets, and back.

Tasks are first brought to one level and spread, and then all results go through one warp.
"""

from dataclasses import dataclass

import numpy as np

from nextbest.optimize.arrays import Flags, Rows, Values, exponent_of, finite_ldexp
from nextbest.optimize.models.warp import EARLY_RESULTS, MIN_UNIT, Warp, without_cliffs
from nextbest.optimize.replicates import log_sds, pooled


class TaskScale:
    """Each task has a centre and a unit, and the results are `deviations` from there.

    They come from a task's earliest results, as the later ones crowd near its best. What they
    get wrong by a small factor, the kernel's own scales and offsets mend.
    """

    def __init__(
        self,
        values: Values,
        tasks: Rows,
        count: int,
        sign: float = 1.0,
        among: Flags | bool = True,
        target: int | None = None,
    ) -> None:
        """It takes the values times `sign`, so that a warp's tail can lie on the unwanted side.
        Only those `among` some count as early."""
        self._sign, self._exponent, self._tasks, values = sign, 0, tasks, sign * values
        self.units, self._centres = np.ones(count), np.zeros(count)
        """(T,) up to a common factor."""
        self.deviations = values
        if count > 1:
            each = (values[among & (tasks == task)] for task in range(count))
            early = [without_cliffs(own[:EARLY_RESULTS]) for own in each]
            self._exponent = exponent_of(np.concatenate(early))
            early = [np.ldexp(own, -self._exponent) for own in early]
            self.units = _units(early, float(np.concatenate(early).std()) or 1.0)
            self._centres = _centres(early, self.units)
            self.deviations = np.nan_to_num(self.deviations_of(sign * values, tasks))
        self.typical = int(self.units.argsort()[count // 2]) if target is None else target
        """The task in whose units an amount is stated."""

    def deviations_of(self, values: Values, tasks: Rows | slice) -> Values:
        with np.errstate(over="ignore"):
            offsets = np.ldexp(self._sign * values, -self._exponent) - self._centres[tasks]
            deviations: Values = offsets / self.units[tasks]
        return deviations

    def errors(self, errors: Values) -> Values:
        """Of the deviations, from the results' standard errors."""
        with np.errstate(over="ignore"):
            scaled: Values = np.ldexp(errors, -self._exponent) / self.units[self._tasks]
        return scaled

    def distance(self, amount: float, blend: Values) -> float:
        """A difference in a blend of the tasks, as one of deviations."""
        return finite_ldexp(amount, -self._exponent) / float(blend @ self.units)

    def in_units(self, moments: Values, blends: Values) -> Values:
        """(m, 2) from the (2, m) means and sds of deviations, for (m, T) blends or one for all."""
        units = blends @ self.units
        with np.errstate(over="ignore"):
            scaled = [
                self._sign * (blends @ self._centres + units * moments[0]),
                units * moments[1],
            ]
            return np.nan_to_num(np.ldexp(scaled, self._exponent)).T


@dataclass(frozen=True)
class OutcomeTransform:
    scale: TaskScale
    warp: Warp
    """Of the scale's deviations."""

    def in_units(self, means: Values, sds: Values, blends: Values) -> Values:
        """(m, 2) means and sds, from the warp's plain values."""
        return self.scale.in_units(self.warp.in_units(means, sds), blends)

    def distance(self, amount: float, blend: Values) -> float:
        """A difference from the best result, in the units of the targets."""
        return self.warp.distance(self.scale.distance(amount, blend))

    def amount(self, difference: float) -> float:
        """The reverse, on a typical task."""
        typical = np.arange(len(self.scale.units)) == self.scale.typical
        moments = np.array([[0], [self.warp.amount(difference)]])
        return float(self.scale.in_units(moments, typical.astype(np.float64))[0, 1])

    def limits(self, limits: Values) -> Values:
        """(2, T) the least and the most on each task, as targets."""
        deviations = self.scale.deviations_of(limits, slice(None)).tolist()
        return np.sort([[*map(self.warp.target, side)] for side in deviations], axis=0)

    def shares(self, blends: Values) -> Values:
        """(..., T) weights on the tasks' targets, for those on their values."""
        weights = blends * self.scale.units
        shares: Values = weights / weights.sum(-1, keepdims=True)
        return shares


def _units(samples: list[Values], overall: float) -> Values:
    """Standard deviations. A task that has shown no spread gets the typical one."""
    sds = np.array([np.std(own - own[0], ddof=1) if len(own) > 1 else 0.0 for own in samples])
    known = sds > 0
    if not known.any():
        return np.full(len(samples), overall)
    counts = np.array([len(own) for own in samples], np.float64)
    return np.exp(pooled(*log_sds(sds[known], counts[known]), known))


def _centres(samples: list[Values], units: Values) -> Values:
    counts = np.array([len(own) for own in samples])
    known = counts > 0
    means = np.array([own.mean() for own in samples if len(own)])
    errors = np.maximum(units[known], MIN_UNIT) ** 2 / counts[known]
    return pooled(means, errors, known)
