"""Trains a metric's Gaussian process: its kernel, any transfer prior, and a warp to suit."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import log_ndtr

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.contract import ModelState
from nextbest.optimize.data import TrainingData
from nextbest.optimize.models.base import Surrogate, Training, on_host
from nextbest.optimize.models.calibration import Calibration
from nextbest.optimize.models.exact_gp import ExactGP
from nextbest.optimize.models.fit import (
    EXPECTED_NOISE,
    Fitter,
    Observations,
    Trained,
    is_due,
    with_refit_due,
)
from nextbest.optimize.models.kernels.base import SpaceKernel
from nextbest.optimize.models.kernels.permutation import PermutationKernel
from nextbest.optimize.models.multitask import MultiTaskGP, TaskKernel
from nextbest.optimize.models.transfer import (
    MAX_SOURCE_RESULTS,
    SOURCE_NOISE,
    SourceModel,
    SourceResults,
    TransferKernel,
)
from nextbest.optimize.models.transforms import STRAIGHT, USUAL, OutcomeTransform, Warp
from nextbest.optimize.strategy import KERNELS, pick

FULL_METRICS = 4
"""Any more metrics with bounds share the work that so many models may take."""
HEAD_START = 3.0
"""Of the usual warp, in log likelihood."""


def train_gp(training: Training, column: int) -> Surrogate:
    data, problem = training.data, training.problem
    lows, highs = map(np.any, np.isfinite(data.limits(column)))
    is_objective = column < problem.objectives
    sign = -1.0 if highs and not lows and not is_objective else 1.0
    others = data.history.values.shape[1] - problem.objectives
    sharers = 1 if is_objective else math.ceil(others / FULL_METRICS)
    scale, noise = training.scale(column, sign), EXPECTED_NOISE if problem.noisy else None
    errors, source = scale.errors(data.errors(column)), source_model(training, column, sign)
    # A relative bound arrives with the baseline's result, and may flip the metric's sign.
    name = f"{'change' if source else 'metric'} {column}{' flipped' * (sign < 0)}"

    def build() -> Fitter:
        inner = TransferKernel(source.process, setting_kernel(data)) if source else None
        return Fitter(data.space, study_kernel(data, inner), noise, sharers)

    fitter, stored = training.cached(name, build), training.stored.get(name)

    def train(warp: Warp, state: ModelState | None, means: Values | None = None) -> Trained:
        targets = warp.targets if means is None else warp.targets - means
        favours_best = means is None and training.favours_best(column)
        given = data.history.points, data.results, targets, warp.variances(errors), favours_best
        return fitter.train(Observations(*given), state, training)

    prior_mean = None
    if source is None:
        trained, warp = _under_likeliest(train, scale.deviations, training, stored)
    else:
        kernel = fitter.kernel.inner if problem.tasks else fitter.kernel
        settings = data.tasks.split(data.points(data.results))[0]
        warp, prior_mean = source.prior_for(scale.deviations, settings, kernel)
        trained = train(warp, stored, on_host(prior_mean(settings)))
    training.state[name] = trained.state
    kind = MultiTaskGP if problem.tasks else ExactGP
    process = kind(trained.factor, trained.targets, prior_mean)
    process.pending_limit = trained.pending_limit
    calibration = Calibration(**trained.state["calibration"])
    best = source.results.best(problem.options.best_k) if source else None
    return Surrogate(process, data, trained.rows, OutcomeTransform(scale, warp), calibration, best)


def setting_kernel(data: TrainingData) -> SpaceKernel:
    problem = data.problem
    build = pick(KERNELS, problem.options.kernel, problem)
    if problem.permutations:
        build = partial(PermutationKernel, others=build)
    kernel: SpaceKernel = build(data.tasks.settings, problem.edges)
    return kernel


def study_kernel(data: TrainingData, inner: SpaceKernel | None = None) -> SpaceKernel:
    """A new one over whole points, from one over their settings."""
    inner, tasks = inner or setting_kernel(data), data.problem.tasks
    return TaskKernel(data.tasks, inner, tasks.features) if tasks else inner


def train_plainly(
    training: Training, name: str, seen: Observations, build: Callable[[], Fitter]
) -> ExactGP:
    """For targets that need no transform."""
    trained = training.cached(name, build).train(seen, training.stored.get(name), training)
    training.state[name] = trained.state
    return ExactGP(trained.factor, trained.targets)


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
    process = train_plainly(
        training,
        name,
        seen,
        lambda: Fitter(data.tasks.settings, setting_kernel(data), SOURCE_NOISE),
    )
    return SourceModel(results, warp, process, shares_units=data.tasks.count == 1)


def _under_likeliest(
    train: Callable[[Warp, ModelState | None], Trained],
    values: Values,
    training: Training,
    state: ModelState | None,
) -> tuple[Trained, Warp]:
    """The warp under which the better results are predicted best. The state names its own.

    Rivals are judged under the hyperparameters at hand, which costs next to nothing. That shows a
    gain of orders of magnitude, but not that a straight scale would make the function a simple
    one. So now and then the straight warp gets a fit of its own.
    """
    rows = training.data.results
    chosen = kept = Warp(values, (state or {}).get("strength", USUAL))
    trained = train(kept, state)
    if kept.targets.any() and (rivals := kept.rivals(training.may_sharpen)):
        scores = _scores([kept, *rivals], trained, rows)
        straight = next((each for each in rivals if each.strength == STRAIGHT), None)
        if (chosen := [kept, *rivals][int(scores.argmax())]) is not kept:
            trained = train(chosen, None)
        elif straight and is_due(state, trained.state["results"]):
            tried = train(straight, with_refit_due(trained.state))
            if _scores([straight], tried, rows)[0] > scores[0]:
                chosen, trained = straight, tried
            else:
                trained = train(kept, trained.state)
    return trained._replace(state=trained.state | {"strength": chosen.strength}), chosen


def _scores(warps: list[Warp], trained: Trained, rows: Rows) -> Values:
    """Log likelihoods of the results, each as it is predicted from those before it.

    Of the worse half, only that they are worse has to be foreseen. Otherwise a flat function with
    an exact cliff would win.
    """
    held, factor = rows.searchsorted(trained.rows), trained.factor
    targets = np.stack([each.targets[held] for each in warps], 1)
    slopes = np.stack([each.log_slopes[held] for each in warps], 1)
    misses = factor.whiten(factor.lower.new_tensor(targets)).cpu().numpy()
    sizes = np.sqrt(np.square(misses).mean(0)).clip(1e-100)
    sds = factor.lower.diagonal()[: len(held), None].cpu().numpy() * sizes
    misses, shortfalls = misses / sizes, warps[0].shortfalls[held]
    middle = np.argsort(shortfalls, kind="stable")[len(held) // 2]
    densities = slopes - np.log(sds) - np.square(misses) / 2
    chances = log_ndtr(misses + (targets[middle] - targets) / sds)
    scores: Values = np.where((shortfalls < shortfalls[middle])[:, None], densities, chances).sum(0)
    return scores + [HEAD_START * (each.strength == USUAL) for each in warps]
