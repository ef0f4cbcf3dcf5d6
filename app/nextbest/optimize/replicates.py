"""Results that share a point: they count by their mean. It needs no torch, as the API uses it."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Values
from nextbest.optimize.contract import Bound

Groups = NDArray[np.int64]
"""(n,) the number of each item's group."""

MEAN_ROUNDING = 1e-12
"""The baseline's replicates must keep a bound of 1 times their own mean."""


def groups_of(points: Iterable[NDArray[np.generic]]) -> Groups:
    """Equal points share a number. The numbers count up from 0, in order of first appearance."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(p.tobytes(), len(numbers)) for p in points], np.int64)


def group_means(groups: Groups, values: Values) -> Values:
    """(n,) for each of (n,) values, the mean of its group. Of equal values, exactly that value."""
    counts = np.bincount(groups)[groups]
    tops = np.full(groups.max(initial=-1) + 1, -np.inf)
    np.maximum.at(tops, groups, values)
    # Divided before they are added, so that the sums can't overflow.
    halves = np.bincount(groups, (values / 2 - tops[groups] / 2) / counts)
    return (tops + halves + halves)[groups].astype(np.float64)


def shortfalls(groups: Groups, values: Values, bounds: Sequence[Bound]) -> Values:
    """(n, b) half of what the mean of each of (n, c) results' group lacks to each bound, or 0."""
    lacking = np.zeros((len(groups), len(bounds)))
    for place, bound in enumerate(bounds):
        halves = group_means(groups, values[:, bound.column]) / 2
        misses = np.maximum(bound.at_least / 2 - halves, halves - bound.at_most / 2)
        slack = MEAN_ROUNDING * abs(halves) * (np.bincount(groups)[groups] > 1)
        lacking[:, place] = np.where(misses > slack, misses, 0)
    return lacking
