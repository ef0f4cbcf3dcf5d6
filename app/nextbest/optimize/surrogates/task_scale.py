"""Brings the results of all tasks to one level and spread, and back."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, polygamma

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.contract import Prediction
from nextbest.optimize.surrogates.targets import EARLY_RESULTS, Scale, exponent_of, finite_ldexp

MAX_DEVIATION = 1e100


class TaskScale:
    """Each task has a centre and a unit, and one `Scale` takes it from there.

    They come from a task's earliest results, as the later ones crowd near its best. What they
    get wrong by a small factor, the kernel's own scales and offsets mend.
    """

    def __init__(self, values: Values, tasks: NDArray[np.integer], count: int) -> None:
        self._exponent = exponent_of(values)
        scaled = np.ldexp(values, -self._exponent)
        early = [scaled[tasks == task][:EARLY_RESULTS] for task in range(count)]
        self.units = _units(early, float(scaled.std()) or 1.0)
        """(T,) up to a common factor."""
        self._centres = _centres(early, self.units)
        self._result_units = self.units[tasks]
        deviations = (scaled - self._centres[tasks]) / self._result_units
        self._scale = Scale(deviations.clip(-MAX_DEVIATION, MAX_DEVIATION))
        self.targets = self._scale.targets

    def variances(self, errors: Values) -> Values:
        """Of the targets, from the results' standard errors."""
        with np.errstate(over="ignore"):
            return self._scale.variances(np.ldexp(errors, -self._exponent) / self._result_units)

    def distance(self, amount: float, weights: Values) -> float:
        """A difference in a weighted mean of the tasks, in the units of the targets."""
        with np.errstate(over="ignore"):
            return self._scale.distance(np.ldexp(amount, -self._exponent) / (weights @ self.units))

    def prediction(self, task: int, mean: float, sd: float) -> Prediction:
        """From the units of the targets."""
        common, unit = self._scale.prediction(mean, sd), self.units[task]
        with np.errstate(over="ignore"):
            scaled = [self._centres[task] + unit * common.mean, unit * common.sd]
        return Prediction(*(finite_ldexp(each, self._exponent) for each in scaled))


def _units(samples: list[Values], overall: float) -> Values:
    """Standard deviations. A task that has shown no spread gets the typical one."""
    sds = np.array([np.std(own - own[0], ddof=1) if len(own) > 1 else 0.0 for own in samples])
    known = sds > 0
    if not known.any():
        return np.full(len(samples), overall)
    # The bias and the variance of the logarithm of a normal sample's standard deviation.
    half = (np.array([len(own) for own in samples])[known] - 1) / 2
    logs = np.log(sds[known]) - (digamma(half) - np.log(half)) / 2
    return np.exp(_pooled(logs, polygamma(1, half) / 4, known))


def _centres(samples: list[Values], units: Values) -> Values:
    counts = np.array([len(own) for own in samples])
    known = counts > 0
    means = np.array([own.mean() for own in samples if len(own)])
    errors = np.maximum(units[known], 1 / MAX_DEVIATION) ** 2 / counts[known]
    return _pooled(means, errors, known)


def _pooled(estimates: Values, variances: Values, known: Flags) -> Values:
    """For every task: the estimates of those `known`, drawn together as far as chance explains
    their differences (DerSimonian and Laird's random effects), and their mean for the others."""
    precisions = 1 / variances
    shares = precisions / precisions.sum()
    excess = precisions @ (estimates - shares @ estimates) ** 2 - (len(estimates) - 1)
    # Not 1 minus each share, which is lost to rounding when one task outweighs all others.
    others = (1 - np.eye(len(shares))) @ shares
    between = excess / (precisions @ others) if excess > 0 and len(shares) > 1 else 0.0
    mean = np.average(estimates, weights=1 / (variances + between))
    pooled = np.full(len(known), mean)
    pooled[known] = estimates + variances / (variances + between) * (mean - estimates)
    return pooled
