"""A kernel for a space with conditions, made from any kernel for one without.

    k(x, x') = s(x) s(x') k_all(x, x')  +  k_common(x, x')  +  c Σ_b a_b(x) a_b(x')

a_b is 1 where branch b is active. k_all is over all axes, with the inactive ones at rest, and s
gives each branch a spread of its own: log s = Σ_b a_b θ_b. k_common is over the axes that are
always active, but for the parents, and carries their effects from one branch to another.
Shapes: m and n points, b branches.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.contract import Edges
from nextbest.optimize.models.kernels.base import (
    Gradients,
    Pullback,
    SpaceKernel,
    is_same,
    log_normal,
)
from nextbest.optimize.space.grid import Grid, Moves, Where, points_of

Build = Callable[[Grid, Edges | None], SpaceKernel]
BRANCHES_PER_ELEMENT = 16


def with_branches(build: Build, space: Grid, edges: Edges | None) -> SpaceKernel:
    return BranchKernel(build, space, edges) if space.conditions else build(space, edges)


class _Placed(NamedTuple):
    points: Tensor
    active: Tensor
    """(n, b)"""
    shared: Tensor
    """The points on the common axes."""


class BranchKernel(SpaceKernel):
    def __init__(self, build: Build, space: Grid, edges: Edges | None) -> None:
        super().__init__()
        self._conditions = conditions = space.conditions
        is_common = (conditions.owners == 0) & ~conditions.is_parent
        self._is_common, self._common_axes = map(
            space.tensor, (is_common, np.flatnonzero(is_common))
        )
        self.whole = build(space, edges)
        self.common = build(space.part(is_common), edges) if is_common.any() else None
        branches = len(conditions.needs) - 1
        # However many branches are active at once, together they count for as much.
        at_once = max(1.0, conditions.shares(space.sizes)[1:].sum() / 2)
        self.log_spreads = log_normal(self, "log_spreads", 0.0, 0.4 / at_once**0.5, branches)
        self.log_level = log_normal(self, "log_level", -1.5 - np.log(at_once), 1.0)
        parts = [self.whole, self.common] if self.common else [self.whole]
        self.work_per_pair = sum(each.work_per_pair for each in parts)
        self.work_per_pair += branches // BRANCHES_PER_ELEMENT
        self.refit_rate, self.noise_prior = self.whole.refit_rate, self.whole.noise_prior
        self.product_axes = self.whole.product_axes
        self._right: _Placed | None = None
        self.to(space.device)

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        return self.at(left, right)[0]

    def variance(self, points: Tensor) -> Tensor:
        active = self._active(points)
        variances = self._variances(self.whole.variance(points), active, self._spreads(active))
        return variances + self.common.variance(self._shared(points)) if self.common else variances

    def gram(self, points: Tensor) -> Tensor:
        _, active, shared = self._kept(points)
        gram = self._covariances(self.whole.gram(points), active, self._spreads(active), active)
        return gram + self.common.gram(shared) if self.common else gram

    def gram_with_gradient(self, points: Tensor) -> tuple[Tensor, Pullback]:
        _, active, shared = self._kept(points)
        whole, of_whole = self.whole.gram_with_gradient(points)
        spreads = self._spreads(active)
        gram = self._covariances(whole, active, spreads, active)
        if self.common:
            common, of_common = self.common.gram_with_gradient(shared)
            gram += common

        def pullback(by_gram: Tensor) -> Gradients:
            by_whole = (by_gram * spreads).mul_(spreads.unsqueeze(1))
            own = {
                self.log_spreads: 2 * (by_whole * whole).sum(0) @ active,
                self.log_level: self.log_level.exp() * (by_gram @ active).mul_(active).sum(),
            }
            return own | of_whole(by_whole) | (of_common(by_gram) if self.common else {})

        return gram, pullback

    def cross(self, left: Tensor, right: Tensor) -> Tensor:
        """The parts cut up their own work."""
        return self.between(left, right)

    def at(self, where: Where, right: Tensor) -> tuple[Tensor, Tensor]:
        active, theirs = self._active(points_of(where)), self._kept(right)
        spreads, (cross, variances) = self._spreads(active), self.whole.at(where, right)
        cross = self._covariances(cross, active, spreads, theirs.active)
        variances = self._variances(variances, active, spreads)
        if self.common is None:
            return cross, variances
        shared = self._shared_moves(where) if isinstance(where, Moves) else self._shared(where)
        common_cross, common_variances = self.common.at(shared, theirs.shared)
        return cross.add_(common_cross), variances + common_variances

    def _kept(self, points: Tensor) -> _Placed:
        """A fit, and then a search, ask about the same points again and again."""
        is_whole = not points.is_floating_point()
        if is_whole and self._right and is_same(self._right.points, points):
            return self._right
        placed = _Placed(points, self._active(points), self._shared(points))
        self._right = placed if is_whole else None
        return placed

    def _active(self, points: Tensor) -> Tensor:
        """(m, b)"""
        return self._conditions.branches_on_device(points)[:, 1:]

    def _spreads(self, active: Tensor) -> Tensor:
        return (active @ self.log_spreads).exp()

    def _covariances(self, whole: Tensor, left: Tensor, spreads: Tensor, right: Tensor) -> Tensor:
        """`spreads` are those of the left."""
        levels = left @ (self.log_level.exp() * right).T
        return levels.addcmul_(whole * self._spreads(right), spreads.unsqueeze(1))

    def _variances(self, whole: Tensor, active: Tensor, spreads: Tensor) -> Tensor:
        return torch.addcmul(self.log_level.exp() * active.sum(1), spreads * spreads, whole)

    def _shared(self, points: Tensor) -> Tensor:
        return points.index_select(1, self._common_axes)

    def _shared_moves(self, moves: Moves) -> Moves:
        """A move of any other axis leaves the first of them where it is."""
        bases, is_shared = self._shared(moves.bases), self._is_common[moves.axes]
        axes = torch.searchsorted(self._common_axes, moves.axes) * is_shared
        return Moves(bases, axes, torch.where(is_shared, moves.levels, bases[:, :1]))
