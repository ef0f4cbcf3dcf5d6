"""A kernel on permutations that learns which of their distances matter.

    k(x, x') = exp(-c D) / c  +  k_o(x, x') exp(-r D)        D = Σ_j a_j d_j(x, x')

The d_j are `OrderDistances`, and k_o is any kernel on the other axes. Up to a constant, the first
term is nearly -D: a sum of effects of single placements, precedences and links, which carry over
to any permutation that has them. With c fitted, a search took shorter steps and got less far.
At r = 0 the other axes add their own effects, and the larger r the more these depend on the order.
Shapes: m and n points, j distances.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.contract import Edges
from nextbest.optimize.spaces.arrangement import Arrangement
from nextbest.optimize.spaces.grid import Grid, Moves
from nextbest.optimize.spaces.orders import Orders
from nextbest.optimize.surrogates.kernel import SpaceKernel, log_normal
from nextbest.optimize.surrogates.order_distances import DISTANCES, OrderDistances

CURVATURE = 0.05
MAX_GROUPS = 4
"""Each permutation has its own weights. More permutations than this share them, in groups."""
PAIRS_PER_CHUNK = 2**17


class PermutationKernel(SpaceKernel):
    def __init__(
        self, space: Grid, edges: Edges | None, others: Callable[[Grid, Edges | None], SpaceKernel]
    ) -> None:
        super().__init__()
        assert isinstance(space, Arrangement)
        self._space = space
        groups = [part for part in np.array_split(space.orders.sizes, MAX_GROUPS) if len(part)]
        self._groups = [OrderDistances(Orders(part.tolist(), space.device)) for part in groups]
        self._widths = [int(part.sum()) for part in groups]
        expected = np.tile([*DISTANCES.values()], len(groups)) / max(1, len(groups))
        self._expected = space.tensor(expected)
        self._fitted_to: Tensor | None = None
        self._fitted_distances: Tensor | None = None

        self.log_weights = log_normal(self, "log_weights", 0.0, 1.2, len(expected))
        self.others = others(space.plain, edges) if space.plain.dimension else None
        self.work_per_pair = 16 * len(groups) + space.orders.width
        if self.others is not None:
            self.log_coupling = log_normal(self, "log_coupling", -2.0, 1.5)
            self.work_per_pair += self.others.work_per_pair
            self.refit_rate = self.others.refit_rate
        self.to(space.device)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        (ours, our_rest), (theirs, their_rest) = map(self._space.split, (left.long(), right.long()))
        rest = None if self.others is None else self.others.forward(our_rest, their_rest)
        return self._combine(self._distance(ours, theirs), rest)

    def variance(self, points: Tensor) -> Tensor:
        if self.others is None:
            return self._expected.new_full((len(points),), 1 / CURVATURE + 1)
        return 1 / CURVATURE + self.others.variance(self._space.split(points)[1])

    def gram(self, points: Tensor) -> Tensor:
        """A fit asks for one matrix many times, so its distances are kept while it lasts."""
        orders, plain = self._space.split(points)
        rest = None if self.others is None else self.others.gram(plain)
        if not torch.is_grad_enabled():
            self._fitted_to = self._fitted_distances = None
            return self._combine(self._distance(orders, orders), rest)
        if self._fitted_to is None or not torch.equal(orders, self._fitted_to):
            self._fitted_to, self._fitted_distances = orders, self._distances(orders, orders)
        assert self._fitted_distances is not None
        return self._combine(self._weigh(self._fitted_distances), rest)

    def at_moves(self, moves: Moves, right: Tensor) -> tuple[Tensor, Tensor]:
        """Moves touch only the other axes, so all those of a base share its distances."""
        if self.others is None:
            return super().at_moves(moves, right)
        (ours, our_rest), (theirs, their_rest) = map(self._space.split, (moves.bases, right))
        axes = torch.searchsorted(self._space.plain_axes, moves.axes)
        rest, variances = self.others.at_moves(Moves(our_rest, axes, moves.levels), their_rest)
        distance = self._distance(ours, theirs).repeat_interleave(len(axes), 0)
        return self._combine(distance, rest), 1 / CURVATURE + variances

    def at_positions(self, positions: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
        if self.others is None:
            return super().at_positions(positions, right)
        (ours, our_rest), (theirs, their_rest) = map(self._space.split, (positions, right))
        rest, variances = self.others.at_positions(our_rest, their_rest)
        distance = self._distance(ours.long(), theirs)
        return self._combine(distance, rest), 1 / CURVATURE + variances

    def _in_chunks(self, left: Tensor, right: Tensor) -> Tensor:
        """The distances and the other kernel cut up their own work."""
        return self.between(left, right)

    def _combine(self, distance: Tensor, rest: Tensor | None) -> Tensor:
        own = (-CURVATURE * distance).exp() / CURVATURE
        if rest is None:
            return own + 1
        return own.addcmul(rest, (-self.log_coupling.exp() * distance).exp())

    def _distance(self, left: Tensor, right: Tensor) -> Tensor:
        """(m, n) D."""
        if len(left) > len(right):
            return self._distance(right, left).T
        chunks = torch.split(right, max(1, PAIRS_PER_CHUNK // max(1, len(left))))
        return torch.cat([self._weigh(self._distances(left, chunk)) for chunk in chunks], 1)

    def _distances(self, left: Tensor, right: Tensor) -> Tensor:
        """(j, m, n) the d_j of every group."""
        if not self._groups:  # Every permutation has a single item.
            return self._expected.new_empty(0, len(left), len(right))
        lefts, rights = (torch.split(side, self._widths, 1) for side in (left, right))
        parts = zip(self._groups, lefts, rights, strict=True)
        each = [group.between(ours, theirs) for group, ours, theirs in parts]
        return torch.cat(each) if len(each) > 1 else each[0]

    def _weigh(self, distances: Tensor) -> Tensor:
        weights = self._expected * self.log_weights.exp()
        return (weights @ distances.flatten(1)).view(distances.shape[1:])
