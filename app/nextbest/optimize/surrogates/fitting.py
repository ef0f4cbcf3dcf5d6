"""A kernel's hyperparameters as one vector, and its maximum a posteriori fit."""

import math
from typing import NamedTuple

import gpytorch
import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.surrogates.factor import add_noise
from nextbest.optimize.surrogates.kernel import SpaceKernel

BOUND_IN_SDS = 4.5

EXPECTED_NOISE, NOISE_SPREAD = 0.05, 2.0
"""Of noisy results: as a share of their variance, and the sd of its logarithm."""
ODDS_OF_NOISE = 0.25
"""That results are noisy, though nobody has said so."""
MIN_RESULTS_TO_SHOW_NOISE = 20
"""Fewer look much the same with it and without."""
NOISY_STARTS = (0.3, 0.02)
WITHIN_REACH = 10.0
"""The other mode is tried if its start has a loss within this of the one that was found."""
BURDEN_OF_PROOF = 4.0
"""By how much noise must lower the loss of a fit that took the results for exact. A search that
goes to and fro between the two on slight evidence does worse."""


class Sample(NamedTuple):
    points: Tensor
    """(n, d)"""
    targets: Tensor
    """(n,)"""
    told_noise: Tensor
    """(n,) variances; 0 where none was told."""


class Hyperparameters:
    """Vectors count prior standard deviations from the prior mean, so zeros are the prior's mode.

    That also puts every entry on one scale, which a fit of a few steps needs. The first entry is
    the noise's. Its prior has a second mode, for noise that nobody has declared.
    """

    def __init__(self, kernel: SpaceKernel) -> None:
        self._kernel = kernel
        self._caching = [each for each in kernel.modules() if isinstance(each, gpytorch.Module)]
        priors = [(get(module), prior) for _, module, prior, get, _ in kernel.named_priors()]
        self._logs: list[Tensor] = [logs for logs, _ in priors]
        self._means = torch.cat([prior.loc.expand_as(logs) for logs, prior in priors])
        self._sds = torch.cat([prior.scale.expand_as(logs) for logs, prior in priors])
        self._noise_mean, self._noise_sd = kernel.noise_prior
        self._is_declared = self._noise_mean >= math.log(EXPECTED_NOISE)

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

    def fit(self, sample: Sample, start: Values, steps: int, both_modes: bool = True) -> Values:
        """Takes L-BFGS steps from `start`, and perhaps from the other mode if that may do better.

        A short lengthscale can explain noise, and noise can explain a rough function. No descent
        leads from one to the other.
        """
        may_be_noisy = not self._is_declared and len(sample.points) >= MIN_RESULTS_TO_SHOW_NOISE
        was_exact = bool(start.any()) and self._noise_prior(start[0])[2] < 0.5
        fitted, loss = self._descend(sample, start, steps, may_be_noisy and not was_exact)
        if not (may_be_noisy and both_modes):
            return fitted
        others = np.zeros((len(NOISY_STARTS), len(self)))
        others[:, 0] = (np.log(NOISY_STARTS) - self._noise_mean) / self._noise_sd
        if start.any() and not was_exact:
            others = np.zeros((1, len(self)))
        losses = [self.loss(other, sample, True)[0] for other in others]
        if min(losses) > loss + WITHIN_REACH:
            return fitted
        rival, its_loss = self._descend(sample, others[np.argmin(losses)], steps, True)
        return rival if its_loss + BURDEN_OF_PROOF * was_exact < loss else fitted

    def loss(self, vector: Values, sample: Sample, two_modes: bool = False) -> tuple[float, Values]:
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
        noise_loss, noise_slope = (
            self._noise_prior(vector[0])[:2] if two_modes else (vector[0] ** 2 / 2, vector[0])
        )
        prior_loss = noise_loss + float(vector[1:] @ vector[1:]) / 2
        return float(misfit) + prior_loss, gradient + np.append(noise_slope, vector[1:])

    def _descend(
        self, sample: Sample, start: Values, steps: int, two_modes: bool
    ) -> tuple[Values, float]:
        found = scipy.optimize.minimize(
            self.loss,
            start,
            args=(sample, two_modes),
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(-BOUND_IN_SDS, BOUND_IN_SDS),
            options={"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5},
        )
        return found.x, float(found.fun)

    def _noise_prior(self, entry: float) -> tuple[float, float, float]:
        """With two modes: its negative logarithm, the slope of that, and the second's share."""
        ratio = self._noise_sd / NOISE_SPREAD
        second = (self._noise_mean - math.log(EXPECTED_NOISE)) / NOISE_SPREAD + ratio * entry
        noisy = math.log(ODDS_OF_NOISE * ratio) - second**2 / 2
        both = float(np.logaddexp(-(entry**2) / 2, noisy))
        share = math.exp(noisy - both)
        return -both, (1 - share) * entry + share * ratio * second, share
