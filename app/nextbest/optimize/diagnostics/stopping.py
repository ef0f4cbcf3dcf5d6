"""Whether further trials are worth it.

A small expected improvement only says that the model sees nothing better. So the model must also
predict well and know the whole region, and the latest results must bear it out.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.analytic import ExpectedImprovement
from nextbest.optimize.acquisition.base import Acquisition, Context
from nextbest.optimize.acquisition.hypervolume import HypervolumeImprovement
from nextbest.optimize.budget import within
from nextbest.optimize.constraints import ParameterConstraints
from nextbest.optimize.data import TrainingData
from nextbest.optimize.diagnostics.dependence import PartialDependence
from nextbest.optimize.diagnostics.findings import Advice, Ground
from nextbest.optimize.diagnostics.validation import Validated
from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.space.tried import NothingLeftError
from nextbest.optimize.strategy import (
    SEARCHES,
    acquisition_for,
    pick,
    posterior_mean_for,
    search_for,
    with_default_algorithm,
)

# Gains and progress are in standard deviations of the results.
MAX_GAIN, MAX_NOISY_GAIN = 0.001, 0.01
"""Under noise, the doubt about the best point itself counts as a gain, and fades only slowly."""
MAX_PROGRESS = 0.01
MIN_PATIENCE, PATIENCE_PER_AXIS, MAX_PATIENCE = 20, 2, 100
"""How many results count as the latest."""
MIN_KNOWN = 0.85
BRANCH_SAMPLES = 256


def advise(models: ModelList, objectives: Sequence[Validated], rng: np.random.Generator) -> Advice:
    patience = within(PATIENCE_PER_AXIS * models.space.dimension, MIN_PATIENCE, MAX_PATIENCE)
    patience = min(patience, len(models.data.results))
    starts = models.starts(models.problem.options.best_k)
    try:
        share = _largest_improvement(models, starts, rng)
    except NothingLeftError as error:
        if error.shortfall == "exhausted":
            return Advice("exhausted", (0.0,) * len(objectives), 0.0, patience)
        share = 0.0
    gains = tuple(_in_units(PartialDependence(each), starts, share) for each in models.objectives)
    return Advice(_ground(models, objectives, share, patience, rng), gains, share, patience)


def _largest_improvement(models: ModelList, starts: Tensor, rng: np.random.Generator) -> float:
    """That any further trial is expected to bring, as a target. Raises `NothingLeftError`.

    With tasks, it is that of one more trial for each. With several objectives, it is the side of
    a cube as large as the expected gain in hypervolume.
    """
    problem, tasks = models.problem, models.tasks
    context = Context(_gain(models, starts), models.data.finished(), starts, starts[0], rng, 1)
    scores = []
    if models.kind == "parts":
        # No search of single changes would reach the peak of hundreds of axes.
        mean = replace(context, acquisition=posterior_mean_for(models, tasks.weights))
        peak = context.score(mean.maximize(search_for(models)).best(1).points)
        context, scores = replace(context, current=peak.points[0]), [peak.scores]
    # The study's own search may be a weak one, which would find too little.
    default = with_default_algorithm(problem)
    found = context.maximize(pick(SEARCHES, default.options.search, default)(models.space, default))
    gain = (torch.cat([found.scores, *scores]).max() / problem.objectives).exp()
    return float(gain) * int(np.count_nonzero(tasks.weights))


def _gain(models: ModelList, starts: Tensor) -> Acquisition:
    """Scores by the logarithm of an expected gain, without any widening."""
    if len(models.objectives) > 1 or (models.problem.predicts_best and models.kind == "parts"):
        return HypervolumeImprovement(models)
    if models.problem.predicts_best:
        return acquisition_for(models)
    improvement = ExpectedImprovement(models)
    improvement.best_f = float(improvement.model.mean(starts[:1]))
    improvement.sd_factor = improvement.sd_power = 1.0
    return improvement


def _in_units(dependence: PartialDependence, starts: Tensor, gain: float) -> float:
    """A warp's slope differs in its tail, so the gain is converted at the best results."""
    plain = dependence.plain(dependence.moments(starts)[0].max() + np.array([0, gain]))
    return float(dependence.in_units(plain[:1], np.diff(plain))[0, 1])


def _ground(
    models: ModelList,
    objectives: Sequence[Validated],
    share: float,
    patience: int,
    rng: np.random.Generator,
) -> Ground:
    problem, data = models.problem, models.data
    qualities = [objective.quality for objective in objectives]
    if len(data.results) < problem.options.initial_trials + MIN_PATIENCE:
        return "early"
    if not len(data.feasible):
        return "nothing_feasible"
    if not np.ptp(data.history.values[data.results, : problem.objectives], axis=0).any():
        return "all_equal"
    if share >= (MAX_NOISY_GAIN if data.is_noisy else MAX_GAIN):
        return "promising"
    if not all(objective.predicts_well for objective in objectives):
        return "poor_model"
    if _progress(data, objectives, patience) >= MAX_PROGRESS:
        return "improving"
    # A plateau is so easy to predict that it flatters the model.
    is_known = not len(data.plateau) and all(each.known >= MIN_KNOWN for each in qualities)
    return "settled" if is_known and not _has_untried_branch(data, rng) else "unexplored"


def _has_untried_branch(data: TrainingData, rng: np.random.Generator) -> bool:
    """One that the rules let be active. A small one hardly counts in what the model knows."""
    if not (conditions := data.space.conditions):
        return False
    finished = data.points(np.union1d(data.results, data.failures)).cpu().numpy()
    is_untried = ~conditions.branches_at(finished).any(0)
    if data.problem.rules == ParameterConstraints():
        return bool(is_untried.any())
    points = data.region.sample(BRANCH_SAMPLES, rng)
    allowed = points[data.region.allows(points)].cpu().numpy()
    return bool(conditions.branches_at(allowed)[:, is_untried].any())


def _progress(data: TrainingData, objectives: Sequence[Validated], latest: int) -> float:
    """By how much the latest results have raised the best, of any task, or pushed out the front.

    That is the most by which one of them escapes being dominated by an earlier one of its task.
    """
    checks = [each.leave_one_out for each in objectives]
    rows = reduce(np.intersect1d, (each.rows for each in checks), data.feasible)
    # Under noise, a result is judged by the others, so that luck is no progress.
    truths = (
        (own.means if data.is_noisy else own.targets)[own.rows.searchsorted(rows)] for own in checks
    )
    values, tasks = np.stack(list(truths), 1), data.row_tasks[rows]
    is_late = rows >= data.results[-latest:][0]
    leads = (values[is_late, None] - values[~is_late]).max(2)
    leads[tasks[is_late, None] != tasks[~is_late]] = np.inf
    return float(leads.min(1, initial=np.inf).max(initial=0))
