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

GRIDS = 4
"""The places may be those of a grid, row by row. So many lengths of a row are on offer."""
DISTANCES = {
    "hamming": 0.6,  # Items that stand elsewhere: assignments.
    "position": 0.15,  # How far the items have moved: schedules, layouts.
    "inverse position": 0.15,
    "ends": 0.15,  # The same, but only the first and last few places differ: flow shops.
    **{f"column {grid}": 0.05 for grid in range(GRIDS)},  # How far along a row: floor plans.
    "kendall": 0.15,  # Pairs of items that come the other way round: precedences.
    "inverse kendall": 0.1,
    "adjacency": 0.3,  # Items that are no longer next to each other: tours.
    "inverse adjacency": 0.05,
    "succession": 0.05,  # Items that are followed by another: changeovers, one-way tours.
}
"""Their names in order, and the share of the results' variance that each is expected to explain.
An inverse one exchanges the roles of items and positions."""
WEIGHT_SPREAD = 1.8
"""The sd of a weight's logarithm. Of so many distances, few will matter, and those a lot."""

END_HEIGHTS = np.array([16, 6, 2, 1])
PAIRS, MIN_PAIRS_PER_POSITION = 1024, 2
"""Up to 45 items, Kendall's distance counts every pair. Beyond, it counts a spread of them."""

_ITEM, _NEXT_ITEM, _PREVIOUS_ITEM, _NEXT_PLACE, _PREVIOUS_PLACE = range(5)

CURVATURE = 0.05
MAX_GROUPS = 4
"""Each permutation has its own weights. More permutations than this share them, in groups."""


