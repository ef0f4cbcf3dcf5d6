"""A space with permutations, alone or beside other axes.

A step is one move of one permutation (a swap, an insertion or a reversal), or a step of the
other axes. Shapes: m points, d free axes, p of which are positions of permutations.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Levels, Values
from nextbest.optimize.contract import Axis
from nextbest.optimize.spaces.grid import Changes, Grid, at_most, pairings
from nextbest.optimize.spaces.orders import Orders

MAX_WALK = 8
"""The moves that a ball's points lie from its centre at most, whatever its radius."""


class Arrangement(Grid):
    def __init__(
        self, axes: Sequence[Axis], permutations: Sequence[range], device: torch.device
    ) -> None:
        super().__init__(axes, device)
        movable = [each for each in permutations if len(each) > 1]
        positions = [axis for each in movable for axis in each]
        locked = dict.fromkeys(positions, Axis(1, ordered=False))
        self.orders = Orders([len(each) for each in movable], device)
        self.plain = Grid([locked.get(*numbered) for numbered in enumerate(axes)], device)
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

    def changes(self, limit: int, rng: np.random.Generator) -> Changes:
        """Of the plain axes, if there are any. No position of a permutation can change alone."""
        if not self.plain.dimension:
            return Changes(self.plain_axes, self.plain_axes)
        changes = self.plain.changes(limit, rng)
        return Changes(self.plain_axes[changes.axes], changes.shifts)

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
