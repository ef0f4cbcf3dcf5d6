"""The limit on how many axes differ from the baseline."""

from dataclasses import dataclass

import numpy as np

from nextbest.optimize.arrays import Flags, Levels, Values


@dataclass(frozen=True)
class ChangeLimit:
    count: int
    baseline: Levels
    """(d,)"""
    counted: Flags
    """(d,) false for the task, and for the axes of permutations."""

    def changed(self, points: Levels) -> Flags:
        """(m, d)"""
        changed: Flags = (points != self.baseline) & self.counted
        return changed

    def spare(self, points: Levels) -> Levels:
        """(m,) how many more changes each point may have."""
        spare: Levels = self.count - np.count_nonzero(self.changed(points), axis=1)
        return spare

    def newest(self, points: Levels, rng: np.random.Generator) -> Levels:
        """(m,) the axis of each point's rarest change. Children share what they inherit."""
        changed = self.changed(points)
        commonness = changed.sum(axis=0) + rng.random(points.shape[1])
        newest: Levels = np.where(changed, commonness, np.inf).argmin(axis=1)
        return newest

    def trim(self, points: Levels, priorities: Values) -> Levels:
        """Each point with only as many of its changes as it may have: by (m, d) priorities."""
        changed = self.changed(points)
        counts = np.full(len(points), self.count)
        kept = mark_highest(np.where(changed, priorities, -np.inf), counts)
        return np.where(changed & ~kept, self.baseline, points)


def mark_highest(priorities: Values, counts: Levels) -> Flags:
    """(m, j) marks the `counts[i]` highest entries of each row i."""
    marks = np.empty(priorities.shape, dtype=np.bool_)
    places = np.arange(priorities.shape[1])
    np.put_along_axis(marks, (-priorities).argsort(axis=1), places < counts[:, None], axis=1)
    return marks
