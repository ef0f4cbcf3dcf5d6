"""One objective's reports of one run, in a size that does not grow with their number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextbest.optimize.arrays import Rows, Values

MAX_POINTS = 64
LARGEST = 1e150
"""So that squares can't overflow."""
MAD_TO_SD = 1.48


@dataclass(frozen=True)
class Curve:
    steps: Values
    values: Values
    peaks: Values
    """The best that was reported up to each step."""

    @classmethod
    def of(cls, steps: Values, values: Values) -> "Curve":
        """Neighbours are averaged if there are many, but for the first and the last."""
        values = values.clip(-LARGEST, LARGEST)
        peaks = np.maximum.accumulate(values)
        if len(steps) <= MAX_POINTS:
            return cls(steps, values, peaks)
        starts = np.append(block_starts(len(steps) - 1, MAX_POINTS - 1), len(steps) - 1)
        ends = np.append(starts[1:], len(steps)) - 1
        return cls(block_means(steps, starts), block_means(values, starts), peaks[ends])

    @cached_property
    def noise(self) -> float:
        """Its sd, by how far values typically lie off the line between their neighbours."""
        steps, values = self.steps, self.values
        if len(steps) < 3:
            return 0.0
        shares = (steps[1:-1] - steps[:-2]) / (steps[2:] - steps[:-2])
        lines = (1 - shares) * values[:-2] + shares * values[2:]
        misses = abs(values[1:-1] - lines) / np.sqrt(1 + shares**2 + (1 - shares) ** 2)
        return MAD_TO_SD * float(np.sort(misses)[(len(misses) - 1) // 2])


def block_starts(count: int, blocks: int) -> Rows:
    """The first item alone, and the others in equal blocks."""
    if count <= blocks:
        return np.arange(count)
    return np.append(0, 1 + np.arange(blocks - 1) * (count - 1) // (blocks - 1))


def block_means(values: Values, starts: Rows) -> Values:
    """Along the last axis."""
    means: Values = np.add.reduceat(values, starts, -1) / np.diff(starts, append=values.shape[-1])
    return means
