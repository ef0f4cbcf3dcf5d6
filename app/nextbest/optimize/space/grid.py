"""The product of finite axes.

Locked axes are dropped on the way in and put back on the way out, so everywhere else d counts
the free axes, and points are int64 tensors of d levels. Shapes: m points, b bases, k changes.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nextbest.optimize.arrays import Flags, Levels, Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import Axis, Branch, Point
from nextbest.optimize.space.conditions import Conditions
from nextbest.optimize.space.ratios import Ratios
from nextbest.optimize.space.spacing import Spacing

MAX_CHANGES_PER_AXIS = 32

MAX_RADIUS = 2**60
MAX_SAMPLED_LEGS = 64


@dataclass(frozen=True)
class Shifts:
    """k ways to change one axis of any point: add `shifts[j]` to the level of `axes[j]`."""

    axes: Tensor
    shifts: Tensor


@dataclass(frozen=True)
class Moves:
    """k one-axis changes of each of b bases. Kernels evaluate these far faster than points."""

    bases: Tensor
    """(b, d)"""
    axes: Tensor
    """(k,) the axis that each change touches."""
    levels: Tensor
    """(b, k) its new level."""

    @cached_property
    def points(self) -> Tensor:
        """(b, k, d) where the changes lead."""
        points = self.bases[:, None].repeat(1, len(self.axes), 1)
        return points.scatter_(
            2, self.axes.expand_as(self.levels)[..., None], self.levels[..., None]
        )

    def pieces(self, size: int) -> Iterator["Moves"]:
        """In order, with at most so many moves in each."""
        bases = rows_per_chunk(len(self.axes), size)
        for rows in (slice(at, at + bases) for at in range(0, len(self.bases), bases)):
            for own in (slice(at, at + size) for at in range(0, len(self.axes), size)):
                yield Moves(self.bases[rows], self.axes[own], self.levels[rows, own])


Where = Tensor | Moves
"""m *points*, which are int64 levels; m *positions*, which are float64 and may lie between the
levels of ordered axes; or the m = b k points that moves lead to."""


def points_of(where: Where) -> Tensor:
    return where.points.flatten(0, 1) if isinstance(where, Moves) else where


class Grid:
    def __init__(
        self, axes: Sequence[Axis], device: torch.device, branches: Sequence[Branch] = ()
    ) -> None:
        self.device, self._axes = device, axes
        self.width = len(axes)
        self.free = np.flatnonzero([axis.size > 1 for axis in axes])
        self.dimension = len(self.free)
        self.sizes = np.array([axis.size for axis in axes], dtype=np.int64)[self.free]
        # Two levels are in order either way round, and ordered axes are the cheaper kind.
        self.ordered = np.array([axis.ordered for axis in axes])[self.free] | (self.sizes == 2)
        self.continuous = np.array([axis.continuous for axis in axes])[self.free]
        self.circular = np.array([axis.period is not None for axis in axes])[self.free]
        self.closed = np.array([axis.is_closed for axis in axes])[self.free]
        """The circular axes on which a step leads from the last level to the first."""
        self.has_window = np.array([axis.window is not None for axis in axes])[self.free]
        self.windows = np.array([axis.window or (0, axis.size - 1) for axis in axes])[self.free].T
        """(2, d) the first and the last level that models measure each axis by."""
        self.spacing = Spacing.of([axis for axis in axes if axis.size > 1], device)
        self.conditions = Conditions(branches, self.free, device)
        self.active_dimension = float(
            self.conditions.shares(self.sizes)[self.conditions.owners].sum()
        )
        """How many axes are active at a typical point."""
        self.ratios = Ratios.of([axis for axis in axes if axis.size > 1])
        self.size: int = math.prod(self.sizes.tolist())
        self._free, self._sizes = self.tensor(self.free), self.tensor(self.sizes)
        self._ordered, self._closed = self.tensor(self.ordered), self.tensor(self.closed)

    @cached_property
    def extents(self) -> Tensor:
        """(d,) how wide the windows are, in mean steps."""
        low, high = self.spacing(self.tensor(self.windows)).double()
        return self.spacing.chords(high - low, -1).where(
            self.tensor(self.has_window), self._sizes - 1
        )

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self.device)

    def part(self, is_kept: Flags) -> "Grid":
        """With the others of its (d,) axes locked. All keep their numbers, so edges still apply."""
        locked = dict.fromkeys(self.free[~is_kept].tolist(), Axis(1, ordered=False))
        return Grid([locked.get(*numbered) for numbered in enumerate(self._axes)], self.device)

    def from_rows(self, rows: NDArray[np.integer[Any]]) -> Tensor:
        """(m, d) points from rows that have a level for every axis, locked or not."""
        return self.tensor(rows[:, self.free].astype(np.int64, order="C"))

    def widen(self, points: Tensor) -> Tensor:
        """(..., width) from (..., d): with a 0 for each locked axis."""
        wide = points.new_zeros((*points.shape[:-1], self.width))
        return wide.index_copy(-1, self._free, points)

    def narrow(self, points: Tensor) -> Tensor:
        return points.index_select(-1, self._free)

    def to_point(self, point: Tensor) -> Point:
        row = np.zeros(self.width, dtype=np.int64)
        row[self.free] = point.cpu().numpy()
        return tuple(row.tolist())

    def from_unit_cube(self, shares: Values) -> Tensor:
        """(m, d) points from numbers in [0, 1), in equal slices of the levels, or their places."""
        shares = self.ratios.shares(shares, 0, self.sizes - 1) if self.ratios else shares
        return self.tensor(np.minimum((shares * self.sizes).astype(np.int64), self.sizes - 1))

    def sample(self, count: int, rng: np.random.Generator) -> Tensor:
        if self.ratios:
            return self.from_unit_cube(rng.random((count, self.dimension)))
        return self.tensor(rng.integers(self.sizes, size=(count, self.dimension)))

    def everything(self) -> Tensor:
        """(size, d) every point. For small spaces only."""
        strides = self._sizes.cumprod(0) // self._sizes
        return torch.arange(self.size, device=self.device)[:, None] // strides % self._sizes

    def distance(self, left: Tensor, right: Tensor) -> Tensor:
        """(m, n) Euclidean distances, with every axis 1 across and any mismatch counting 1."""
        spacing = self.spacing
        spans, ordered = spacing.widened((self._sizes - 1).double()), spacing.widened(self._ordered)
        along = torch.cdist(
            (spacing.embedded(left) / spans)[:, ordered],
            (spacing.embedded(right) / spans)[:, ordered],
            compute_mode="donot_use_mm_for_euclid_dist",
        )
        across = torch.cdist(
            left[:, ~self._ordered].double(), right[:, ~self._ordered].double(), p=0
        )
        return (along.square() + across).sqrt()

    def ball(self, centre: Tensor, radius: int, limit: int, rng: np.random.Generator) -> Tensor:
        """The points within `radius` steps of `centre`: all, or a sample if over `limit`."""
        levels = centre.cpu().numpy()
        points = list_ball(levels, self, radius, limit)
        if points is None:
            points = sample_ball(levels, self, radius, limit, rng)
        return self.tensor(points)

    def neighbours(self, points: Tensor, limit: int, rng: np.random.Generator) -> Tensor:
        """The points one step from any of `points`: all, or a sample if over `limit`.

        A step off the end of an open axis stays where it is.
        """
        return self.steps(points, limit, rng)[1]

    def steps(self, points: Tensor, limit: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """`neighbours` along single axes, after the rows of `points` that they come from."""
        counts = np.where(self.ordered, 2, self.sizes - 1)
        total = int(counts.sum())
        parents, steps = np.divmod(at_most(limit, len(points) * total, rng), total)
        axes, nth = locate(steps, counts)
        shifts = np.where(self.ordered[axes], 2 * nth - 1, nth + 1)
        origins, columns = self.tensor(parents), self.tensor(axes)
        children = points[origins]
        rows = torch.arange(len(children), device=self.device)
        children[rows, columns] = self._shift(children[rows, columns], columns, self.tensor(shifts))
        return origins, children

    def crossover(
        self, parents: Tensor, supernodes: Levels, limit: int, rng: np.random.Generator
    ) -> Tensor:
        """Each parent with one supernode taken from another: all, or a sample if over `limit`.

        `supernodes` is (d,), and numbers the supernode of each axis from 0.
        """
        takers, givers, taken = pairings(len(parents), int(supernodes.max()) + 1, limit, rng)
        exchanged = self.tensor(supernodes) == self.tensor(taken)[:, None]
        return torch.where(exchanged, parents[self.tensor(givers)], parents[self.tensor(takers)])

    def changes(self, limit: int, rng: np.random.Generator) -> Shifts:
        """At most `limit` one-axis changes: to every other level, where the axis is short.

        A long ordered axis gets jumps of geometrically growing length both ways, so that a
        climb can cross it and also settle on a level. A long unordered one gets a sample.
        """
        counts = np.minimum(self.sizes - 1, MAX_CHANGES_PER_AXIS)
        axes, nth = locate(at_most(limit, int(counts.sum()), rng), counts)
        spans = self.sizes[axes] - 1
        shares = (nth // 2 + rng.random(len(nth))) / (MAX_CHANGES_PER_AXIS // 2)
        # The square root makes more of the jumps long ones, which a model can tell apart.
        lengths = np.where(nth < 2, 1, spans ** np.sqrt(shares)).astype(np.int64)
        far = np.where(self.ordered[axes], lengths * (nth % 2 * 2 - 1), rng.integers(spans) + 1)
        shifts = np.where(spans > MAX_CHANGES_PER_AXIS, far, nth + 1)
        return Shifts(self.tensor(axes), self.tensor(shifts))

    def moves(self, bases: Tensor, changes: Shifts) -> Moves:
        axes = changes.axes
        levels, sizes = bases[:, axes], self._sizes[axes]
        moved = torch.where(
            sizes - 1 > MAX_CHANGES_PER_AXIS,
            self._shift(levels, axes, changes.shifts),
            (levels + changes.shifts) % sizes,
        )
        return Moves(bases, axes, moved)

    def _shift(self, levels: Tensor, axes: Tensor, shifts: Tensor) -> Tensor:
        """Ordered axes stop at their ends. Unordered and closed ones wrap round."""
        sizes, shifted = self._sizes[axes], levels + shifts
        if (spacing := self.spacing[axes]).logs is not None:
            # A step leads to the next number, and a jump goes by ratios, but at least as far.
            places = (spacing(levels) + shifts).minimum(sizes)
            jumps = (spacing.unstretched(places).round().long() - levels).abs().clamp_min(1)
            is_jump = (spacing.logs[1] > 0) & (shifts.abs() > 1)
            shifted = torch.where(is_jump, levels + shifts.sign() * jumps, shifted)
        stopped = shifted.clamp_min(0).minimum(sizes - 1)
        return torch.where((self._ordered & ~self._closed)[axes], stopped, shifted % sizes)


def locate(numbers: Levels, counts: Levels) -> tuple[Levels, Levels]:
    """For items numbered through groups of these sizes: each one's group, and its place there."""
    ends = counts.cumsum()
    groups = ends.searchsorted(numbers, side="right")
    return groups, numbers - (ends - counts)[groups]


