"""Spaces with permutations, alone or beside other axes.

An *order* is a row of p levels: for each permutation in turn, the item at each of its positions.
A step is one move of one permutation (a swap, an insertion or a reversal), or a step of the
other axes. Shapes: m points, d free axes, p of which are positions of permutations; k moves.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Levels, Values
from nextbest.optimize.contract import Axis, Branch, Problem
from nextbest.optimize.space.grid import Grid, Shifts, at_most, locate, pairings

SWAP, LATER, EARLIER, REVERSAL = range(4)
"""The kinds of move. The two in the middle take an item out, and insert it later or earlier."""
MIN_SPANS = np.array([1, 2, 2, 3])
"""How far apart the two ends of each kind are at least. Any nearer, and it would be a swap."""

MAX_WALK = 8
"""The moves that a ball's points lie from its centre at most, whatever its radius."""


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


class PermutationSpace(Grid):
    def __init__(
        self,
        axes: Sequence[Axis],
        permutations: Sequence[range],
        device: torch.device,
        branches: Sequence[Branch] = (),
    ) -> None:
        super().__init__(axes, device, branches)
        movable = [each for each in permutations if len(each) > 1]
        positions = [axis for each in movable for axis in each]
        locked = dict.fromkeys(positions, Axis(1, ordered=False))
        self.orders = Orders([len(each) for each in movable], device)
        self.plain = Grid([locked.get(*numbered) for numbered in enumerate(axes)], device, branches)
        """The other axes. They keep their numbers, so the study's edges apply to it."""
        self._order_axes = self.free.searchsorted(positions)
        self._plain_axes = self.free.searchsorted(self.plain.free)
        self.order_axes = self.tensor(self._order_axes)
        """(p,) among the free axes."""
        self.plain_axes = self.tensor(self._plain_axes)
        self._joined = torch.cat([self.order_axes, self.plain_axes]).argsort()
        self.ordered[self._order_axes] = False
        self._ordered = self.tensor(self.ordered)
        self.size = self.plain.size * math.prod(math.factorial(len(each)) for each in movable)

    def split(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The orders of (..., d) points, and their points of the plain grid."""
        return points.index_select(-1, self.order_axes), points.index_select(-1, self.plain_axes)

    def join(self, orders: Tensor, plain: Tensor) -> Tensor:
        return torch.cat([orders, plain], -1).index_select(-1, self._joined)

    def from_unit_cube(self, shares: Values) -> Tensor:
        orders = self.orders.from_shares(shares[..., self._order_axes])
        return self.join(orders, self.plain.from_unit_cube(shares[..., self._plain_axes]))

    def sample(self, count: int, rng: np.random.Generator) -> Tensor:
        orders = self.orders.from_shares(rng.random((count, self.orders.width)))
        return self.join(orders, self.plain.sample(count, rng))

    def everything(self) -> Tensor:
        tables = [np.array([*itertools.permutations(range(size))]) for size in self.orders.sizes]
        tables.append(self.plain.everything().cpu().numpy())
        rows = np.indices([len(table) for table in tables]).reshape(len(tables), -1)
        levels = np.hstack([table[row] for table, row in zip(tables, rows, strict=True)])
        return self.tensor(levels).index_select(1, self._joined)

    def ball(self, centre: Tensor, radius: int, limit: int, rng: np.random.Generator) -> Tensor:
        """Where the walks of up to `radius` steps end: all, or a sample if over `limit`.

        Walks can meet, so points may repeat.
        """
        shell, middle = self.split(centre[None])
        walk, found = min(radius, MAX_WALK) if self.orders.moves else 0, []
        for moves in range(walk + 1):
            share = limit // (walk + 1 - moves)
            if moves:
                shell = self._moved(shell, max(1, share), rng)[1]
            around = middle
            if self.plain.dimension and radius > moves:
                around = self.plain.ball(middle[0], radius - moves, max(1, share), rng)
            pairs = self.tensor(at_most(share, len(shell) * len(around), rng))
            found.append(self.join(shell[pairs // len(around)], around[pairs % len(around)]))
            limit -= len(pairs)
        return torch.cat(found)

    def neighbours(self, points: Tensor, limit: int, rng: np.random.Generator) -> Tensor:
        """Of a sample, the plain axes get up to half, as the moves would drown them out."""
        orders, plain = self.split(points)
        stepped = points[:0]
        if self.plain.dimension:
            share = max(limit // 2, limit - len(points) * self.orders.moves)
            rows, steps = self.plain.steps(plain, share, rng)
            stepped = self.join(orders[rows], steps)
        rows, moved = self._moved(orders, limit - len(stepped), rng)
        return torch.cat([self.join(moved, plain[rows]), stepped])

    def crossover(
        self, parents: Tensor, supernodes: Levels, limit: int, rng: np.random.Generator
    ) -> Tensor:
        """Each parent with cycles of another, with a stretch in another's sequence, or with
        another's supernode of plain axes: all pairs, or a sample if over `limit`."""
        orders, plain = self.split(parents)
        numbers, groups = np.unique(supernodes[self._plain_axes], return_inverse=True)
        ways = [self.orders.cycle_crossover, self.orders.order_crossover] * bool(orders.numel())
        takers, givers, taken = pairings(len(parents), len(ways) + len(numbers), limit, rng)
        taking, giving = self.tensor(takers), self.tensor(givers)
        crossed = orders[taking]
        for way, cross in enumerate(ways, len(numbers)):
            rows = self.tensor(np.flatnonzero(taken == way))
            crossed[rows] = cross(crossed[rows], orders[giving[rows]], rng)
        exchanged = self.tensor(groups == taken[:, None])
        return self.join(crossed, torch.where(exchanged, plain[giving], plain[taking]))

    def combine(self, base: Tensor, points: Tensor, others: Tensor) -> Tensor:
        """(m, n, d) each of (m, d) points, changed as each of (n, d) `others` differs from the
        (d,) base."""
        (order, plain), (orders, plains) = self.split(base), self.split(points)
        other_orders, other_plains = self.split(others)
        return self.join(
            orders[:, self.orders.sources(order, other_orders)],
            torch.where(other_plains != plain, other_plains, plains[:, None]),
        )

    def changes(self, limit: int, rng: np.random.Generator) -> Shifts:
        """Of the plain axes, if there are any. No position of a permutation can change alone."""
        if not self.plain.dimension:
            return Shifts(self.plain_axes, self.plain_axes)
        changes = self.plain.changes(limit, rng)
        return Shifts(self.plain_axes[changes.axes], changes.shifts)

    def _moved(self, orders: Tensor, limit: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Orders one move from any of `orders`, after the rows that they come from.

        Swaps are a quarter of the moves, but the only ones of use in an assignment. So they get
        half of a sample.
        """
        swaps, others = self.orders.swaps, self.orders.moves - self.orders.swaps
        share = max((limit + 1) // 2, limit - len(orders) * others)
        swapping = np.divmod(at_most(share, len(orders) * swaps, rng), swaps)
        sliding = np.divmod(at_most(limit - len(swapping[0]), len(orders) * others, rng), others)
        rows = self.tensor(np.concatenate([swapping[0], sliding[0]]))
        shuffles = self.orders.shuffles(np.concatenate([swapping[1], swaps + sliding[1]]))
        return rows, self.orders.shuffled(orders[rows], shuffles)


def space_of(problem: Problem, device: torch.device) -> Grid:
    if problem.permutations:
        return PermutationSpace(problem.axes, problem.permutations, device, problem.branches)
    return Grid(problem.axes, device, problem.branches)
