"""Weighted squared distances on a grid: every axis is 1 across, and any mismatch counts 1."""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.spaces.grid import Grid, Moves


class SquaredDistance:
    def __init__(self, space: Grid) -> None:
        self._ordered = space.tensor(space.ordered)
        self._unordered_axes = space.tensor(np.flatnonzero(~space.ordered))
        self._steps = space.tensor(space.ordered / (space.sizes - 1))

    def between(self, left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        """(m, n) from (m, d) and (n, d) points, and (d,) weights on the squares."""
        u, v = left * self._steps, right * self._steps
        squares = (u.square() @ weights)[:, None] + v.square() @ weights - 2 * (u * weights) @ v.T
        if len(axes := self._unordered_axes):
            mismatches = left[:, None, axes] != right[:, axes]
            squares = squares + mismatches.double() @ weights[axes]
        return squares.clamp_min(0)

    def at_moves(self, moves: Moves, right: Tensor, weights: Tensor) -> Tensor:
        """(b, k, n) from the moved points to (n, d) points."""
        axes = moves.axes
        theirs = right.T[axes]
        after = self._along(axes, moves.levels[..., None] - theirs)
        before = self._along(axes, moves.bases[:, axes, None] - theirs)
        from_bases = self.between(moves.bases, right, weights)[:, None]
        return torch.addcmul(from_bases, after - before, weights[axes, None])

    def _along(self, axes: Tensor, differences: Tensor) -> Tensor:
        squares = (differences * self._steps[axes, None]).square()
        if not len(self._unordered_axes):
            return squares
        return torch.where(self._ordered[axes, None], squares, differences != 0)
