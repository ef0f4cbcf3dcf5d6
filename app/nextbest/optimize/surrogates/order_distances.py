"""The distances between permutations that a model can choose from.

Each is a squared Euclidean distance in some set of features, so the exponential of minus any
weighted sum of them is a covariance. Shapes: m and n orders of p positions, q pairs of positions.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.spaces.orders import Orders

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
ELEMENTS_PER_CHUNK = 2**18
MAX_NARROW = 250
"""Up to so many positions, sums fit into 16 bits, where they are fastest."""

_PLACE, _ITEM, _HEIGHT, _NEXT_ITEM, _PREVIOUS_ITEM, _NEXT_PLACE, _PREVIOUS_PLACE = range(7)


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
        rows = max(1, ELEMENTS_PER_CHUNK // max(1, right.numel()))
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
