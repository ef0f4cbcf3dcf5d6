"""The thesis's kernels: a constant, plus a function of distance with one lengthscale."""

import math
from abc import abstractmethod

import torch
from torch import Tensor

from nextbest.optimize.contract import Edges
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.surrogates.distance import SquaredDistance
from nextbest.optimize.surrogates.kernel import SpaceKernel, log_normal


class StationaryKernel(SpaceKernel):
    def __init__(self, space: Grid, edges: Edges | None = None) -> None:
        super().__init__()
        self.work_per_pair = 4 + space.dimension // 16 + int((~space.ordered).sum())
        self.product_axes = int(space.ordered.sum())
        self._distance = SquaredDistance(space)
        self.log_variance = log_normal(self, "log_variance", 0.0, 1.5)
        # Distances between random points grow as √d, and so should the lengthscale.
        self.log_length = log_normal(self, "log_length", math.log(space.dimension / 6) / 2, 1.0)
        self.to(space.device)

    @staticmethod
    @abstractmethod
    def correlation(squared_distance: Tensor) -> Tensor: ...

    def between(self, left: Tensor, right: Tensor) -> Tensor:
        weights = (-2 * self.log_length).exp().expand(left.shape[-1])
        squares = self._distance.between(left, right, weights)
        return 1 + self.log_variance.exp() * self.correlation(squares)

    def variance(self, points: Tensor) -> Tensor:
        return (1 + self.log_variance.exp()).expand(len(points))


class RbfKernel(StationaryKernel):
    @staticmethod
    def correlation(squared_distance: Tensor) -> Tensor:
        return (-squared_distance / 2).exp()


class MaternKernel(StationaryKernel):
    """Smoothness 5/2."""

    @staticmethod
    def correlation(squared_distance: Tensor) -> Tensor:
        # The floor keeps the root's gradient finite at distance 0.
        scaled = (5 * squared_distance).clamp_min(1e-30).sqrt()
        return torch.addcmul(1 + scaled, scaled, scaled, value=1 / 3) * (-scaled).exp()
