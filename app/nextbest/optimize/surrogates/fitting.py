"""A kernel's hyperparameters as one vector, and its maximum a posteriori fit."""

from typing import NamedTuple

import gpytorch
import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.surrogates.factor import add_noise
from nextbest.optimize.surrogates.kernel import SpaceKernel

BOUND_IN_SDS = 4.5


class Sample(NamedTuple):
    points: Tensor
    """(n, d)"""
    targets: Tensor
    """(n,)"""
    told_noise: Tensor
    """(n,) variances; 0 where none was told."""


class Hyperparameters:
    """Vectors count prior standard deviations from the prior mean, so zeros are the prior's mode.

    That also puts every entry on one scale, which a fit of a few steps needs.
    """

    def __init__(self, kernel: SpaceKernel) -> None:
        self._kernel = kernel
        self._caching = [each for each in kernel.modules() if isinstance(each, gpytorch.Module)]
        priors = [(get(module), prior) for _, module, prior, get, _ in kernel.named_priors()]
        self._logs: list[Tensor] = [logs for logs, _ in priors]
        self._means = torch.cat([prior.loc.expand_as(logs) for logs, prior in priors])
        self._sds = torch.cat([prior.scale.expand_as(logs) for logs, prior in priors])

    def __len__(self) -> int:
        return len(self._means)

    @torch.no_grad()
    def load(self, vector: Values) -> None:
        """Sets the kernel's hyperparameters, and leaves it in evaluation mode."""
        values = self._means + self._sds * self._sds.new_tensor(vector)
        parts = torch.split(values, [len(logs) for logs in self._logs])
        for logs, part in zip(self._logs, parts, strict=True):
            logs.copy_(part)
        if self._kernel.training:
            self._kernel.eval()
        # A pass through training mode does the same, but takes a quarter of a small fit's time.
        for module in self._caching:
            module._clear_cache()

    def fit(self, sample: Sample, start: Values, steps: int) -> Values:
        """Takes L-BFGS steps from `start`."""
        fitted: Values = scipy.optimize.minimize(
            self.loss,
            start,
            args=(sample,),
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(-BOUND_IN_SDS, BOUND_IN_SDS),
            options={"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5},
        ).x
        return fitted

    def loss(self, vector: Values, sample: Sample) -> tuple[float, Values]:
        """The negative log posterior, up to a constant, and its gradient."""
        points, targets, told_noise = sample
        self.load(vector)
        with torch.enable_grad():
            covariance = add_noise(self._kernel.gram(points), self._kernel, told_noise)
        lower = torch.linalg.cholesky(covariance.detach())
        inverse = torch.cholesky_inverse(lower)
        weights = inverse @ targets
        misfit = weights @ targets / 2 + lower.diagonal().log().sum()
        # The gradient by the covariance has a closed form, much cheaper than autograd's way
        # back through the factorisation.
        by_covariance = (inverse - weights[:, None] * weights) / 2
        by_logs = torch.autograd.grad(covariance, self._logs, by_covariance, materialize_grads=True)
        gradient = (torch.cat(by_logs) * self._sds).cpu().numpy()
        return float(misfit) + float(vector @ vector) / 2, gradient + vector
