"""An exact Gaussian process over a kept Cholesky factor, as a BoTorch model.

Shapes: n results, then pending points up to N; m candidates; q points of a joint draw.
"""

from collections.abc import Callable
from typing import Any

import torch
from botorch.models.model import Model
from botorch.posteriors.posterior import Posterior
from torch import Tensor

from nextbest.optimize.spaces.grid import Moves
from nextbest.optimize.surrogates.factor import Factor

SAMPLING_JITTER = 1e-8


class GaussianPosterior(Posterior):
    """Means and variances of shape (..., q, 1). Covariances are computed only for a draw."""

    def __init__(self, mean: Tensor, variance: Tensor, covariance: Callable[[], Tensor]) -> None:
        self.mean = mean
        self.variance = variance
        self.covariance = covariance

    @property
    def device(self) -> torch.device:
        return self.mean.device

    @property
    def dtype(self) -> torch.dtype:
        return self.mean.dtype

    def rsample(self, sample_shape: torch.Size | None = None) -> Tensor:
        shape = torch.Size() if sample_shape is None else sample_shape
        normals = self.mean.new_empty(shape + self.mean.shape).normal_()
        return self.rsample_from_base_samples(shape, normals)

    def rsample_from_base_samples(self, sample_shape: torch.Size, base_samples: Tensor) -> Tensor:
        covariance = self.covariance()
        covariance.diagonal().add_(SAMPLING_JITTER)
        lower: Tensor = torch.linalg.cholesky(covariance)
        return self.mean + (base_samples.reshape(-1, len(lower)) @ lower.T).view_as(base_samples)


class _SingleOutput(Model):
    @property
    def num_outputs(self) -> int:
        return 1

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: Any = None,
    ) -> GaussianPosterior:
        if output_indices or observation_noise is not False or posterior_transform is not None:
            raise ValueError("This model gives the plain posterior of the latent function only.")
        mean, variance, covariance = self._moments(X.flatten(0, -2).long())
        shape = (*X.shape[:-1], 1)
        return GaussianPosterior(mean.view(shape), variance.view(shape), covariance)

    _moments: Callable[[Tensor], tuple[Tensor, Tensor, Callable[[], Tensor]]]


class GaussianProcess(_SingleOutput):
    """The factor's first n points have `targets`. Any others are pending.

    A pending point is believed to return its posterior mean. That leaves every mean as it is,
    and takes the variance away around it.
    """

    def __init__(self, factor: Factor, targets: Tensor) -> None:
        super().__init__()
        self.factor = factor
        self._whitened_targets = factor.whiten(targets[:, None])[:, 0]

    def add_pending(self, points: Tensor) -> Tensor:
        """Conditions on (m, d) points, and returns their (m,) believed results."""
        start, results = len(self.factor.points), len(self._whitened_targets)
        self.factor.update(torch.cat([self.factor.points, points]))
        return self.factor.lower[start:, :results] @ self._whitened_targets

    def over(self, moves: Moves) -> Model:
        return _OverMoves(self, moves)

    def condition(
        self, points: Tensor, cross: Tensor, prior_variance: Tensor
    ) -> tuple[Tensor, Tensor, Callable[[], Tensor]]:
        """The moments at (m, d) points, from their (m, N) covariances with the factor's."""
        whitened = self.factor.whiten(cross.T)
        mean = self._whitened_targets @ whitened[: len(self._whitened_targets)]
        variance = (prior_variance - whitened.square().sum(0)).clamp_min(0)
        kernel = self.factor.kernel
        return mean, variance, lambda: kernel.forward(points, points) - whitened.T @ whitened

    def _moments(self, points: Tensor) -> tuple[Tensor, Tensor, Callable[[], Tensor]]:
        kernel = self.factor.kernel
        cross = kernel.forward(points, self.factor.points)
        return self.condition(points, cross, kernel.variance(points))


class _OverMoves(_SingleOutput):
    """The same process by the kernel's fast path. Its one input is a move's number, under b k."""

    def __init__(self, process: GaussianProcess, moves: Moves) -> None:
        super().__init__()
        self._process = process
        self._moves = moves

    def _moments(self, numbers: Tensor) -> tuple[Tensor, Tensor, Callable[[], Tensor]]:
        factor, chosen = self._process.factor, numbers[:, 0]
        cross, variance = factor.kernel.at_moves(self._moves, factor.points)
        points = self._moves.points.flatten(0, 1)
        return self._process.condition(points[chosen], cross[chosen], variance[chosen])