def pairings(
    parents: int, ways: int, limit: int, rng: np.random.Generator
) -> tuple[Levels, Levels, Levels]:
    """A parent, another, and a way to cross them: all, or a sample if over `limit`."""
    shape = (parents, parents - 1, ways)
    takers, others, taken = np.unravel_index(at_most(limit, math.prod(shape), rng), shape)
    return takers, others + (others >= takers), taken


def at_most(limit: int, total: int, rng: np.random.Generator) -> Levels:
    """The numbers under `total`, or `limit` of them at random."""
    return np.arange(total) if total <= limit else rng.choice(total, limit, replace=False)


def list_ball(centre: Levels, space: Grid, radius: int, limit: int) -> Levels | None:
    """(m, d) every point within `radius` of `centre`, itself included; None if over `limit`."""
    # Grow a tree with a layer per axis. Each node has a child, so a layer over the limit settles
    # the matter, and nothing larger than the limit is ever built.
    steps_left = np.array([min(radius, MAX_RADIUS)])
    layers = []
    # A closed axis is turned, for the time being, so that the centre lies in its middle.
    turns = np.where(space.closed, space.sizes // 2 - centre, 0)
    for level, size, is_ordered in zip(centre + turns, space.sizes, space.ordered, strict=True):
        reach = steps_left if is_ordered else np.where(steps_left > 0, size, 0)
        lowest = np.maximum(level - reach, 0)
        widths = np.minimum(level + reach, size - 1) - lowest + 1
        if widths.sum(dtype=np.float64) > limit:
            return None
        parents = np.repeat(np.arange(len(widths)), widths)
        levels = np.arange(len(parents)) + (lowest + widths - widths.cumsum())[parents]
        steps_left = steps_left[parents] - (abs(levels - level) if is_ordered else levels != level)
        layers.append((parents, levels))

    nodes = np.arange(len(steps_left))
    points = np.empty((len(nodes), len(centre)), dtype=np.int64)
    for axis, (parents, levels) in reversed(list(enumerate(layers))):
        points[:, axis] = levels[nodes]
        nodes = parents[nodes]
    return (points - turns) % space.sizes if turns.any() else points


def sample_ball(
    centre: Levels, space: Grid, radius: int, count: int, rng: np.random.Generator
) -> Levels:
    """(count, d) random points within `radius` of `centre`, with repeats."""
    sizes, ordered = space.sizes, space.ordered
    radius = min(radius, sum(np.where(ordered, sizes - 1, 1).tolist()), MAX_RADIUS)
    legs = min(radius, 2 * len(centre), MAX_SAMPLED_LEGS)
    # Half of the walks go the whole way. The others are log-uniform in length, or the inside of
    # a wide ball would never be seen.
    shorter = np.ceil(float(radius) ** rng.random(count)).astype(np.int64)
    lengths = np.where(rng.random(count) < 0.5, radius, np.minimum(shorter, radius))[:, None]
    cuts = np.sort(rng.integers(lengths + 1, size=(count, legs - 1)))
    points = np.tile(centre, (count, 1))
    rows = np.arange(count)
    # One way along each axis, so that no leg of a walk undoes another.
    directions = 2 * rng.integers(2, size=points.shape, dtype=np.int8) - 1
    for steps in np.diff(cuts, prepend=0, append=lengths).T:
        axes = rng.integers(len(centre), size=count)
        levels = points[rows, axes]
        walked = levels + steps * directions[rows, axes]
        walked = np.where(space.closed[axes], walked % sizes[axes], walked.clip(0, sizes[axes] - 1))
        redrawn = np.where(steps > 0, rng.integers(sizes[axes]), levels)
        points[rows, axes] = np.where(ordered[axes], walked, redrawn)
    return points
