"""The Cholesky factor of the covariance of noisy results, kept from one ask to the next."""

import torch
from torch import Tensor

from nextbest.optimize.surrogates.kernel import SpaceKernel

JITTER = 1e-10
"""Of the prior variance: covers the rounding of a covariance, and is far under any real noise."""


def add_noise(covariance: Tensor, kernel: SpaceKernel) -> Tensor:
    return covariance + (kernel.noise + JITTER * covariance.diagonal()).diag()


class Factor:
    """Valid for as long as the kernel's hyperparameters stay as they are."""

    def __init__(self, kernel: SpaceKernel, points: Tensor) -> None:
        self.kernel = kernel
        self.points = points[:0]
        """(n, d)"""
        self.lower = kernel.noise.new_empty(0, 0)
        """(n, n)"""
        self.update(points)

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.lower.nbytes

    def update(self, points: Tensor) -> None:
        """Becomes the factor of `points`, computing only the rows from the first that differs."""
        shared = min(len(points), len(self.points))
        kept = int((points[:shared] == self.points[:shared]).all(1).cumprod(0).sum())
        lower = self.lower[:kept, :kept]
        if added := len(points) - kept:
            rows = self.kernel.forward(points[kept:], points) if kept else self.kernel.gram(points)
            below = self.whiten(rows[:, :kept].T).T
            corner = torch.linalg.cholesky(add_noise(rows[:, kept:], self.kernel) - below @ below.T)
            lower = torch.nn.functional.pad(lower, (0, added, 0, added))
            lower[kept:, :kept], lower[kept:, kept:] = below, corner
        self.points, self.lower = points, lower

    def whiten(self, columns: Tensor) -> Tensor:
        """L⁻¹ times (j, m) `columns`, L being the factor of the first j points."""
        lower = self.lower[: len(columns), : len(columns)]
        whitened: Tensor = torch.linalg.solve_triangular(lower, columns, upper=False)
        return whitened
