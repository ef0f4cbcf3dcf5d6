"""Brings the results of all tasks to one level and spread, and back."""

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Values
from nextbest.optimize.contract import Prediction
from nextbest.optimize.pooling import log_sds, pooled
from nextbest.optimize.surrogates.transform import (
    EARLY_RESULTS,
    exponent_of,
    without_cliffs,
)

MIN_UNIT = 1e-100


class TaskScale:
    """Each task has a centre and a unit. One outcome transform takes the `deviations` from there.

    They come from a task's earliest results, as the later ones crowd near its best. What they
    get wrong by a small factor, the kernel's own scales and offsets mend.
    """

    def __init__(self, values: Values, tasks: NDArray[np.integer], count: int) -> None:
        early = [without_cliffs(values[tasks == task][:EARLY_RESULTS]) for task in range(count)]
        self._exponent = exponent_of(np.concatenate(early))
        early = [np.ldexp(own, -self._exponent) for own in early]
        self.units = _units(early, float(np.concatenate(early).std()) or 1.0)
        """(T,) up to a common factor."""
        self._centres = _centres(early, self.units)
        self._result_units = self.units[tasks]
        with np.errstate(over="ignore"):
            offsets = np.ldexp(values, -self._exponent) - self._centres[tasks]
            self.deviations = np.nan_to_num(offsets / self._result_units)

    def errors(self, errors: Values) -> Values:
        """Of the deviations, from the results' standard errors."""
        with np.errstate(over="ignore"):
            scaled: Values = np.ldexp(errors, -self._exponent) / self._result_units
        return scaled

    def distance(self, amount: float, weights: Values) -> float:
        """A difference in a weighted mean of the tasks, as one of deviations."""
        with np.errstate(over="ignore"):
            return float(np.ldexp(amount, -self._exponent) / (weights @ self.units))

    def prediction(self, task: int, deviation: Prediction) -> Prediction:
        unit = self.units[task]
        with np.errstate(over="ignore"):
            scaled = [self._centres[task] + unit * deviation.mean, unit * deviation.sd]
            return Prediction(*np.nan_to_num(np.ldexp(scaled, self._exponent)).tolist())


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
