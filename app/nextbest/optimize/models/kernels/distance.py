"""Weighted squared distances, and the inner products that belong to them.

Every ordered axis is 1 across its window, and any mismatch of labels counts 1. Products are taken
from the centre of the space. Shapes: d axes, k of them unordered and c circles; m and n points.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.models.kernels.base import is_same
from nextbest.optimize.space.grid import Grid, Moves


class Embedded(NamedTuple):
    """What distances need of n points, whatever the weights."""

    points: Tensor
    offsets: Tensor
    """(n, d + c) from the centre."""
    squares: Tensor
    labels: Tensor | None
    """(k, n) as floats, which compare fastest."""


class SquaredDistance(torch.nn.Module):
    """Its (d,) weights are on the squares."""

    def __init__(self, space: Grid) -> None:
        super().__init__()
        self._spacing = spacing = space.spacing
        self._ordered = space.tensor(space.ordered)
        self._unordered_axes = space.tensor(np.flatnonzero(~space.ordered))
        self._has_labels = not space.ordered.all()
        self._axes = spacing.widened(space.tensor(np.arange(space.dimension)))
        self._steps = self._ordered / space.extents
        self._wide_steps = spacing.widened(self._steps)
        # An unordered axis's levels are the corners of a simplex, all as far from its centre.
        corner, is_round = (1 - 1 / space.sizes) / 2, space.circular & ~space.has_window
        middles = spacing.embedded(space.tensor(space.windows)).double().mean(0) * self._wide_steps
        usual = spacing.widened(space.tensor(np.where(space.ordered, 0.5, corner**0.5)))
        self._origin = -middles.where(spacing.widened(space.tensor(space.has_window)), usual)
        line = np.where(is_round, 1 / 4, (1 + 2 / np.ptp(space.windows, axis=0)) / 12)
        self.mean_squares = space.tensor(np.where(space.ordered, line, corner))
        """(d,) of the offsets of random points."""
        self._kept: Embedded | None = None

    def embedded(self, points: Tensor) -> Embedded:
        offsets = torch.addcmul(self._origin, self._spacing.embedded(points), self._wide_steps)
        labels = None
        if self._has_labels:
            labels = points.detach().T.index_select(0, self._unordered_axes).double()
        return Embedded(points, offsets, offsets * offsets, labels)

    def kept(self, points: Tensor) -> Embedded:
        """The same. A fit, and then a search, ask about the same points again and again."""
        if points.is_floating_point():
            return self.embedded(points)
        if self._kept is None or not is_same(self._kept.points, points):
            self._kept = self.embedded(points)
        return self._kept

    def norms(self, points: Embedded, weights: Tensor) -> Tensor:
        """(n,) squared distances from the centre."""
        return points.squares @ self._spacing.widened(weights)

    def products(self, left: Embedded, right: Embedded, weights: Tensor) -> Tensor:
        """(m, n)"""
        inner = (left.offsets * self._spacing.widened(weights)) @ right.offsets.T
        if self._has_labels:
            apart = weights.index_select(0, self._unordered_axes) @ _mismatches(left, right)
            inner.sub_(apart.view_as(inner), alpha=0.5)
        return inner

    def by_weights(self, points: Embedded, by_products: Tensor) -> Tensor:
        """(d,) a gradient, from the symmetric one by the (n, n) products of the points."""
        by_offsets = (by_products @ points.offsets).mul_(points.offsets).sum(0)
        gradient = torch.zeros_like(self._steps).index_add_(0, self._axes, by_offsets)
        if self._has_labels:
            by_labels = _mismatches(points, points) @ by_products.flatten()
            gradient.index_add_(0, self._unordered_axes, by_labels, alpha=-0.5)
        return gradient

    def between(self, left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        """(m, n) from (m, d) and (n, d) points. Rounding may leave a 0 slightly negative."""
        theirs = self.kept(right)
        ours = theirs if left is right else self.embedded(left)
        norms = self.norms(ours, weights), self.norms(theirs, weights)
        return squares_from(self.products(ours, theirs, weights), *norms)

    def between_alike(self, left: Tensor, axes: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        """`between`, where the points on the left differ on these axes only."""
        shared = self.between(left[:1], right, weights.index_fill(0, axes, 0))
        spacing = self._spacing[axes]
        differences = (spacing(left[:, axes])[..., None] - spacing(right[:, axes]).T).double()
        return shared + weights[axes] @ self._along(axes, differences)

    def at_moves(self, moves: Moves, right: Tensor, weights: Tensor) -> Tensor:
        """(b, k, n) from the moved points to (n, d) points."""
        axes, spacing = moves.axes, self._spacing
        bases, levels = spacing(moves.bases), spacing[axes](moves.levels)
        theirs = spacing(right).T.double().contiguous()
        before = weights[:, None] * self._along(slice(None), bases[..., None] - theirs)
        after = self._along(axes, levels[..., None] - theirs.index_select(0, axes))
        without = before.sum(1, keepdim=True) - before
        return without.index_select(1, axes).addcmul(weights[axes, None], after)

    def _along(self, axes: Tensor | slice, differences: Tensor) -> Tensor:
        squares = (self._spacing[axes].chords(differences, -2) * self._steps[axes, None]).square()
        if not self._has_labels:
            return squares
        return torch.where(self._ordered[axes, None], squares, differences != 0)


def squares_from(products: Tensor, left_norms: Tensor, right_norms: Tensor) -> Tensor:
    return (left_norms.unsqueeze(1) + right_norms).sub_(products, alpha=2)


def by_products_from(by_squares: Tensor) -> Tensor:
    """The way back, for a symmetric gradient. The norms are the products' diagonal."""
    by_products = by_squares * -2.0
    by_products.diagonal().sub_(by_products.sum(1))
    return by_products


def _mismatches(left: Embedded, right: Embedded) -> Tensor:
    """(k, m n) 1 where labels differ."""
    assert left.labels is not None
    assert right.labels is not None
    differ = left.labels.new_empty((*left.labels.shape, right.labels.shape[1]))
    return torch.ne(left.labels.unsqueeze(2), right.labels.unsqueeze(1), out=differ).flatten(1)
