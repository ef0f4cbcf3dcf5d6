"""One kernel per axis, over that axis's levels alone: the k_i of the graph kernel.

Before centring, an ordered axis has an RBF over its positions plus a little of the identity
(its *roughness*), and an unordered one has the identity. Each is centred, so that it holds no
constant, and scaled to a mean variance of its amplitude squared.
Shapes: d axes, with p levels of each on the left and q on the right; k picks of an axis.
"""

import math
from dataclasses import dataclass

import gpytorch
import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.models.kernels.base import log_normal
from nextbest.optimize.space.grid import Grid

MAX_TABLE = 16
"""Axes of up to this many levels are tabulated. Longer ones are centred on this many nodes."""

LONG_AXIS = 0.7
"""A long axis's lengthscale, as a share of its range, against that of a short one."""


@dataclass(frozen=True)
class Formula:
    """The k_i at fixed hyperparameters. Fields are (d, 1), and the last two (d, nodes)."""

    decay: Tensor
    """The RBF is exp(decay * difference in levels²)."""
    smooth: Tensor
    rough: Tensor
    constant: Tensor
    nodes: Tensor
    node_weights: Tensor

    def of(self, axes: Tensor) -> "Formula":
        return Formula(*(field[axes] for field in vars(self).values()))

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        """(d, p, q) from (d, p) and (d, q) levels."""
        return self._centred(left, right, self._offsets(right))

    def variance(self, levels: Tensor) -> Tensor:
        return self.smooth + self.rough - 2 * self._offsets(levels)

    def along(self, axes: Tensor, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        """For (k, p) levels of (k,) axes: (k, p, q) against (d, q) levels, and (k, p) variances."""
        picked = self.of(axes)
        is_fewer = len(axes) < len(right)
        offsets = picked._offsets(right[axes]) if is_fewer else self._offsets(right)[axes]
        return picked._centred(left, right[axes], offsets), picked.variance(left)

    def _centred(self, left: Tensor, right: Tensor, right_offsets: Tensor) -> Tensor:
        differences = left.double()[..., None] - right.double()[:, None]
        centring = -self._offsets(left)[..., None] - right_offsets[:, None]
        rough = torch.addcmul(centring, self.rough[..., None], differences == 0)
        return torch.addcmul(rough, self.smooth[..., None], _bell(self.decay, differences))

    def _offsets(self, levels: Tensor) -> Tensor:
        """(d, p) what centring takes from the row, and from the column, of each level."""
        bells = _bell(self.decay, levels[..., None] - self.nodes[:, None])
        return self.smooth * (bells @ self.node_weights[..., None])[..., 0] + self.constant


class Lookup:
    """The same for short axes, looked up. Positions between levels are left to the formula."""

    def __init__(self, formula: Formula, levels: Tensor) -> None:
        self._formula = formula
        self._levels = levels
        every = levels.expand(len(formula.decay), -1)
        self._tables = formula.between(every, every)

    def of(self, axes: Tensor) -> "Lookup":
        return Lookup(self._formula.of(axes), self._levels)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        if left.is_floating_point():
            return self._formula.between(left, right)
        if left.shape[1] == 1:
            rows = self._tables.take_along_dim(left[..., None], 1)
            return rows.gather(2, right[:, None])
        # Products with one-hot rows, because their gradient is much faster than indexing's.
        return self._one_hot(left).mT @ self._tables @ self._one_hot(right)

    def variance(self, levels: Tensor) -> Tensor:
        if levels.is_floating_point():
            return self._formula.variance(levels)
        return self._tables.diagonal(dim1=1, dim2=2).gather(1, levels)

    def along(self, axes: Tensor, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        rows = (self._tables @ self._one_hot(right)).flatten(0, 1)
        picked = torch.nn.functional.embedding(axes[:, None] * len(self._levels) + left, rows)
        return picked, self._tables[axes[:, None], left, left]

    def _one_hot(self, levels: Tensor) -> Tensor:
        """(d, levels, p) Contiguous, or a batched product would copy each matrix by itself."""
        return (levels.contiguous()[:, None] == self._levels[:, None]).double()


AxisTerms = Formula | Lookup


class AxisKernels(gpytorch.Module):  # type: ignore[misc]
    def __init__(self, space: Grid) -> None:
        super().__init__()
        self.log_amplitudes = log_normal(self, "log_amplitudes", 0.0, 0.5, space.dimension)
        self.log_length = log_normal(self, "log_length", -0.9, 0.5)
        self.log_roughness = log_normal(self, "log_roughness", math.log(0.01), 1.5)

        sizes = space.sizes[:, None]
        counts = np.minimum(sizes, MAX_TABLE)
        # An unordered axis has no RBF, and so no use for nodes.
        places = np.arange(counts[space.ordered].max(initial=1))
        self._spans = space.tensor(sizes - 1).double()
        self._ordered = space.tensor(space.ordered[:, None]).double()
        self._nodes = space.tensor(places * ((sizes - 1) / (counts - 1)))
        self._node_weights = space.tensor((places < counts) / counts)
        # Close levels differ less. Without this, roughness would hide a long axis's fine slope.
        self._fineness = (4 / self._spans).clamp_max(1).square()
        # A long axis has room for more turns, and a search that rules them out gets stuck.
        self._length_units = space.tensor((sizes - 1) * np.where(sizes > MAX_TABLE, LONG_AXIS, 1))
        longest = sizes.max()
        self._table_levels = space.tensor(np.arange(longest)) if longest <= MAX_TABLE else None

    def terms(self) -> AxisTerms:
        decay = -0.5 / (self.log_length.exp() * self._length_units).square()
        nodes, weights = self._nodes, self._node_weights
        bells = _bell(decay, nodes[..., None] - nodes[:, None])
        mean_bell = (weights[:, None] @ bells @ weights[..., None])[..., 0]
        rough = self._ordered * self._fineness * self.log_roughness.exp() + (1 - self._ordered)
        mean_rough = rough / (self._spans + 1)
        variance = self._ordered * (1 - mean_bell) + rough - mean_rough
        scale = (2 * self.log_amplitudes[:, None]).exp() / variance
        smooth = scale * self._ordered
        constant = (scale * mean_rough - smooth * mean_bell) / 2
        formula = Formula(decay, smooth, scale * rough, constant, nodes, weights)
        return formula if self._table_levels is None else Lookup(formula, self._table_levels)


def _bell(decay: Tensor, differences: Tensor) -> Tensor:
    """(d, p, q)"""
    return (decay[..., None] * differences.square()).exp()
