"""Blocks of axes that are learnt together, and their joint features.

A block is the axes that are in just the same groups, such as a cell's tilt and power, or a tilt
that two cells share. An axis's place in its group is its *role*, so that a feature means the same
in every block. Without groups, each axis is a block.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.contract import Axis
from nextbest.optimize.models.additive.polynomials import Polynomials
from nextbest.optimize.space.grid import Grid

MAX_ROLES = 3
"""A larger group is cut into several blocks."""
INTERACTION, MAX_INTERACTIONS = 0.5, 4
"""The variance of two roles' interaction, against that of one's own effect; and how many products
of their features, the largest, stand for all the interactions of a block."""


class Basis:
    """A full block's features are centred and orthogonal, and their variances add up to 1."""

    def __init__(
        self, axes: Sequence[Axis], space: Grid, groups: Sequence[Sequence[int]] = ()
    ) -> None:
        self.space, self._polynomials = space, Polynomials(axes, space)
        self.blocks, roles = _blocks_and_roles(len(axes), groups)
        """(w,) that of each axis."""
        self.count = int(self.blocks.max()) + 1
        self.is_plain = self.count == len(axes)
        """Whether each axis is a block."""
        self.roles = 0 * roles if self.is_plain else roles
        self.members = np.full((self.count, self.roles.max() + 1), -1)
        """(B, S) the axis in each role, or -1."""
        self.members[self.blocks, self.roles] = np.arange(len(axes))
        self.block_of, self.free_axes = space.tensor(self.blocks), space.tensor(space.free)
        self.free = space.tensor(np.unique(self.blocks[space.free]))
        """The blocks that have a free axis."""
        self._members = space.tensor(self.members)
        variances = self._polynomials.variances
        by_role = [variances[self.roles == role] for role in range(self.members.shape[1])]
        self.degrees, weights = _products([own.max(0, initial=0) for own in by_role])
        """(R, S) of each role's polynomial in a feature, or 0."""
        self._weights = space.tensor(weights)
        self._picks = space.tensor(np.eye(self._polynomials.rank + 1)[self.degrees.T])
        """(S, R, 1 + r) the same as flags. A product with them is faster than indexing."""
        self.rank = len(self.degrees)

    def __call__(self, points: Tensor, blocks: Tensor | slice = slice(None)) -> Tensor:
        """(..., B, R) of (..., w) points, or (..., b, R) of some blocks. Level -1 gives zeros."""
        if self.is_plain:
            return self._polynomials(points[..., blocks], blocks)
        members = self._members[blocks]
        return self._joined(points[..., members], members)

    @property
    def variances(self) -> Tensor:
        """(B, R) of the features, over all levels."""
        own = np.pad(self._polynomials.variances, ((0, 1), (0, 0)))[self.members]
        own = np.pad(own, ((0, 0), (0, 0), (1, 0)), constant_values=1)
        products = own[:, np.arange(own.shape[1]), self.degrees].prod(2)
        return self.space.tensor(products) * self._weights.square()

    def moved(self, points: Tensor, axes: Tensor, levels: Tensor) -> Tensor:
        """(m, k, R) of the blocks of k axes, once one has its (m, k) level in (m, w) points."""
        if self.is_plain:
            return self._polynomials(levels, axes)
        members = self._members[self.block_of[axes]]
        own = torch.where(members == axes[:, None], levels[..., None], points[:, members])
        return self._joined(own, members)

    def alone(self, axes: Tensor, levels: Tensor) -> Tensor:
        """(m, k, R) the same, averaged over the other axes of the block."""
        return self.moved(levels.new_full((len(levels), self.space.width), -1), axes, levels)

    def any_in_blocks(self, flags: Tensor) -> Tensor:
        """(..., B) from (..., w)."""
        return (
            flags if self.is_plain else (flags[..., self._members] & (self._members >= 0)).any(-1)
        )

    def sum_in_blocks(self, numbers: Tensor) -> Tensor:
        """(..., B) from (..., w)."""
        sums = numbers.new_zeros(*numbers.shape[:-1], self.count)
        return sums.index_add_(-1, self.block_of, numbers)

    def _joined(self, levels: Tensor, members: Tensor) -> Tensor:
        levels, features = levels.masked_fill(members < 0, -1), self._weights
        for role, picks in enumerate(self._picks):
            own = self._polynomials(levels[..., role], members[:, role])
            features = features * (own @ picks[:, 1:].T).add_(picks[:, 0])
        return features


def _blocks_and_roles(width: int, groups: Sequence[Sequence[int]]) -> tuple[Rows, Rows]:
    """(w,) each. Blocks are numbered in the order of their first axes."""
    memberships: list[list[int]] = [[] for _ in range(width)]
    places: dict[int, int] = {}
    for number, axes in enumerate(groups):
        for place, axis in enumerate(axes):
            memberships[axis].append(number)
            places.setdefault(axis, place)
    cuts, roles = np.divmod([places.get(axis, 0) for axis in range(width)], MAX_ROLES)
    keys = ((cuts[axis], *own) if own else axis for axis, own in enumerate(memberships))
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64), roles


def _products(variances: list[Values]) -> tuple[Rows, Values]:
    """(R, S) degrees and (R,) weights, from the (r,) variances of each role's polynomials."""
    units = np.eye(len(variances), dtype=np.int64)
    single = [
        [(units[role] * degree, size) for degree, size in enumerate(own, 1) if size]
        for role, own in enumerate(variances)
    ]
    paired = [
        (one + other, INTERACTION * size * other_size)
        for roles in combinations(single, 2)
        for (one, size), (other, other_size) in product(*roles)
    ]
    paired = sorted(paired, key=lambda pair: -pair[1])[:MAX_INTERACTIONS]
    # The lowest degrees first, as those are what a search for neighbours looks at.
    alone = sorted((each for own in single for each in own), key=lambda each: each[0].sum())
    total = sum(map(bool, single)) + sum(size for _, size in paired)
    weights = np.repeat([1, INTERACTION], [len(alone), len(paired)]) / total
    return np.array([degrees for degrees, _ in alone + paired]), np.sqrt(weights)
