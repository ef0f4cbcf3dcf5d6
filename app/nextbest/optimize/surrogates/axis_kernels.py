"""One kernel per axis, over that axis's levels alone: the k_i of the graph kernel.

Before centring, an ordered axis has an RBF over its positions plus a little of the identity
(its *roughness*), and an unordered one has the identity. Each is centred, so that it holds no
constant, and scaled to a mean variance of its amplitude squared.
Shapes: a axes, with p levels of each on the left and q on the right.
"""

import math
from dataclasses import dataclass

import gpytorch
import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.surrogates.kernel import log_normal

MAX_TABLE = 16
"""Axes of up to this many levels are tabulated. Longer ones are centred on this many nodes."""


@dataclass(frozen=True)
class Formula:
    """The kernels of a axes at fixed hyperparameters. Every field is (a, 1), or (a, nodes)."""

    rate: Tensor
    """The RBF is exp(-(rate * difference in levels)²)."""
    smooth: Tensor
    rough: Tensor
    constant: Tensor
    nodes: Tensor
    node_weights: Tensor

    def of(self, axes: Tensor) -> "Formula":
        return Formula(*(field[axes] for field in vars(self).values()))

    def between(self, left: Tensor, right: Tensor, right_offsets: Tensor | None = None) -> Tensor:
        """(a, p, q) from (a, p) and (a, q) levels. Pass `offsets(right)` if it is known."""
        if right_offsets is None:
            right_offsets = self.offsets(right)
        differences = left.double()[..., None] - right.double()[:, None]
        centring = -self.offsets(left)[..., None] - right_offsets[:, None]
        rough = torch.addcmul(centring, self.rough[..., None], differences == 0)
        return torch.addcmul(rough, self.smooth[..., None], _bell(self.rate, differences))

    def variance(self, levels: Tensor) -> Tensor:
        """(a, p)"""
        return self.smooth + self.rough - 2 * self.offsets(levels)

    def offsets(self, levels: Tensor) -> Tensor:
        """(a, p) what centring takes from the row, and from the column, of each level."""
        bells = _bell(self.rate, levels[..., None] - self.nodes[:, None])
        return self.smooth * (bells @ self.node_weights[..., None])[..., 0] + self.constant


class AxisKernels(gpytorch.Module):  # type: ignore[misc]
    def __init__(self, space: Grid) -> None:
        super().__init__()
        self.log_amplitudes = log_normal(self, "log_amplitudes", 0.0, 0.5, space.dimension)
        self.log_length = log_normal(self, "log_length", -0.9, 0.5)
        self.log_roughness = log_normal(self, "log_roughness", math.log(0.01), 1.5)

        sizes = space.sizes[:, None]
        counts = np.minimum(sizes, MAX_TABLE)
        places = np.arange(counts.max())
        self._spans = space.tensor(sizes - 1).double()
        self._ordered = space.tensor(space.ordered[:, None]).double()
        self._nodes = space.tensor(places * ((sizes - 1) / (counts - 1)))
        self._node_weights = space.tensor((places < counts) / counts)
        # Close levels differ less. Without this, roughness would hide a long axis's fine slope.
        self._fineness = (4 / self._spans).clamp_max(1).square()
        self._short = space.tensor(np.flatnonzero(space.sizes <= MAX_TABLE))
        self._long = space.tensor(np.flatnonzero(space.sizes > MAX_TABLE))
        self._table_levels = space.tensor(np.arange(sizes[sizes <= MAX_TABLE].max(initial=0)))

    def formula(self) -> Formula:
        rate = math.sqrt(0.5) / (self.log_length.exp() * self._spans)
        nodes, weights = self._nodes, self._node_weights
        bells = _bell(rate, nodes[..., None] - nodes[:, None])
        mean_bell = (weights[:, None] @ bells @ weights[..., None])[..., 0]
        rough = self._ordered * self._fineness * self.log_roughness.exp() + (1 - self._ordered)
        mean_rough = rough / (self._spans + 1)
        variance = self._ordered * (1 - mean_bell) + rough - mean_rough
        scale = (2 * self.log_amplitudes[:, None]).exp() / variance
        smooth = scale * self._ordered
        constant = (scale * mean_rough - smooth * mean_bell) / 2
        return Formula(rate, smooth, scale * rough, constant, nodes, weights)

    def between(self, formula: Formula, left: Tensor, right: Tensor) -> Tensor:
        """(d, m, n) from (m, d) and (n, d) points."""
        short, long = self._short, self._long
        if not len(long):
            return self._looked_up(formula, left.T, right.T)
        terms = formula.rate.new_empty(left.shape[1], len(left), len(right))
        terms[long] = formula.of(long).between(left.T[long], right.T[long])
        terms[short] = self._looked_up(formula.of(short), left.T[short], right.T[short])
        return terms

    def _looked_up(self, formula: Formula, left: Tensor, right: Tensor) -> Tensor:
        # Products with one-hot rows, because their gradient is much faster than indexing's.
        levels = self._table_levels.expand(len(left), -1)
        rows = (left[..., None] == self._table_levels).double()
        columns = (right[:, None] == self._table_levels[:, None]).double()
        return rows @ formula.between(levels, levels) @ columns


def _bell(rate: Tensor, differences: Tensor) -> Tensor:
    """(a, p, q)"""
    return (-rate.square()[..., None] * differences.square()).exp()
