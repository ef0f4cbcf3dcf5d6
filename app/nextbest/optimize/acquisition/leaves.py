"""What a trial is worth in a branch that is behind.

A few results at typical settings say little of a branch's best. Expected improvement would leave
it there for good, so on some turns each *leaf*, the points with the same active axes, is searched
for its own best. A gain e there is worth e · e / (e + gap): the gain, times the share of the way to
the lead that it makes up. A model can promise gains on a flat ridge for ever, so e also counts for
less with each trial that its leaf has had in vain, and the worth is divided by the leaf's rank.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.base import Marginals

SD_IN_CORNERS = 0.5
"""With few results, a leaf is least known in its corners, which tell the least about the rest."""


class Leaves:
    def __init__(self, data: TrainingData, feasible: Rows, targets: Values) -> None:
        """From the feasible results, of which there is at least one, and their targets."""
        space = data.space
        self._conditions, self._sizes = space.conditions, space.tensor(space.sizes)
        has_ends = space.ordered & (space.sizes > 2) & ~space.closed
        self._has_ends, self._owners = space.tensor(has_ends), space.tensor(space.conditions.owners)
        self._trials, self._targets = np.empty(0, np.int64), np.empty(0)
        by_row, most = np.full(len(data.history.points), -np.inf), rows_per_chunk(space.width)
        by_row[feasible] = targets
        latest = np.union1d(data.results, data.failures)[-most:]
        rows = np.union1d(latest, feasible[np.argsort(-targets)[:most]])
        self.add(data.points(rows), by_row[rows])

    def add(self, points: Tensor, targets: Values) -> None:
        """Trials, oldest first. One without a feasible result has a target of minus infinity."""
        self._trials = np.append(self._trials, self._conditions.leaves(points))
        self._targets = targets = np.append(self._targets, targets)
        self._keys, leaves = np.unique(self._trials, return_inverse=True)
        order = np.argsort(-targets, kind="stable")
        firsts = order[np.unique(leaves[order], return_index=True)[1]]
        bests = targets[firsts]
        self._gaps = np.where(np.isfinite(bests), bests.max() - bests, 0)
        in_vain = np.bincount(leaves, np.arange(len(leaves)) > firsts[leaves])
        ranks = 1 + (-bests).argsort().argsort()
        self._log_weights = -np.log((1 + in_vain) ** 2 * ranks)

    def log_worth(
        self, points: Tensor, at: Marginals, gain: Callable[[Marginals], Tensor]
    ) -> Tensor:
        """(m,) from the logarithm of the expected `gain` over the best of all results."""
        keys = self._conditions.leaves(points)
        places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        known = np.stack([self._gaps, self._log_weights])[:, places] * (self._keys[places] == keys)
        gaps, log_weights = torch.tensor(known, device=points.device)
        shrinking = SD_IN_CORNERS ** (2 * self._outwardness(points))
        logs = gain(replace(at, mean=at.mean + gaps, variance=at.variance * shrinking))
        worth: Tensor = 2 * logs - torch.logaddexp(logs, gaps.log()) + log_weights
        return worth

    def _outwardness(self, points: Tensor) -> Tensor:
        """(m,) nearly 0 over most of the active axes' ranges, and 1 in a corner."""
        counted = self._conditions.branches_on_device(points)[:, self._owners] * self._has_ends
        offsets = (2 * points.double() + 1) / self._sizes - 1
        return (offsets**4 * counted).sum(1) / counted.sum(1).clamp_min(1)
