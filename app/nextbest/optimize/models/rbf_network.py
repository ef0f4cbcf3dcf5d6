"""A radial-basis network on a distance between permutations (Moraglio, Kim and Yoon 2011).

    y(x) = w_0 + Σ_i w_i exp(-d(x, c_i)² / 2D²)

The centres c_i are the results, w_0 is their mean, and the w_i make y pass through them. The
paper gives no width; D is the largest distance between centres. Other axes add their squared
distance on the grid to d. Shapes: m points, n centres, b bases with k swaps each, p positions.
"""

import math

import torch
from torch import Tensor

from nextbest.optimize.budget import ELEMENTS_IN_CACHE, rows_per_chunk
from nextbest.optimize.models.base import MIN_VARIANCE, Marginals, Model, Surrogate, Training
from nextbest.optimize.models.calibration import Calibration
from nextbest.optimize.models.fit import choose_rows
from nextbest.optimize.models.transforms import OutcomeTransform
from nextbest.optimize.models.warp import Warp
from nextbest.optimize.space.grid import Where, points_of
from nextbest.optimize.space.permutation import PermutationSpace, Shuffles

MAX_CENTRES, CENTRES_WORK = 256, 2**26
MIN_EIGENVALUE = 1e-10
"""As a share of the largest. Repeated points, for one, make the matrix singular."""


class RadialDistance:
    """`hamming` counts the positions that differ; `swap` the fewest swaps that would mend them.

    It keeps the distances among the last centres, since the next ones mostly start with those.
    """

    def __init__(self, space: PermutationSpace, name: str) -> None:
        self.space = space
        self._by_swaps = name == "swap"
        self.work_per_pair = space.dimension * (8 if self._by_swaps else 1)
        self.max_centres = min(MAX_CENTRES, math.isqrt(CENTRES_WORK // self.work_per_pair))
        self._centres = space.order_axes.new_empty(0, space.dimension)
        self._among = self._centres.new_empty(0, 0).double()

    @property
    def nbytes(self) -> int:
        return self._centres.nbytes + self._among.nbytes

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        """(m, n)"""
        chunks = torch.split(left, rows_per_chunk(right.numel(), 2 * ELEMENTS_IN_CACHE))
        return torch.cat([self._between(chunk, right) for chunk in chunks])

    def among(self, centres: Tensor) -> Tensor:
        """(n, n)"""
        shared = min(len(centres), len(self._centres))
        kept = int((centres[:shared] == self._centres[:shared]).all(1).cumprod(0).sum())
        new = self.between(centres[kept:], centres)
        old = torch.cat([self._among[:kept, :kept], new[:, :kept].T], 1)
        self._centres, self._among = centres, torch.cat([old, new])
        return self._among

    def after_swaps(self, bases: Tensor, swaps: Shuffles, right: Tensor) -> Tensor:
        """(b, k, n) without making the swaps, as each changes a distance by a simple rule."""
        ours, theirs = (self.space.split(points)[0] for points in (bases, right))
        if self._by_swaps:
            # A swap splits a cycle that holds both positions, and joins two that hold one each.
            cycles = self.space.orders.cycles(ours[:, None], theirs).short().mT.contiguous()
            apart = cycles.index_select(1, swaps.first) - cycles.index_select(1, swaps.last)
            change = 2 * apart.abs_().clamp_max_(1) - 1
        else:
            ours, theirs = ours.short()[..., None], theirs.short().T.contiguous()
            one, other = (ours.index_select(1, end) for end in (swaps.first, swaps.last))
            first, last = (theirs.index_select(0, end) for end in (swaps.first, swaps.last))
            change = _differs(other, first) + _differs(one, last)
            change -= _differs(one, first) + _differs(other, last)
        return change.double().add_(self._between(bases, right)[:, None])

    def _between(self, left: Tensor, right: Tensor) -> Tensor:
        space, orders = self.space, self.space.orders
        (ours, our_rest), (theirs, their_rest) = space.split(left), space.split(right)
        if self._by_swaps:
            distances = (orders.cycles(ours[:, None], theirs) != orders.positions).sum(-1).double()
        else:
            distances = (ours[:, None] != theirs).sum(-1).double()
        if space.plain.dimension:
            distances += space.plain.distance(our_rest, their_rest).square()
        return distances


class RbfNetwork(Model):
    """It has no doubt of its own, so it is taken to miss any point as it does a left-out result."""

    def __init__(self, distance: RadialDistance, centres: Tensor, targets: Tensor) -> None:
        super().__init__()
        self.distance, self.centres, self.noise = distance, centres, 0.0
        distances = distance.among(centres)
        self._rate = -0.5 / distances.max().clamp_min(1).square()
        self._mean = targets.mean()
        # With these distances the matrix need not be positive definite.
        inverse = torch.linalg.pinv(self._basis(distances), rtol=MIN_EIGENVALUE, hermitian=True)
        self._weights = inverse @ (targets - self._mean)
        self._misses = (self._weights / inverse.diagonal()).nan_to_num(0, 0, 0)  # Rippa's formula.
        self._variance = self._misses.square().mean().clamp_min(MIN_VARIANCE)

    @property
    def work_per_move(self) -> int:
        return len(self.centres)

    @property
    def work_per_point(self) -> int:
        return self.work_per_move * self.distance.work_per_pair

    def values(self, distances: Tensor) -> Tensor:
        """(...) from (..., n) distances to the centres."""
        values: Tensor = self._basis(distances) @ self._weights + self._mean
        return values

    def at(self, where: Where, pending: bool = True) -> Marginals:
        means = self.values(self.distance.between(points_of(where).long(), self.centres))
        return Marginals(means, self._variance.expand_as(means), means.new_empty(0, len(means)))

    def prior(self, where: Where, right: Tensor) -> Tensor:
        covariances: Tensor = self._variance * (points_of(where)[:, None] == right).all(2)
        return covariances

    def add_pending(self, points: Tensor) -> Tensor:
        return self.mean(points)

    def residuals(self) -> Tensor:
        return torch.zeros_like(self._misses)

    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        return self._misses, self._variance.expand_as(self._misses)

    def _basis(self, distances: Tensor) -> Tensor:
        return distances.square().mul_(self._rate).exp_()


def train_rbf_network(training: Training, column: int) -> Surrogate | None:
    """Of the objective alone."""
    if column:
        return None
    data, space, name = training.data, training.data.space, training.problem.options.distance
    assert isinstance(space, PermutationSpace)
    distance = training.cached("radial distance", lambda: RadialDistance(space, name))
    warp = Warp(data.values())
    chosen = choose_rows(warp.targets, distance.max_centres, training.favours_best(column))
    rows = data.results[chosen]
    network = RbfNetwork(distance, data.points(rows), space.tensor(warp.targets[chosen]))
    transform = OutcomeTransform(training.scale(column), warp)
    # Its variance is its left-out error already.
    return Surrogate(network, data, rows, transform, Calibration([0.0], [1.0], [1.0], -math.inf))


def _differs(left: Tensor, right: Tensor) -> Tensor:
    """As integers, which add up much faster than booleans."""
    return (left - right).abs_().clamp_max_(1)
