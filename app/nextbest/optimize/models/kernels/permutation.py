"""A kernel on permutations that learns which of their distances matter.

    k(x, x') = exp(-c D) / c  +  k_o(x, x') exp(-r D)        D = Σ_j a_j d_j(x, x')

The d_j are `OrderDistances`, and k_o is any kernel on the other axes. Up to a constant, the first
term is nearly -D: a sum of effects of single placements, precedences and links, which carry over
to any permutation that has them. With c fitted, a search took shorter steps and got less far.
At r = 0 the other axes add their own effects, and the larger r the more these depend on the order.
Each d_j is a squared Euclidean distance in some set of features, so the exponential of minus any
weighted sum of them is a covariance.
Shapes: m and n orders of p positions, q pairs of positions, j distances.
"""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.budget import ELEMENTS_IN_CACHE, rows_per_chunk
from nextbest.optimize.contract import Edges
from nextbest.optimize.models.kernels.base import SpaceKernel, log_normal
from nextbest.optimize.space.grid import Grid, Moves
from nextbest.optimize.space.permutation import Orders, PermutationSpace

DISTANCES = {
    "hamming": 0.6,  # Items that stand elsewhere: assignments.
    "position": 0.15,  # How far the items have moved: schedules, layouts.
    "inverse position": 0.15,
    "ends": 0.15,  # The same, but only the first and last few places differ: flow shops.
    "kendall": 0.15,  # Pairs of items that come the other way round: precedences.
    "inverse kendall": 0.1,
    "adjacency": 0.3,  # Items that are no longer next to each other: tours.
    "inverse adjacency": 0.05,
    "succession": 0.05,  # Items that are followed by another: changeovers, one-way tours.
}
"""Their names in order, and the share of the results' variance that each is expected to explain.
An inverse one exchanges the roles of items and positions."""

END_HEIGHTS = np.array([16, 6, 2, 1])
PAIRS, MIN_PAIRS_PER_POSITION = 1024, 2
"""Up to 45 items, Kendall's distance counts every pair. Beyond, it counts a spread of them."""
MAX_NARROW = 250
"""Up to so many positions, sums fit into 16 bits, where they are fastest."""

_PLACE, _ITEM, _HEIGHT, _NEXT_ITEM, _PREVIOUS_ITEM, _NEXT_PLACE, _PREVIOUS_PLACE = range(7)

CURVATURE = 0.05
MAX_GROUPS = 4
"""Each permutation has its own weights. More permutations than this share them, in groups."""


class OrderDistances:
    def __init__(self, orders: Orders) -> None:
        self._orders = orders
        sizes, width = orders.sizes, orders.width
        self._dtype = torch.int16 if width <= MAX_NARROW else torch.int32
        self._next, self._previous = orders.ahead(1), orders.ahead(-1)
        self._pairs = _pairs(orders)
        heights = [_heights(size) for size in sizes.tolist()]
        self._heights = orders.offsets.new_tensor(np.concatenate(heights))
        # Of two items, each both follows and precedes the other.
        self._links = width + 2 * int((sizes == 2).sum())

        chance = (sizes / (sizes - 1)).sum()  # Of items that keep their successor.
        position, kendall = ((sizes**2 - 1) / 3).sum(), self._pairs.shape[1] / 2
        ends = sum(abs(each - each[:, None]).sum() / len(each) for each in heights)
        links = self._links - 2 * chance
        typical = [width - len(sizes), position, position, ends, kendall, kendall, links, links]
        scales = 1 / np.maximum([*typical, width - chance], 1)
        self._scales = torch.tensor(scales, device=orders.offsets.device)[:, None, None]

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        """(distances, m, n), each scaled to a mean of 1 between random orders.

        It is fastest with the more numerous orders on the right.
        """
        (ours, our_signs), (theirs, their_signs) = self._features(left), self._features(right)
        rows = rows_per_chunk(right.numel(), 2 * ELEMENTS_IN_CACHE)
        pieces = [
            self._count(piece[..., None], theirs[:, :, None])
            for piece in torch.split(ours, rows, 2)
        ]
        counts = torch.cat(pieces, 1)
        discordant = (self._pairs.shape[1] - our_signs.mT @ their_signs) / 2
        return torch.cat([counts[:4], discordant, counts[4:]]).double().mul_(self._scales)

    def _features(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """(7, p, m) what `_count` compares, and (2, q, m) which way round each pair is."""
        offsets = self._orders.offsets
        places = self._orders.inverse(items)
        features = [places, items, self._heights[places + offsets]]
        for order, inverse in (items, places + offsets), (places, items + offsets):
            features += [order.gather(1, side[inverse]) for side in (self._next, self._previous)]
        stacked = torch.stack(features).to(self._dtype).mT.contiguous()
        one, other = (stacked[:2].index_select(1, end) for end in self._pairs)
        # Single precision counts exactly this far.
        return stacked, one.sub_(other).sign_().float()

    def _count(self, ours: Tensor, theirs: Tensor) -> Tensor:
        """(7, m, n) all but Kendall's, from (7, p, m, 1) and (7, p, 1, n) features."""
        work = ours.new_empty(*ours.shape[1:3], theirs.shape[-1])

        def same(one: int, other: int) -> Tensor:
            return torch.eq(ours[one], theirs[other], out=work).sum(0, dtype=self._dtype)

        def apart(one: int) -> Tensor:
            return torch.sub(ours[one], theirs[one], out=work).abs_().sum(0, dtype=self._dtype)

        followed = same(_NEXT_ITEM, _NEXT_ITEM)
        linked = followed + same(_NEXT_ITEM, _PREVIOUS_ITEM)
        inverse_linked = same(_NEXT_PLACE, _NEXT_PLACE) + same(_NEXT_PLACE, _PREVIOUS_PLACE)
        moved = [apart(_PLACE), apart(_ITEM), apart(_HEIGHT)]
        cut = [self._links - linked, self._links - inverse_linked, len(work) - followed]
        return torch.stack([len(work) - same(_ITEM, _ITEM), *moved, *cut])


def _heights(size: int) -> NDArray[np.int64]:
    """A scale of positions that falls steeply at both ends, and is level in between."""
    from_start: NDArray[np.int64] = np.pad(END_HEIGHTS, (0, size))[:size]
    return from_start - from_start[::-1]


def _pairs(orders: Orders) -> Tensor:
    """(2, q) different pairs of positions, both of one permutation."""
    furthest = int(orders.sizes.max()) // 2
    count = min(furthest, max(MIN_PAIRS_PER_POSITION, PAIRS // orders.width))
    steps = np.linspace(1, furthest, count).round().astype(np.int64)
    partners = orders.ahead(orders.offsets.new_tensor(steps)[:, None])
    one, other = partners.minimum(orders.positions), partners.maximum(orders.positions)
    codes = torch.unique((one * orders.width + other)[one != other])
    return torch.stack([codes // orders.width, codes % orders.width])


class PermutationKernel(SpaceKernel):
    def __init__(
        self, space: Grid, edges: Edges | None, others: Callable[[Grid, Edges | None], SpaceKernel]
    ) -> None:
        super().__init__()
        assert isinstance(space, PermutationSpace)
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
        rest = None if self.others is None else self.others.cross(our_rest, their_rest)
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
        distance = self._distance(ours.long(), theirs.long())
        return self._combine(distance, rest), 1 / CURVATURE + variances

    def cross(self, left: Tensor, right: Tensor) -> Tensor:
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
        chunks = torch.split(right, rows_per_chunk(len(left), ELEMENTS_IN_CACHE))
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
