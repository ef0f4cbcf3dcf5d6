"""Keeps one Gaussian process up to date: when it is refitted, and on which rows."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.contract import ModelState
from nextbest.optimize.spaces.grid import Grid
from nextbest.optimize.surrogates.calibration import Calibration, LeftOut
from nextbest.optimize.surrogates.factor import Factor
from nextbest.optimize.surrogates.fitting import Hyperparameters, Sample
from nextbest.optimize.surrogates.gp import GaussianProcess
from nextbest.optimize.surrogates.kernel import SpaceKernel

WARM_STEPS = 12
COLD_STEPS = 30
SETTLED = 32
REFITS_PER_DOUBLING, LATE_REFITS_PER_DOUBLING, LATE = 8, 4, 64
RIVALS_PER_DOUBLING = 2
"""How often a second mode of the noise, or another transform, gets a fit of its own."""
# Rows are capped by a count, and by the work of their covariance matrix.
MIN_FITTED, MAX_FITTED, FIT_WORK = 16, 256, 2**21
MAX_MODELLED, MODEL_WORK = 1024, 2**27


@dataclass(frozen=True)
class Observations:
    """What a process is trained on: some of a history's rows, and a target for each."""

    levels: NDArray[np.integer[Any]]
    """The history's points, all of them."""
    rows: Rows
    targets: Values
    """Standardised."""
    told_noise: Values
    """The variance of each target, where one was told; otherwise 0."""
    favours_best: bool = True
    """Whether the highest targets have priority where not all rows fit. Under noise that would
    keep the lucky results, and bias the model."""


@dataclass(frozen=True)
class Trained:
    process: GaussianProcess
    rows: Rows
    """Those of the history that the process holds."""
    state: ModelState
    fit_seconds: float

    @property
    def noise(self) -> float:
        """The fitted variance."""
        return float(self.process.factor.kernel.noise)

    @property
    def calibration(self) -> Calibration:
        return Calibration(**self.state["calibration"])


def left_out(process: GaussianProcess, rows: Rows, targets: Values) -> LeftOut:
    """In closed form, with the hyperparameters as they are. `targets` are those of `rows`."""
    misses, variances = (each.cpu().numpy() for each in process.left_out())
    return LeftOut(rows, targets, targets - misses, np.sqrt(variances))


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


def _rounded_down(count: int, per_doubling: int) -> int:
    return count - count % max(1, (1 << count.bit_length()) // (2 * per_doubling))


def choose_rows(targets: Values, limit: int, favours_best: bool = True) -> Rows:
    """At most `limit` positions, in order: the best, the latest, and a spread of the others.

    The choice among the older ones stands while an eighth of the limit comes in, so the kept
    factor mostly needs new rows only.
    """
    if len(targets) <= limit:
        return np.arange(len(targets))
    latest = max(1, limit // 8)
    settled = len(targets) - len(targets) % latest
    ranked = np.argsort(-targets[:settled], kind="stable")
    favoured = limit // 2 if favours_best else 0
    best, others = ranked[:favoured], np.sort(ranked[favoured:])
    spread = others[np.linspace(0, len(others) - 1, limit - latest - len(best)).astype(np.int64)]
    return np.sort(np.concatenate([best, spread, np.arange(settled, len(targets))]))


class Surrogate:
    def __init__(self, space: Grid, kernel: SpaceKernel, sharers: int = 1) -> None:
        """So many processes share the work that one may take."""
        self._space = space
        self._kernel = kernel
        self._hyperparameters = Hyperparameters(kernel)
        self._factor: Factor | None = None
        self._factored_with = np.empty(0)
        work = sharers * kernel.work_per_pair
        self._fit_limit = min(MAX_FITTED, max(MIN_FITTED, math.isqrt(FIT_WORK // work)))
        self._model_limit = min(MAX_MODELLED, math.isqrt(MODEL_WORK // work))

    @property
    def nbytes(self) -> int:
        return self._kernel.nbytes + (self._factor.nbytes if self._factor else 0)

    def train(self, seen: Observations, state: ModelState | None) -> Trained:
        """The process for these observations, refitted from `state` if that is due."""
        results, rate, fit_seconds = len(seen.rows), self._kernel.refit_rate, 0.0
        if state is not None and len(state["hyperparameters"]) != len(self._hyperparameters):
            state = None  # Stored by a version with another kernel.
        if state is None or last_refit(state["results"], rate) != last_refit(results, rate):
            self._factor, started = None, time.perf_counter()
            state = {"results": results, "hyperparameters": self._fit(seen, state).tolist()}
            fit_seconds = time.perf_counter() - started

        vector = np.array(state["hyperparameters"])
        rows, (points, targets, told_noise) = self._sample(seen, self._model_limit)
        if self._factor is None or not np.array_equal(vector, self._factored_with):
            self._hyperparameters.load(vector)
            self._factor, self._factored_with = Factor(self._kernel, points, told_noise), vector
        else:
            self._factor.update(points, told_noise)
        process = GaussianProcess(self._factor, targets, self._model_limit // 4)
        if "calibration" not in state:
            checks = left_out(process, rows, targets.cpu().numpy())
            state = state | {"calibration": vars(Calibration.of(checks, self._kernel.flattery))}
        return Trained(process, rows, state, fit_seconds)

    def _fit(self, seen: Observations, state: ModelState | None) -> Values:
        _, sample = self._sample(seen, self._fit_limit)
        prior_mode = np.zeros(len(self._hyperparameters))
        if not seen.targets.any():
            return prior_mode  # Equal results would only teach that nothing varies.
        if state is None:
            return self._hyperparameters.fit(sample, prior_mode, COLD_STEPS)
        start = np.array(state["hyperparameters"])
        # Once a few more results change little, more frequent refits can be shorter.
        shortening = self._kernel.refit_rate if len(seen.rows) > SETTLED else 1
        both_modes = is_due(state, len(seen.rows))
        return self._hyperparameters.fit(sample, start, WARM_STEPS // shortening, both_modes)

    def _sample(self, seen: Observations, limit: int) -> tuple[Rows, Sample]:
        space, chosen = self._space, choose_rows(seen.targets, limit, seen.favours_best)
        rows = seen.rows[chosen]
        targets, told_noise = seen.targets[chosen], seen.told_noise[chosen]
        return rows, Sample(
            space.from_rows(seen.levels[rows]), space.tensor(targets), space.tensor(told_noise)
        )
