"""A radial-basis network on a distance between permutations (Moraglio, Kim and Yoon 2011).

    y(x) = w_0 + Σ_i w_i exp(-d(x, c_i)² / 2D²)

The centres c_i are the results, w_0 is their mean, and the w_i make y pass through them. The
paper gives no width; D is the largest distance between centres. Other axes add their squared
distance on the grid to d. Shapes: m points, n centres, b bases with k swaps each, p positions.
"""

import math

import torch
from torch import Tensor

from nextbest.optimize.spaces.arrangement import Arrangement
from nextbest.optimize.spaces.orders import Shuffles

MAX_CENTRES, CENTRES_WORK = 256, 2**26
LEVELS_PER_CHUNK = 2**18
MIN_EIGENVALUE = 1e-10
"""As a share of the largest. Repeated points, for one, make the matrix singular."""


class RadialDistance:
    """`hamming` counts the positions that differ; `swap` the fewest swaps that would mend them.

    It keeps the distances among the last centres, since the next ones mostly start with those.
    """

    def __init__(self, space: Arrangement, name: str) -> None:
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
        chunks = torch.split(left, max(1, LEVELS_PER_CHUNK // right.numel()))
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


class RadialBasis:
    def __init__(self, distance: RadialDistance, centres: Tensor, targets: Tensor) -> None:
        self.distance, self.centres = distance, centres
        distances = distance.among(centres)
        self._rate = -0.5 / distances.max().clamp_min(1).square()
        self._mean = targets.mean()
        # With these distances the matrix need not be positive definite.
        inverse = torch.linalg.pinv(self._basis(distances), rtol=MIN_EIGENVALUE, hermitian=True)
        self._weights = inverse @ (targets - self._mean)
        misses = (self._weights / inverse.diagonal()).nan_to_num(0, 0, 0)
        self.error = float(misses.square().mean().sqrt())
        """By how much it typically misses a result that is left out (Rippa's formula)."""

    def at(self, distances: Tensor) -> Tensor:
        """(...) its values, from (..., n) distances to the centres."""
        values: Tensor = self._basis(distances) @ self._weights + self._mean
        return values

    def _basis(self, distances: Tensor) -> Tensor:
        return distances.square().mul_(self._rate).exp_()


def _differs(left: Tensor, right: Tensor) -> Tensor:
    """As integers, which add up much faster than booleans."""
    return (left - right).abs_().clamp_max_(1)
