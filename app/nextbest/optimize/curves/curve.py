"""One objective's reports of one run, in a size that does not grow with their number."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextbest.optimize.arrays import Rows, Values

MAX_POINTS = 64
LARGEST = 1e150
"""So that squares can't overflow."""
MAD_TO_SD = 1.48
DIP_IN_SDS = 6.0
LULL, SURGE, CLEAR_IN_SDS = 1 / 6, 4.0, 4.0
"""A second wind gains so many times as much as the lull before it, over this share of the run."""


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

    def without_dips(self, noise: float = 0.0, may_recover: bool = False) -> "Curve":
        """Less the single values that fall far below their neighbours, as at a spike in a loss.
        If it `may_recover`, a fall at its end counts as one, unless it was falling already."""
        clear, moves = DIP_IN_SDS * max(noise, self.noise), np.diff(self.values)
        falls = np.append(False, moves < -clear)
        recovers = np.append(moves > clear, may_recover and not falls[-2:-1].any())
        if not (is_dip := falls & recovers).any():
            return self
        return Curve(self.steps[~is_dip], self.values[~is_dip], self.peaks[~is_dip])

    @cached_property
    def second_winds(self) -> Values:
        """(w, 2) where it levelled off and then rose again, as after a cut in the learning rate:
        a step that is well into each such rise, and what it gained from the lull to its end."""
        first, last = self.steps[[0, -1]]
        width = LULL * (last - first)
        turns = self.steps[(self.steps > first + 1.5 * width) & (self.steps < last)]
        low, at, high = np.interp(np.add.outer([-width, 0, width], turns), self.steps, self.peaks)
        lulls, clear = at - low, CLEAR_IN_SDS * self.noise
        has_slowed = low - self.peaks[0] > SURGE * lulls + clear
        winds = np.stack([turns + width / 2, self.peaks[-1] - at], 1)
        return np.asarray(winds[has_slowed & (high - at > SURGE * lulls + clear)])


def block_starts(count: int, blocks: int) -> Rows:
    """The first item alone, and the others in equal blocks."""
    if count <= blocks:
        return np.arange(count)
    return np.append(0, 1 + np.arange(blocks - 1) * (count - 1) // (blocks - 1))


def block_means(values: Values, starts: Rows) -> Values:
    """Along the last axis."""
    means: Values = np.add.reduceat(values, starts, -1) / np.diff(starts, append=values.shape[-1])
    return means
