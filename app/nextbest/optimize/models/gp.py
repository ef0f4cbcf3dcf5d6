"""Trains a metric's Gaussian process: its kernel, and any transfer prior."""

import math
from functools import partial

import numpy as np

from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.base import Surrogate, Training
from nextbest.optimize.models.calibration import Calibration
from nextbest.optimize.models.exact_gp import ExactGP
from nextbest.optimize.models.fit import EXPECTED_NOISE, Fitter, Observations
from nextbest.optimize.models.kernels.base import SpaceKernel
from nextbest.optimize.models.kernels.branches import Build, with_branches
from nextbest.optimize.models.kernels.permutation import PermutationKernel
from nextbest.optimize.models.multitask import MultiTaskGP, TaskKernel
from nextbest.optimize.models.selection import Selection
from nextbest.optimize.models.transfer import (
    MAX_SOURCE_RESULTS,
    SOURCE_NOISE,
    SourceModel,
    SourceResults,
    TransferKernel,
)
from nextbest.optimize.models.transforms import OutcomeTransform
from nextbest.optimize.models.warp import Warp
from nextbest.optimize.space.graph import edges_between_axes
from nextbest.optimize.strategy import KERNELS, pick

FULL_METRICS = 4
"""Any more metrics with bounds share the work that so many models may take."""


def train_gp(training: Training, column: int) -> Surrogate:
    data, problem = training.data, training.problem
    lows, highs = map(np.any, np.isfinite(data.limits(column)))
    is_objective = column < problem.objectives
    sign = -1.0 if highs and not lows and not is_objective else 1.0
    others = data.history.values.shape[1] - problem.objectives
    sharers = 1 if is_objective else math.ceil(others / FULL_METRICS)
    scale, noise = training.scale(column, sign), EXPECTED_NOISE if problem.noisy else None
    source = source_model(training, column, sign)
    # A relative bound arrives with the baseline's result, and may flip the metric's sign.
    name = f"{'change' if source else 'metric'} {column}{' flipped' * (sign < 0)}"

    def build() -> Fitter:
        inner = TransferKernel(source.process, setting_kernel(data)) if source else None
        return Fitter(data.space, study_kernel(data, inner), noise, sharers)

    fitter, stored = training.cached(name, build), training.stored.get(name, {})
    fit, training.state[name] = Selection(training, column, scale, fitter, source, stored).run()
    trained, is_out = fit.trained, fit.errors != 0
    kind = MultiTaskGP if problem.tasks else ExactGP
    process = kind(trained.factor, trained.targets, fit.prior_mean)
    process.pending_limit = trained.pending_limit
    calibration = Calibration(**trained.state["calibration"])
    best = source.results.best(problem.options.best_k) if source else None
    outliers = dict(zip(data.results[is_out].tolist(), fit.errors[is_out].tolist(), strict=True))
    transform = OutcomeTransform(scale, fit.warp)
    doubts = outliers, training.state[name]["confirmed"], column
    return Surrogate(process, data, trained.rows, transform, calibration, best, *doubts)


def setting_kernel(data: TrainingData) -> SpaceKernel:
    problem = data.problem
    build: Build = partial(with_branches, pick(KERNELS, problem.options.kernel, problem))
    if problem.permutations:
        build = partial(PermutationKernel, others=build)
    return build(data.tasks.settings, edges_between_axes(problem))


def study_kernel(data: TrainingData, inner: SpaceKernel | None = None) -> SpaceKernel:
    """A new one over whole points, from one over their settings."""
    inner, tasks = inner or setting_kernel(data), data.problem.tasks
    return TaskKernel(data.tasks, inner, tasks.features) if tasks else inner


def source_model(training: Training, column: int, sign: float) -> SourceModel | None:
    """Its results never change, so it is fitted once."""
    data, name = training.data, f"source {column}{' flipped' * (sign < 0)}"
    if data.problem.source is None or len(data.results) >= MAX_SOURCE_RESULTS:
        return None
    results = training.cached(f"{name} results", lambda: SourceResults.of(data, column, sign))
    if len(np.unique(results.values)) < 2:
        return None
    warp, count = Warp(results.values), len(results.values)
    seen = Observations(results.points, np.arange(count), warp.targets, np.zeros(count))
    fitter = training.cached(
        name, lambda: Fitter(data.tasks.settings, setting_kernel(data), SOURCE_NOISE)
    )
    trained = fitter.train(seen, training.stored.get(name), training)
    training.state[name] = trained.state
    process = ExactGP(trained.factor, trained.targets)
    return SourceModel(results, warp, process, shares_units=data.tasks.count == 1)
