"""The Cholesky factor of the covariance of noisy results, kept from one ask to the next."""

import torch
from torch import Tensor

from nextbest.optimize.surrogates.kernel import SpaceKernel

JITTER = 1e-10
"""Of the prior variance: covers the rounding of a covariance, and is far under any real noise."""


def add_noise(covariance: Tensor, kernel: SpaceKernel, told_noise: Tensor | float) -> Tensor:
    """Told variances come on top of the fitted one, which so covers whatever they understate."""
    noise = kernel.noise + told_noise + JITTER * covariance.diagonal()
    return covariance + noise.diag()


class Factor:
    """Valid for as long as the kernel's hyperparameters stay as they are."""

    def __init__(
        self, kernel: SpaceKernel, points: Tensor, told_noise: Tensor | None = None
    ) -> None:
        self.kernel = kernel
        self.points = points[:0]
        """(n, d)"""
        self.told_noise = kernel.noise.new_empty(0)
        """(n,) variances that came with the results; 0 where none did."""
        self.lower = kernel.noise.new_empty(0, 0)
        """(n, n)"""
        self.update(points, told_noise)

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.told_noise.nbytes + self.lower.nbytes

    def update(self, points: Tensor, told_noise: Tensor | None = None) -> None:
        """Becomes the factor of `points`, computing only the rows from the first that differs."""
        told = self.told_noise.new_zeros(len(points)) if told_noise is None else told_noise
        n = min(len(points), len(self.points))
        same = (points[:n] == self.points[:n]).all(1) & (told[:n] == self.told_noise[:n])
        kept = int(same.cumprod(0).sum())
        lower = self.lower[:kept, :kept]
        if added := len(points) - kept:
            rows = self.kernel.forward(points[kept:], points) if kept else self.kernel.gram(points)
            below = self.whiten(rows[:, :kept].T).T
            own = add_noise(rows[:, kept:], self.kernel, told[kept:])
            corner = torch.linalg.cholesky(own - below @ below.T)
            lower = torch.nn.functional.pad(lower, (0, added, 0, added))
            lower[kept:, :kept], lower[kept:, kept:] = below, corner
        self.points, self.told_noise, self.lower = points, told, lower

    def extend(self, points: Tensor) -> None:
        """Adds (m, d) points, about which no noise has been told."""
        told = torch.nn.functional.pad(self.told_noise, (0, len(points)))
        self.update(torch.cat([self.points, points]), told)

    def whiten(self, columns: Tensor) -> Tensor:
        """L⁻¹ times (j, m) `columns`, L being the factor of the first j points."""
        lower = self.lower[: len(columns), : len(columns)]
        whitened: Tensor = torch.linalg.solve_triangular(lower, columns, upper=False)
        return whitened
