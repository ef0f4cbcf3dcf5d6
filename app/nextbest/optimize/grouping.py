"""Results that share a point, a setting or a task, and their means."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Values

Groups = NDArray[np.int64]
"""(n,) the number of each item's group."""


def groups_of(points: Iterable[NDArray[np.generic]]) -> Groups:
    """Equal points share a number. The numbers count up from 0, in order of first appearance."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(p.tobytes(), len(numbers)) for p in points], np.int64)


def group_means(groups: Groups, values: Values) -> Values:
    """Of (n,) values, by the groups' numbers."""
    # Divided before they are added, so that the sums can't overflow.
    return np.bincount(groups, values / np.bincount(groups)[groups]).astype(np.float64)