class OrderDistances:
    def __init__(self, orders: Orders) -> None:
        self._orders = orders
        sizes, width = orders.sizes, orders.width
        self._next, self._previous = orders.ahead(1), orders.ahead(-1)
        self._pairs = _pairs(orders)
        coordinates = [_coordinates(size) for size in sizes.tolist()]
        self._coordinates = [
            orders.offsets.new_tensor(each, dtype=_narrowest(abs(each).sum()))
            for each in np.hstack(coordinates)
        ]
        places = int((sizes * (sizes - 1) // 2).sum())
        self._number_type = _narrowest(places)
        self._totals = [places, places, *np.hstack(coordinates).sum(1).tolist()]
        # Of two items, each both follows and precedes the other.
        self._links = width + 2 * int((sizes == 2).sum())
        self._label_type = _narrowest(self._links)

        chance = (sizes / (sizes - 1)).sum()  # Of items that keep their successor.
        position, kendall = ((sizes**2 - 1) / 6).sum(), self._pairs.shape[1] / 2
        moved = np.sum([[*map(_typical_rise, each)] for each in coordinates], axis=0)
        links = self._links - 2 * chance
        typical = [width - len(sizes), position, position, *moved, kendall, kendall, links, links]
        scales = 1 / np.maximum([*typical, width - chance], 1)
        self._scales = torch.tensor(scales, device=orders.offsets.device)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        """(j, m, n), each scaled to a mean of 1 between random orders."""
        counts = [each.double() for each in self._counts(left, right)]
        return torch.stack(counts).mul_(self._scales[:, None, None])

    def weighted(self, left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        """(m, n) their sum under (j,) weights. Fastest with the more numerous on the right."""
        total = weights.new_zeros(len(left), len(right))
        for counts, weight in zip(self._counts(left, right), weights * self._scales, strict=True):
            total.addcmul_(counts.double(), weight)
        return total

    def _counts(self, left: Tensor, right: Tensor) -> list[Tensor]:
        """(m, n) for each distance, unscaled."""
        labels, numbers, signs = self._features(torch.cat([left, right]))
        ours, theirs = slice(len(left)), slice(len(left), None)
        our_labels, their_labels = labels[..., ours].unbind(), labels[..., theirs].unbind()

        def same(one: int, other: int) -> Tensor:
            return _summed(torch.eq, our_labels[one], their_labels[other])

        # All orders have the same numbers, so their rises are half of all their differences.
        moved = [
            _summed(torch.minimum, each[:, ours], each[:, theirs]).neg_().add_(total)
            for each, total in zip(numbers, self._totals, strict=True)
        ]
        discordant = (signs[..., ours].mT @ signs[..., theirs]).sub_(signs.shape[1]).div_(-2)
        followed = same(_NEXT_ITEM, _NEXT_ITEM)
        linked = followed + same(_NEXT_ITEM, _PREVIOUS_ITEM)
        inverse_linked = same(_NEXT_PLACE, _NEXT_PLACE) + same(_NEXT_PLACE, _PREVIOUS_PLACE)
        width = self._orders.width
        cut = [self._links - linked, self._links - inverse_linked, width - followed]
        return [width - same(_ITEM, _ITEM), *moved, *discordant, *cut]

    def _features(self, items: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        """(5, p, m) labels, which are the same or not; (p, m) numbers, which are some way apart:
        places, items and the places' coordinates; and (2, q, m) which way round each pair is."""
        offsets = self._orders.offsets
        places = self._orders.inverse(items)
        at, narrow = places + offsets, items.to(self._label_type)
        labels = [narrow]
        for order, inverse in (narrow, at), (places.to(self._label_type), items + offsets):
            labels += [order.gather(1, side[inverse]) for side in (self._next, self._previous)]
        both = torch.stack([places, items]).to(self._number_type).mT.contiguous()
        flat = at.T.flatten()
        one, other = (both.index_select(1, end) for end in self._pairs)
        numbers = [
            *both,
            *(each.index_select(0, flat).view_as(both[0]) for each in self._coordinates),
        ]
        # Single precision counts exactly this far.
        return torch.stack(labels).mT.contiguous(), numbers, one.sub_(other).sign_().float()


def _summed(compare: Callable[..., Tensor], ours: Tensor, theirs: Tensor) -> Tensor:
    """(m, n) from (p, m) and (p, n) features, in their own type, and in pieces that fit a cache."""
    theirs, rows = theirs.contiguous(), rows_per_chunk(theirs.nbytes, 4 * ELEMENTS_IN_CACHE)
    if ours.shape[1] > rows:
        return torch.cat([_summed(compare, piece, theirs) for piece in torch.split(ours, rows, 1)])
    work = ours.new_empty(*ours.shape, theirs.shape[1])
    return compare(ours[..., None], theirs[:, None], out=work).sum(0, dtype=ours.dtype)


def _narrowest(total: int) -> torch.dtype:
    """The fastest type that holds a sum."""
    return next(t for t in (torch.int8, torch.int16, torch.int32) if total <= torch.iinfo(t).max)


def _coordinates(size: int) -> NDArray[np.int64]:
    """(1 + grids, size) of each place: a height that falls steeply at both ends and is level in
    between, and its column in each of the squarest grids, those with full rows first."""
    from_start = np.pad(END_HEIGHTS, (0, size))[:size]
    lengths = np.arange(2, max(3, size))
    lengths = lengths[np.lexsort((abs(np.log(lengths**2 / size)), size % lengths > 0))]
    columns = np.arange(size) % np.resize(lengths, GRIDS)[:, None]
    return np.vstack([from_start - from_start[::-1], columns])


def _typical_rise(numbers: NDArray[np.int64]) -> float:
    """Half the sum of their differences from a random order of themselves."""
    size = len(numbers)
    return float(np.sort(numbers) @ np.arange(1 - size, size, 2) / size)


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

        self.log_weights = log_normal(self, "log_weights", 0.0, WEIGHT_SPREAD, len(expected))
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
            self._fitted_to, self._fitted_distances = orders, self._distances(orders)
        assert self._fitted_distances is not None
        distance = self._weights() @ self._fitted_distances.flatten(1)
        return self._combine(distance.view(len(points), -1), rest)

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
        weights, sums = self._weights().view(-1, len(DISTANCES)), []
        for chunk in torch.split(right, rows_per_chunk(len(left), ELEMENTS_IN_CACHE)):
            parts = zip(self._by_group(left, chunk), weights, strict=True)
            each = (group.weighted(ours, theirs, own) for (group, ours, theirs), own in parts)
            sums.append(sum(each, weights.new_zeros(len(left), len(chunk))))
        return torch.cat(sums, 1)

    def _distances(self, orders: Tensor) -> Tensor:
        """(j, n, n) the d_j of every group. There is none if every permutation has one item."""
        each = [group.between(ours, same) for group, ours, same in self._by_group(orders, orders)]
        return torch.cat([self._expected.new_empty(0, len(orders), len(orders)), *each])

    def _by_group(self, left: Tensor, right: Tensor) -> list[tuple[OrderDistances, Tensor, Tensor]]:
        if not self._groups:
            return []
        lefts, rights = (torch.split(side, self._widths, 1) for side in (left, right))
        return list(zip(self._groups, lefts, rights, strict=True))

    def _weights(self) -> Tensor:
        return self._expected * self.log_weights.exp()
