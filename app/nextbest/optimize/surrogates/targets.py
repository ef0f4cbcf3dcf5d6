"""From results in the user's units to targets that a Gaussian process can model, and back."""

import math
import sys

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.contract import Prediction

Values = NDArray[np.float64]

CLIFF_RATIO = 1e3
MIN_ABOVE_CLIFF = 3
EARLY_RESULTS = 24
KNEE = 3.0


def find_penalties(values: Values) -> NDArray[np.bool_]:
    """Which results lie under a cliff: a drop that dwarfs the range of all those above it.

    Such a value says that the run went wrong, and nothing about how good the point is.
    """
    distinct = np.unique(values / 4)[::-1]  # Quarters, so that differences can't overflow.
    while len(distinct) > 2:
        drops = distinct[1:-1] - distinct[2:]
        above = np.arange(2, len(distinct))
        steep = drops / CLIFF_RATIO > distinct[0] - distinct[1:-1]
        # Near-ties at the top of a converged search are not a plateau above a cliff: the drop
        # after them is small in the whole range, or there are few of them and many below.
        tall = drops > (distinct[0] - distinct[-1]) / 10
        backed = (above > MIN_ABOVE_CLIFF) | (above == len(distinct) - 1)
        cliffs = above[steep & tall & backed]
        if not len(cliffs):
            break
        distinct = distinct[: cliffs[-1]]
    return values / 4 < distinct.min(initial=np.inf)


class Scale:
    """A rising map of results to mean 0 and variance 1: straight, but for a logarithmic tail.

    The tail starts `KNEE` times as far under the best result as a typical one is.
    """

    def __init__(self, values: Values) -> None:
        # A power of two divides exactly, so small differences on a large offset survive.
        self._exponent = math.frexp(abs(values).max())[1]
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
        return min(_ldexp(amount, -self._exponent) / self._knee / self._sd, 1e6)

    def prediction(self, mean: float, sd: float) -> Prediction:
        """From the units of the targets. In the tail, by the slope at the mean."""
        bent = -(mean * self._sd + self._mean)
        slope = math.exp(min(max(bent - 1, 0), 700))
        shortfall = self._knee * (bent if bent <= 1 else slope)
        return Prediction(
            mean=_ldexp(self._best - shortfall, self._exponent),
            sd=_ldexp(sd * self._sd * self._knee * slope, self._exponent),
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


def _ldexp(number: float, exponent: int) -> float:
    """`number` times 2**`exponent`, stopping at the largest finite float."""
    with np.errstate(over="ignore"):
        return float(np.clip(np.ldexp(number, exponent), -sys.float_info.max, sys.float_info.max))
