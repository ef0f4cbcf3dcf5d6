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

    def between_alike(self, left: Tensor, axes: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        """`between`, where the points on the left differ on these axes only."""
        shared = self.between(left[:1], right, weights.index_fill(0, axes, 0))
        differences = (left[:, axes, None] - right.T[axes]).double()
        return shared + weights[axes] @ self._along(axes, differences)

    def at_moves(self, moves: Moves, right: Tensor, weights: Tensor) -> Tensor:
        """(b, k, n) from the moved points to (n, d) points."""
        axes = moves.axes
        theirs = right.T.double().contiguous()
        before = weights[:, None] * self._along(slice(None), moves.bases[..., None] - theirs)
        after = self._along(axes, moves.levels[..., None] - theirs.index_select(0, axes))
        without = before.sum(1, keepdim=True) - before
        return without.index_select(1, axes).addcmul(weights[axes, None], after)

    def _along(self, axes: Tensor | slice, differences: Tensor) -> Tensor:
        squares = (differences * self._steps[axes, None]).square()
        if not len(self._unordered_axes):
            return squares
        return torch.where(self._ordered[axes, None], squares, differences != 0)
