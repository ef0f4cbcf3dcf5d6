"""Several permutations side by side, handled as one that keeps each within its own positions.

An *order* is a row of p levels: for each permutation in turn, the item at each of its positions.
Shapes: m orders, p positions in all, k moves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Levels, Values
from nextbest.optimize.spaces.grid import locate

SWAP, LATER, EARLIER, REVERSAL = range(4)
"""The kinds of move. The two in the middle take an item out, and insert it later or earlier."""
MIN_SPANS = np.array([1, 2, 2, 3])
"""How far apart the two ends of each kind are at least. Any nearer, and it would be a swap."""


@dataclass(frozen=True)
class Shuffles:
    """k moves, each of the stretch between two positions."""

    kinds: Tensor
    first: Tensor
    last: Tensor


class Orders:
    def __init__(self, sizes: Sequence[int], device: torch.device) -> None:
        self.sizes = np.array(sizes, dtype=np.int64)
        self.starts = self.sizes.cumsum() - self.sizes
        self.width = int(self.sizes.sum())
        self._tensor = partial(torch.tensor, device=device)
        self.positions = torch.arange(self.width, device=device)
        self.offsets = self._tensor(np.repeat(self.starts, self.sizes))
        """(p,) the first position of each one's permutation."""
        self._lengths = self._tensor(np.repeat(self.sizes, self.sizes))
        room = np.maximum(self.sizes - MIN_SPANS[:, None], 0)
        self._counts = (room * (room + 1) // 2).flatten()
        self.moves = int(self._counts.sum())
        """How many an order has. They all lead to different orders."""
        self.swaps = int(self._counts[: len(self.sizes)].sum())
        """The moves that are numbered under this are the swaps."""

    def from_shares(self, shares: Values) -> Tensor:
        """(m, p) the ranks of numbers in [0, 1). Uniform numbers give uniform orders."""
        keys = self._tensor(shares) / 2 + self.offsets
        return self.inverse(keys.argsort(stable=True) - self.offsets)

    def inverse(self, orders: Tensor) -> Tensor:
        """(..., p) the position of each item."""
        places = (self.positions - self.offsets).expand_as(orders)
        return torch.empty_like(orders).scatter_(-1, orders + self.offsets, places)

    def ahead(self, steps: Tensor | int) -> Tensor:
        """(..., p) the position so many after each, going round within its permutation."""
        return self.offsets + (self.positions - self.offsets + steps) % self._lengths

    def shuffles(self, numbers: Levels) -> Shuffles:
        """The moves with these (k,) numbers."""
        groups, nth = locate(numbers, self._counts)
        kinds, permutations = np.divmod(groups, len(self.sizes))
        rows = ((np.sqrt(8 * nth + 1) - 1) / 2).astype(np.int64)  # Of a triangle of pairs.
        first = self.starts[permutations] + nth - rows * (rows + 1) // 2
        last = self.starts[permutations] + rows + MIN_SPANS[kinds]
        return Shuffles(self._tensor(kinds), self._tensor(first), self._tensor(last))

    def shuffled(self, orders: Tensor, by: Shuffles) -> Tensor:
        """(k, p) each order after its own move."""
        at, kinds = self.positions, by.kinds[:, None]
        first, last = by.first[:, None], by.last[:, None]
        shifted = at + (kinds == LATER).long() - (kinds == EARLIER).long()
        inside = torch.where(kinds == REVERSAL, first + last - at, shifted)
        sources = torch.where((first <= at) & (at <= last), inside, at)
        sources.scatter_(1, first, torch.where(kinds == LATER, first + 1, last))
        sources.scatter_(1, last, torch.where(kinds == EARLIER, last - 1, first))
        return orders.gather(1, sources)

    def sources(self, before: Tensor, after: Tensor) -> Tensor:
        """(..., p) for each position of `after`, where its item stands in `before`."""
        shape = np.broadcast_shapes(before.shape, after.shape)
        places = (self.inverse(before) + self.offsets).expand(shape)
        return places.gather(-1, (after + self.offsets).expand(shape))

    def cycles(self, left: Tensor, right: Tensor) -> Tensor:
        """(..., p) the first position of each one's cycle: the smallest set of positions at which
        the two orders have the same items."""
        jumps = self.sources(left, right)
        firsts = jumps.minimum(self.positions)
        for _ in range(int(self.sizes.max(initial=1) - 1).bit_length()):
            firsts = firsts.minimum(firsts.gather(-1, jumps))
            jumps = jumps.gather(-1, jumps)
        return firsts

    def cycle_crossover(self, takers: Tensor, givers: Tensor, rng: np.random.Generator) -> Tensor:
        """(m, p) each cycle from either parent, by lot. Items keep a parent's position."""
        given = self._tensor(rng.random(takers.shape) < 0.5)
        return torch.where(given.gather(1, self.cycles(takers, givers)), givers, takers)

    def order_crossover(self, takers: Tensor, givers: Tensor, rng: np.random.Generator) -> Tensor:
        """(m, p) each taker, with a random stretch of its items in the giver's sequence."""
        first, last = self._tensor(np.sort(rng.integers(self.width, size=(2, len(takers), 1)), 0))
        at = self.positions
        keys = torch.where(at > last, at + self.width, at - self.width)
        keys = torch.where((first <= at) & (at <= last), self.sources(givers, takers), keys)
        return takers.gather(1, keys.argsort())
