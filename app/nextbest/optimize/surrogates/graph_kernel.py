"""The graph kernel: an effect for each axis, and an interaction for each edge of the graph.

    k(x, x') = 1 + (a/d) Σ_i k_i + Σ_{i≠j} (p w_ij + q / d(d-1)) k_i k_j + r RBF(x, x')

The k_i are `AxisKernels`, and w is the graph's couplings scaled to sum 1. The terms in q and r
catch what the graph misses. A tensor of `terms` holds the k_i along its first dimension.
"""

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.contract import Edges
from nextbest.optimize.graph import Couplings, find_couplings
from nextbest.optimize.spaces.grid import Grid, Moves
from nextbest.optimize.surrogates.axis_kernels import AxisKernels
from nextbest.optimize.surrogates.distance import SquaredDistance
from nextbest.optimize.surrogates.kernel import SpaceKernel, log_normal

MAX_DENSE_AXES = 256
SPARSE_EDGES_PER_AXIS = 4


class GraphKernel(SpaceKernel):
    def __init__(self, space: Grid, edges: Edges | None = None) -> None:
        super().__init__()
        self.work_per_pair = 4 + space.dimension
        self._dimension = space.dimension
        self._distance = SquaredDistance(space)
        couplings = find_couplings(edges, space)
        self._graph = _weight_matrix(couplings, space) if len(couplings.pairs) else None

        self.axes = AxisKernels(space)
        self.log_main = log_normal(self, "log_main", 0.0, 1.0)
        self.log_edges = log_normal(self, "log_edges", -1.5, 1.5)
        self.log_pairs = log_normal(self, "log_pairs", -1.5 if self._graph is None else -4.0, 1.5)
        self.log_rest = log_normal(self, "log_rest", -3.0, 1.5)
        self.log_rest_length = log_normal(self, "log_rest_length", 0.0, 0.7)
        self.to(space.device)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        terms = self.axes.between(self.axes.formula(), left, right)
        squares = self._distance.between(left, right, self._distance_weights())
        return self._polynomial(terms, self._fields(terms)) + self._rest(squares)

    def variance(self, points: Tensor) -> Tensor:
        terms = self.axes.formula().variance(points.T)
        return self._polynomial(terms, self._fields(terms)) + self.log_rest.exp()

    def at_moves(self, moves: Moves, right: Tensor) -> tuple[Tensor, Tensor]:
        """The polynomial is linear in each k_i, so a move costs the same however many axes."""
        formula = self.axes.formula()
        axes, bases, levels = moves.axes, moves.bases.T, moves.levels.T
        moved, offsets = formula.of(axes), formula.offsets(right.T)
        # A point's variance changes by the same rule, so it rides along as one more column.
        before = _beside(formula.between(bases, right.T, offsets), formula.variance(bases))
        after = _beside(moved.between(levels, right.T[axes], offsets[axes]), moved.variance(levels))
        fields = self._fields(before)
        slopes = self.log_main.exp() / self._dimension + 2 * fields
        changed = torch.addcmul(
            self._polynomial(before, fields), slopes[axes], after - before[axes]
        )
        changed = changed.transpose(0, 1)  # (b, k, n + 1)
        rest = self._rest(self._distance.at_moves(moves, right, self._distance_weights()))
        variances = changed[..., -1] + self.log_rest.exp()
        return (rest + changed[..., :-1]).flatten(0, 1), variances.flatten()

    def _polynomial(self, terms: Tensor, fields: Tensor) -> Tensor:
        main = self.log_main.exp() / self._dimension
        return 1 + main * terms.sum(0) + (terms * fields).sum(0)

    def _fields(self, terms: Tensor) -> Tensor:
        """For each axis i, the sum over the others of k_j times the weight of the pair."""
        d, flat = self._dimension, terms.flatten(1)
        pair = self.log_pairs.exp() / max(1, d * (d - 1))
        if self._graph is not None and not self._graph.is_sparse:
            weights = self.log_edges.exp() * self._graph + pair
            return ((weights - weights.diag().diag()) @ flat).view_as(terms)
        fields = pair * (flat.sum(0) - flat)
        if self._graph is not None:
            fields = torch.addcmul(fields, self.log_edges.exp(), torch.sparse.mm(self._graph, flat))
        return fields.view_as(terms)

    def _distance_weights(self) -> Tensor:
        return (2 * (self.axes.log_amplitudes - self.log_rest_length)).exp()

    def _rest(self, squared_distances: Tensor) -> Tensor:
        return (self.log_rest - squared_distances / 2).exp()


def _beside(covariances: Tensor, variances: Tensor) -> Tensor:
    return torch.cat([covariances, variances[..., None]], dim=-1)


def _weight_matrix(couplings: Couplings, space: Grid) -> Tensor:
    """(d, d) symmetric, summing to 1. Of a large graph, only the strongest edges, and sparse."""
    d = space.dimension
    kept = slice(None if d <= MAX_DENSE_AXES else SPARSE_EDGES_PER_AXIS * d)
    pairs, strengths = couplings.pairs[kept], couplings.strengths[kept]
    matrix = torch.sparse_coo_tensor(
        space.tensor(np.concatenate([pairs, pairs[:, ::-1]]).T),
        space.tensor(np.tile(strengths, 2) / (2 * strengths.sum())),
        (d, d),
        check_invariants=True,
    )
    return matrix.to_dense() if d <= MAX_DENSE_AXES else matrix.coalesce()
