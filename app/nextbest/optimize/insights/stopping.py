"""Whether further trials are worth it.

A small expected improvement only says that the model sees nothing better. So the model must also
predict well and know the whole region, and the latest results must bear it out.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from torch import Tensor

from nextbest.optimize.arrays import Rows, Values
from nextbest.optimize.insights.findings import Advice, Ground
from nextbest.optimize.insights.improvement import largest_improvement
from nextbest.optimize.insights.landscape import Landscape, on_host
from nextbest.optimize.insights.quality import Validated
from nextbest.optimize.spaces.tried import NothingLeftError

# Gains and progress are in standard deviations of the results.
MAX_GAIN, MAX_NOISY_GAIN = 0.001, 0.01
"""Under noise, the doubt about the best point itself counts as a gain, and fades only slowly."""
MAX_PROGRESS = 0.01
MIN_PATIENCE, PATIENCE_PER_AXIS, MAX_PATIENCE = 20, 2, 100
"""How many results count as the latest."""
MIN_KNOWN = 0.85


def advise(objectives: Sequence[Validated], rng: np.random.Generator) -> Advice:
    landscapes = [objective.landscape for objective in objectives]
    beliefs = landscapes[0].beliefs
    elite = beliefs.elite(beliefs.problem.options.best_k)
    patience = min(max(PATIENCE_PER_AXIS * beliefs.space.dimension, MIN_PATIENCE), MAX_PATIENCE)
    patience = min(patience, len(beliefs.evidence.results))
    try:
        gain = largest_improvement(landscapes[0], elite, rng)
    except NothingLeftError as error:
        if error.shortfall == "exhausted":
            return Advice("exhausted", (0.0,) * len(objectives), 0.0, patience)
        gain = 0.0
    share = gain / landscapes[0].spread
    gains = tuple(_in_units(each, elite, gain) for each in landscapes)
    return Advice(_ground(objectives, share, patience), gains, share, patience)


def _in_units(landscape: Landscape, elite: Tensor, gain: float) -> float:
    """A transform's slope differs in its tail, so the gain is converted at the best results."""
    top = on_host(landscape.moments(elite)[0].max())
    plain = landscape.plain(top + np.array([0, gain]))
    return landscape.in_units(plain[:1], np.diff(plain))[0].sd


def _ground(objectives: Sequence[Validated], share: float, patience: int) -> Ground:
    beliefs = objectives[0].landscape.beliefs
    problem, evidence = beliefs.problem, beliefs.evidence
    qualities = [objective.quality for objective in objectives]
    if len(evidence.results) < problem.options.initial_trials + MIN_PATIENCE:
        return "early"
    if not len(evidence.eligible):
        return "nothing_eligible"
    if not np.ptp(evidence.history.values[evidence.results, : problem.objectives], axis=0).any():
        return "all_equal"
    if share >= (MAX_NOISY_GAIN if evidence.is_noisy else MAX_GAIN):
        return "promising"
    if not all(objective.predicts_well for objective in objectives):
        return "poor_model"
    if _progress(objectives, patience) >= MAX_PROGRESS:
        return "improving"
    return "unexplored" if any(each.known < MIN_KNOWN for each in qualities) else "settled"


def _progress(objectives: Sequence[Validated], latest: int) -> float:
    """By how much the latest results have raised the best, of any task, or pushed out the front.

    That is the most by which one of them escapes being dominated by an earlier one of its task.
    """
    beliefs = objectives[0].landscape.beliefs
    evidence = beliefs.evidence
    rows = reduce(np.intersect1d, (each.left_out.rows for each in objectives), evidence.eligible)
    values = np.stack([_true_values(each, rows) for each in objectives], 1)
    is_late = rows >= evidence.results[-latest:][0]
    leads = (values[is_late, None] - values[~is_late]).max(2)
    if beliefs.problem.tasks:
        tasks = evidence.history.points[rows, -1]
        leads[tasks[is_late, None] != tasks[~is_late]] = np.inf
    return float(leads.min(1, initial=np.inf).max(initial=0))


def _true_values(objective: Validated, rows: Rows) -> Values:
    """Under noise, a result is judged by the others, so that luck is no progress."""
    landscape, left_out = objective.landscape, objective.left_out
    values = left_out.means if landscape.beliefs.evidence.is_noisy else left_out.targets
    return values[left_out.rows.searchsorted(rows)] / landscape.spread
