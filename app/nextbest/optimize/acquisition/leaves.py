"""What a trial is worth in a branch that is behind.

A few results at typical settings say little of a branch's best. Expected improvement would leave
it there for good, so on some turns each *leaf*, the points with the same active axes, is searched
for its own best. A gain e there is worth e · e / (e + gap): the gain, times the share of the way to
the lead that it makes up. In the leading leaf, that is the expected improvement again.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.models.base import Marginals
from nextbest.optimize.space.grid import Grid

SD_IN_CORNERS = 0.5
"""With few results, a leaf is least known in its corners, which tell the least about the rest."""


class Leaves:
    def __init__(self, space: Grid) -> None:
        self._conditions, self._sizes = space.conditions, space.tensor(space.sizes)
        has_ends = space.ordered & (space.sizes > 2) & ~space.closed
        self._has_ends, self._owners = space.tensor(has_ends), space.tensor(space.conditions.owners)
        self._keys, self._bests = np.empty(0, np.int64), np.empty(0)

    def add(self, points: Tensor, targets: Values) -> None:
        """Results, or what is expected of pending points."""
        keys = np.append(self._keys, self._conditions.leaves(points))
        targets = np.append(self._bests, targets)
        order = np.argsort(-targets, kind="stable")
        self._keys, firsts = np.unique(keys[order], return_index=True)
        self._bests = targets[order[firsts]]

    def log_worth(
        self, points: Tensor, at: Marginals, gain: Callable[[Marginals], Tensor]
    ) -> Tensor:
        """(m,) from the logarithm of the expected `gain` over the best of all results."""
        gaps, shrinking = self._gaps(points), SD_IN_CORNERS ** (2 * self._outwardness(points))
        logs = gain(replace(at, mean=at.mean + gaps, variance=at.variance * shrinking))
        return 2 * logs - torch.logaddexp(logs, gaps.log())

    def _outwardness(self, points: Tensor) -> Tensor:
        """(m,) nearly 0 over most of the active axes' ranges, and 1 in a corner."""
        counted = self._conditions.branches_on_device(points)[:, self._owners] * self._has_ends
        offsets = (2 * points.double() + 1) / self._sizes - 1
        return (offsets**4 * counted).sum(1) / counted.sum(1).clamp_min(1)

    def _gaps(self, points: Tensor) -> Tensor:
        """(m,) how far the best of each one's leaf lies behind. 0 in a leaf that has none."""
        keys = self._conditions.leaves(points)
        places = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        gaps = (self._bests.max() - self._bests[places]) * (self._keys[places] == keys)
        return torch.tensor(gaps, device=points.device)
