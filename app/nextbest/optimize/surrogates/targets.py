"""From results in the user's units to targets that a Gaussian process can model, and back."""

import math
import sys

import numpy as np

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.contract import Prediction

EARLY_RESULTS = 16
CLIFF = 1e4
CLIFF_UNDER_MOST = 30
KNEE = 3.0
UNITS_PER_DOUBLING = 8
MAX_ERROR = 1e3


def find_penalties(values: Values, *, only_huge: bool = False) -> Flags:
    """Which results lie under a cliff: a drop that dwarfs the range of all those above it.

    Such a value says that the run went wrong, and nothing about how good the point is.
    """
    distinct = np.unique(values / 4)[::-1]  # Quarters, so that differences can't overflow.
    while len(distinct) > 2:
        above, edges, feet = np.arange(2, len(distinct)), distinct[1:-1], distinct[2:]
        # The near-ties of a converged search can look like a plateau over a cliff. So it takes
        # far more to be one unless most early results are on top, and in any case it must be
        # tall in the whole range, and have several values above it or just one below.
        under_most = (above >= 6) & (edges <= np.median(values[:EARLY_RESULTS] / 4))
        ratio = np.where(under_most & (not only_huge), CLIFF_UNDER_MOST, CLIFF)
        steep = (edges - feet) / ratio > distinct[0] - edges
        # Under such near-ties lie ordinary results, which differ by more than the drop to them.
        sheer = (edges - feet) / CLIFF**2 > distinct[0] - edges
        steep &= under_most | sheer | (edges - feet > feet - distinct[-1])
        tall = edges - feet > (distinct[0] - distinct[-1]) / 100
        cliffs = above[steep & tall & ((above >= 4) | (above == len(distinct) - 1))]
        if not len(cliffs):
            break
        distinct = distinct[: cliffs[-1]]
    return values / 4 < float(distinct.min(initial=np.inf))


class Scale:
    """A rising map of results to mean 0 and variance 1: straight, but for a logarithmic tail.

    The tail starts `KNEE` times as far under the best result as a typical one is.
    """

    def __init__(self, values: Values) -> None:
        # A power of two divides exactly, so small differences on a large offset survive.
        self._exponent = exponent_of(values)
        scaled = np.ldexp(values, -self._exponent)
        self._best = float(scaled.max())
        shortfalls = self._best - scaled
        self._knee = KNEE * _typical(shortfalls)
        bent = -_bend(shortfalls / self._knee)
        self._mean = float(bent.mean())
        self._sd = float(bent.std()) or 1.0
        self.targets: Values = (bent - self._mean) / self._sd

    def distance(self, amount: float) -> float:
        """A difference from the best result, in the units of the targets."""
        return min(finite_ldexp(amount, -self._exponent) / self._knee / self._sd, 1e6)

    def target(self, value: float) -> float:
        """Where a value lies in the units of the targets. An infinite one stays infinite."""
        if math.isinf(value):
            return value
        shortfall = (self._best - finite_ldexp(value, -self._exponent)) / self._knee
        bent = float(_bend(np.array(min(max(shortfall, -1e6), 1e300))))
        return (-bent - self._mean) / self._sd

    def variances(self, errors: Values) -> Values:
        """Of the targets, from the results' standard errors. NaN gives 0.

        The unit is rounded by up to 4%. Otherwise each new result would change every variance,
        and no factor could be kept.
        """
        doublings = math.log2(self._knee) + math.log2(self._sd)
        unit = 2 ** (round(doublings * UNITS_PER_DOUBLING) / UNITS_PER_DOUBLING)
        with np.errstate(over="ignore"):
            scaled = np.ldexp(np.nan_to_num(errors), -self._exponent) / unit
        return np.square(np.minimum(scaled, MAX_ERROR))

    def prediction(self, mean: float, sd: float) -> Prediction:
        """From the units of the targets. In the tail, by the slope at the mean."""
        bent = -(mean * self._sd + self._mean)
        slope = math.exp(min(max(bent - 1, 0), 700))
        shortfall = self._knee * (bent if bent <= 1 else slope)
        return Prediction(
            mean=finite_ldexp(self._best - shortfall, self._exponent),
            sd=finite_ldexp(sd * self._sd * self._knee * slope, self._exponent),
        )


def _typical(shortfalls: Values) -> float:
    """The median distinct shortfall: of all, or of the earliest if that is larger.

    A converging search piles results up near the best, which mustn't turn the rest into a tail.
    """
    positive = shortfalls[shortfalls > 0]
    if not len(positive):
        return 1.0
    medians = (
        np.quantile(np.unique(part), 0.5, method="lower")
        for part in (positive, positive[:EARLY_RESULTS])
    )
    return max(float(max(medians)), 1e-300)


def _bend(shortfalls: Values) -> Values:
    return np.minimum(shortfalls, 1) + np.log(np.maximum(shortfalls, 1))


def exponent_of(values: Values) -> int:
    """Of the least power of two above all their sizes."""
    return math.frexp(abs(values).max())[1]


def finite_ldexp(number: float, exponent: int) -> float:
    """`number` times 2**`exponent`, stopping at the largest finite float."""
    try:
        scaled = math.ldexp(number, exponent)
    except OverflowError:
        scaled = math.copysign(math.inf, number)
    return min(max(scaled, -sys.float_info.max), sys.float_info.max)
