"""The little of BoTorch's model interface that its acquisition functions need."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from botorch.models.model import Model
from botorch.posteriors.posterior import Posterior
from torch import Tensor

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


class SingleOutput(Model):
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
        return self._posterior(X)

    @abstractmethod
    def _posterior(self, X: Tensor) -> GaussianPosterior: ...


class GivenMoments(SingleOutput):
    """A model whose (..., q, 2) input is its answer: the means and variances of independent points.

    Through it, one acquisition function scores moments however they were computed.
    """

    def _posterior(self, X: Tensor) -> GaussianPosterior:
        return GaussianPosterior(X[..., :1], X[..., 1:], lambda: X[..., 1].flatten().diag())
