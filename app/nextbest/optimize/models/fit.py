"""A kernel's hyperparameters: their maximum a posteriori fit, when it is due, and on which rows."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import gpytorch
import numpy as np
import scipy.optimize
import torch
from torch import Tensor

from nextbest.optimize.arrays import Flags, Points, Rows, Values
from nextbest.optimize.budget import within
from nextbest.optimize.contract import ModelState
from nextbest.optimize.models.base import Training, checks_of, on_host
from nextbest.optimize.models.calibration import Calibration
from nextbest.optimize.models.exact_gp import ExactGP, Factor, add_noise
from nextbest.optimize.models.kernels.base import SpaceKernel, gradients_of
from nextbest.optimize.space.grid import Grid

BOUND_IN_SDS = 4.5

EXPECTED_NOISE, NOISE_SPREAD = 0.05, 2.0
"""Of noisy results: as a share of their variance, and the sd of its logarithm."""
ODDS_OF_NOISE = 1.0
"""That results are noisy, though nobody has said so."""
MIN_RESULTS_TO_SHOW_NOISE = 20
"""Fewer look much the same with it and without."""
NOISY_STARTS = (0.3, 0.02)
WITHIN_REACH = 10.0
"""The other mode is tried if its start has a loss within this of the one that was found."""
BURDEN_OF_PROOF = 4.0
"""By how much noise must lower the loss of a fit that took the results for exact. A search that
goes to and fro between the two on slight evidence does worse."""

WARM_STEPS = 12
COLD_STEPS = 30
LEAST_GAIN = 0.1
"""In log posterior: a step that gains less is the last. Results can't tell such fits apart,
but a continuous search owes its last digits to them."""
SETTLED = 32
REFITS_PER_DOUBLING, LATE_REFITS_PER_DOUBLING, LATE = 8, 4, 64
RIVALS_PER_DOUBLING = 2
"""How often a second mode of the noise, or another transform, gets a fit of its own."""
# Rows are capped by a count, and by the work of their covariance matrix.
MIN_FITTED, MAX_FITTED, FIT_WORK = 16, 256, 2**21
MAX_MODELLED, MODEL_WORK = 1024, 2**27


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

    def __init__(
        self,
        kernel: SpaceKernel,
        noise: float | None = None,
        least_gain: float = 0.0,
    ) -> None:
        self._kernel, self._least_gain = kernel, least_gain
        self._caching = [each for each in kernel.modules() if isinstance(each, gpytorch.Module)]
        self._noise_mean = math.log(noise) if noise else kernel.noise_prior[0]
        self._noise_sd = kernel.noise_prior[1]
        self._is_declared = self._noise_mean >= math.log(EXPECTED_NOISE)
        named = list(kernel.named_priors())
        self._names = ["log_noise", *(name.removesuffix("_prior") for name, *_ in named)]
        self._logs: list[Tensor] = [get(module) for _, module, _, get, _ in named]
        self._sizes = [1, *map(len, self._logs)]
        moments = [(self._noise_mean, self._noise_sd)]
        moments += [(float(prior.loc), float(prior.scale)) for _, _, prior, *_ in named]
        self._means, self._sds = np.repeat(moments, self._sizes, axis=0).T
        self.noise = math.exp(self._noise_mean)
        """The variance."""

    def named(self, vector: Values) -> ModelState:
        pieces = np.split(vector, np.cumsum(self._sizes)[:-1])
        return {name: piece.tolist() for name, piece in zip(self._names, pieces, strict=True)}

    def vector(self, named: ModelState) -> Values:
        return np.concatenate([named[name] for name in self._names])

    def are_all_in(self, named: ModelState) -> bool:
        """Not if it was stored for another space or kernel."""
        return [len(named.get(name, ())) for name in self._names] == self._sizes

    def __len__(self) -> int:
        return len(self._means)

    @torch.no_grad()
    def load(self, vector: Values) -> None:
        """Sets the kernel's hyperparameters, and leaves it in evaluation mode."""
        values = self._means + self._sds * vector
        self.noise = math.exp(values[0])
        parts = (
            torch.from_numpy(values[1:]).to(self._logs[0].device).split_with_sizes(self._sizes[1:])
        )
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

    @torch.no_grad()
    def loss(self, vector: Values, sample: Sample, two_modes: bool = False) -> tuple[float, Values]:
        """The negative log posterior, up to a constant, and its gradient."""
        points, targets, told_noise = sample
        self.load(vector)
        gram, pullback = self._kernel.gram_with_gradient(points)
        with torch.enable_grad():
            own_noise = self._kernel.with_own_noise(points, told_noise)
        lower = torch.linalg.cholesky(add_noise(gram, own_noise + self.noise))
        inverse = torch.cholesky_inverse(lower).T  # The same, but laid out as the Gram matrix is.
        weights = inverse @ targets
        # Twice the gradient by the covariance: a closed form, much cheaper than autograd's way
        # back through the factorisation.
        by_covariance = inverse.addr_(weights, weights, alpha=-1)
        by_logs, by_noise = pullback(by_covariance), by_covariance.diagonal()
        if own_noise.requires_grad:
            by_logs |= gradients_of(self._logs, [own_noise], [by_noise])
        slopes = [by_logs[each] if each in by_logs else 0 * each for each in self._logs]
        twice = on_host(torch.cat([by_noise.sum(0, keepdim=True), *slopes]))
        twice[0] *= self.noise
        misfit = float(weights.dot(targets)) / 2 + float(lower.diagonal().log().sum())
        prior_loss, prior_gradient = self._prior(vector, two_modes)
        return misfit + prior_loss, twice * self._sds / 2 + prior_gradient

    def prior_loss(self, named: ModelState) -> float:
        return self._prior(self.vector(named), two_modes=not self._is_declared)[0]

    def _prior(self, vector: Values, two_modes: bool) -> tuple[float, Values]:
        """Its negative logarithm, and the gradient of that."""
        noise_loss, gradient = vector[0] ** 2 / 2, vector.copy()
        if two_modes:
            noise_loss, gradient[0], _ = self._noise_prior(vector[0])
        return float(noise_loss + vector[1:] @ vector[1:] / 2), gradient

    def _descend(
        self, sample: Sample, start: Values, steps: int, two_modes: bool
    ) -> tuple[Values, float]:
        losses = [math.inf]

        def stop_if_level(intermediate_result: scipy.optimize.OptimizeResult) -> None:
            """SciPy's own tolerance is relative, but a log posterior has no natural zero."""
            losses.append(intermediate_result.fun)
            if losses[-2] - losses[-1] < self._least_gain:
                raise StopIteration

        found = scipy.optimize.minimize(
            self.loss,
            start,
            args=(sample, two_modes),
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(-BOUND_IN_SDS, BOUND_IN_SDS),
            callback=stop_if_level,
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


def last_refit(results: int, rate: int = 1) -> int:
    """The latest count of results, up to `results`, at which a refit is due."""
    per_doubling = rate * (REFITS_PER_DOUBLING if results < LATE else LATE_REFITS_PER_DOUBLING)
    return _rounded_down(results, per_doubling)


def is_due(state: ModelState | None, results: int, per_doubling: int = RIVALS_PER_DOUBLING) -> bool:
    """For what is done so many times while the count of results doubles."""
    if state is None:
        return True
    return _rounded_down(state["results"], per_doubling) != _rounded_down(results, per_doubling)


def with_refit_due(state: ModelState) -> ModelState:
    return state | {"results": 0}


def without_calibration(state: ModelState) -> ModelState:
    return {name: value for name, value in state.items() if name != "calibration"}


def _rounded_down(count: int, per_doubling: int) -> int:
    return count - count % max(1, (1 << count.bit_length()) // (2 * per_doubling))


def choose_rows(
    targets: Values, limit: int, favours_best: bool = True, precious: Flags | None = None
) -> Rows:
    """At most `limit` positions, in order: the best, the latest, and a spread of the others.
    `precious` ones may take half of the room, and any that the others leave.

    The choice among the older ones stands while an eighth of the limit comes in, so the kept
    factor mostly needs new rows only.
    """
    if len(targets) <= limit:
        return np.arange(len(targets))
    if precious is not None:
        own, others = np.flatnonzero(precious), np.flatnonzero(~precious)
        own = own[choose_rows(targets[own], max(limit // 2, limit - len(others)), favours_best)]
        return np.union1d(own, others[choose_rows(targets[others], limit - len(own), favours_best)])
    latest = max(1, limit // 8)
    settled = len(targets) - len(targets) % latest
    ranked = np.argsort(-targets[:settled], kind="stable")
    favoured = limit // 2 if favours_best else 0
    best, others = ranked[:favoured], np.sort(ranked[favoured:])
    spread = others[np.linspace(0, len(others) - 1, limit - latest - len(best)).astype(np.int64)]
    return np.sort(np.concatenate([best, spread, np.arange(settled, len(targets))]))


class Trained(NamedTuple):
    factor: Factor
    targets: Tensor
    rows: Rows
    """Those of the history that the factor holds."""
    state: ModelState
    pending_limit: int


@dataclass(frozen=True)
class Observations:
    """What a process is trained on: some of a history's rows, and a target for each."""

    levels: Points
    """The history's points, all of them."""
    rows: Rows
    targets: Values
    """Standardised."""
    told_noise: Values
    """The variance of each target, where one was told; otherwise 0."""
    favours_best: bool = True
    """Whether the highest targets have priority where not all rows fit."""
    precious: Flags | None = None
    """Those that have it over all others."""


class Fitter:
    """Keeps one kernel and its factor up to date, from request to request."""

    def __init__(
        self, space: Grid, kernel: SpaceKernel, noise: float | None = None, sharers: int = 1
    ) -> None:
        """`noise` moves the centre of its prior. So many share the work that one may take."""
        self.kernel, self._space = kernel, space
        least_gain = 0.0 if space.continuous.any() else LEAST_GAIN
        self._hyperparameters = Hyperparameters(kernel, noise, least_gain)
        self._factor: Factor | None = None
        self._factored_with: ModelState = {}
        work = sharers * kernel.work_per_pair
        self._fit_limit = within(math.isqrt(FIT_WORK // work), MIN_FITTED, MAX_FITTED)
        self._model_limit = min(MAX_MODELLED, math.isqrt(MODEL_WORK // work))

    @property
    def nbytes(self) -> int:
        return self.kernel.nbytes + (self._factor.nbytes if self._factor else 0)

    def train(self, seen: Observations, state: ModelState | None, training: Training) -> Trained:
        """For these observations, refitted from `state` if that is due."""
        results, rate, fitted = len(seen.rows), self.kernel.refit_rate, self._hyperparameters
        if state and not fitted.are_all_in(state["hyperparameters"]):
            state = None
        if state is None or last_refit(state["results"], rate) != last_refit(results, rate):
            self._factor = None
            with training.fitting():
                named = fitted.named(self._fit(seen, state))
            state = {"results": results, "hyperparameters": named}

        rows, (points, targets, told_noise) = self._sample(seen, self._model_limit)
        if state["hyperparameters"] != self._factored_with:
            self._factor = None
        if self._factor is None:
            fitted.load(fitted.vector(state["hyperparameters"]))
        told_noise = self.kernel.with_own_noise(points, told_noise)
        if self._factor is None:
            self._factor = Factor(self.kernel, fitted.noise, points, told_noise)
            self._factored_with = state["hyperparameters"]
        else:
            self._factor.update(points, told_noise)
        if "calibration" not in state:
            checks = checks_of(ExactGP(self._factor, targets), rows, on_host(targets))
            state = state | {"calibration": vars(Calibration.of(checks, self.kernel.flattery))}
        return Trained(self._factor, targets, rows, state, self._model_limit // 4)

    def unfitted(self, results: int) -> ModelState:
        """The prior's mode, as if it had been fitted to so many results."""
        named = self._hyperparameters.named(np.zeros(len(self._hyperparameters)))
        return {"results": results, "hyperparameters": named}

    def prior_loss(self, state: ModelState) -> float:
        return self._hyperparameters.prior_loss(state["hyperparameters"])

    def _fit(self, seen: Observations, state: ModelState | None) -> Values:
        _, sample = self._sample(seen, self._fit_limit)
        prior_mode = np.zeros(len(self._hyperparameters))
        if not seen.targets.any():
            return prior_mode  # Equal results would only teach that nothing varies.
        if state is None:
            return self._hyperparameters.fit(sample, prior_mode, COLD_STEPS)
        start = self._hyperparameters.vector(state["hyperparameters"])
        # Once a few more results change little, more frequent refits can be shorter.
        shortening = self.kernel.refit_rate if len(seen.rows) > SETTLED else 1
        both_modes = is_due(state, len(seen.rows))
        return self._hyperparameters.fit(sample, start, WARM_STEPS // shortening, both_modes)

    def _sample(self, seen: Observations, limit: int) -> tuple[Rows, Sample]:
        chosen = choose_rows(seen.targets, limit, seen.favours_best, seen.precious)
        space, rows = self._space, seen.rows[chosen]
        targets, told_noise = map(space.tensor, (seen.targets[chosen], seen.told_noise[chosen]))
        return rows, Sample(space.from_rows(seen.levels[rows]), targets, told_noise)
