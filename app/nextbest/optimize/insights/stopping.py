"""Whether further trials are worth it, by the largest improvement that any is expected to bring."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.algorithms import ALGORITHMS
from nextbest.optimize.batch import WORK_PER_SEARCH
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Outcome
from nextbest.optimize.insights.findings import Advice, Ground, Quality
from nextbest.optimize.insights.landscape import Landscape, LeftOut
from nextbest.optimize.insights.parts import PartsLandscape
from nextbest.optimize.insights.usual import with_default_algorithm
from nextbest.optimize.parts.scorer import DrawScorer
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.tried import Keys, NothingLeftError, Tried

SMALL_GAIN, SMALL_PROGRESS = 0.001, 0.01
"""What is still expected, and what the latest results gained, in their standard deviations."""
MIN_PATIENCE, MAX_PATIENCE = 10, 50
"""Within these, as many results count as the latest as there are axes."""
MIN_R_SQUARED, MIN_NOISY_R_SQUARED, MIN_COVERAGE = 0.9, 0.5, 0.8
"""What a model can't explain of exact results is no noise: it may hide better ones."""


@dataclass(frozen=True)
class Objective:
    landscape: Landscape
    left_out: LeftOut
    quality: Quality


def advise(objectives: Sequence[Objective], rng: np.random.Generator) -> Advice:
    landscape = objectives[0].landscape
    beliefs = landscape.beliefs
    elite = beliefs.elite(beliefs.problem.options.best_k)
    best = landscape.moments(elite[:1])[0][0]
    try:
        gain = _largest_gain(landscape, elite, best, rng)
    except NothingLeftError as error:
        if error.shortfall == "exhausted":
            return Advice("exhausted", 0.0, 0.0)
        gain = 0.0
    share = gain / landscape.spread
    return Advice(_ground(objectives, share), landscape.prediction(float(best), gain).sd, share)


def _ground(objectives: Sequence[Objective], share: float) -> Ground:
    beliefs = objectives[0].landscape.beliefs
    patience = min(max(beliefs.space.dimension, MIN_PATIENCE), MAX_PATIENCE)
    if len(beliefs.evidence.results) < beliefs.problem.options.initial_trials + MIN_PATIENCE:
        return "design"
    if not len(beliefs.evidence.eligible):
        return "nothing_eligible"
    if share >= SMALL_GAIN:
        return "promising"
    least = MIN_NOISY_R_SQUARED if beliefs.problem.noisy else MIN_R_SQUARED
    for quality in (objective.quality for objective in objectives):
        if quality.r_squared < least or quality.coverage < MIN_COVERAGE:
            return "poor_model"
    progress = max(_progress(objective, patience) for objective in objectives)
    return "improving" if progress >= SMALL_PROGRESS else "settled"


def _progress(objective: Objective, latest: int) -> float:
    """By how much the latest results have raised the best. A model can be sure and still wrong."""
    landscape, left_out = objective.landscape, objective.left_out
    evidence = landscape.beliefs.evidence
    values = left_out.means if landscape.beliefs.problem.noisy else left_out.targets
    values = np.where(np.isin(left_out.rows, evidence.eligible), values, -np.inf)
    before = values[left_out.rows < evidence.results[-latest:][0]].max(initial=-np.inf)
    return float(values.max() - before) / landscape.spread if before > -np.inf else math.inf


def _largest_gain(
    landscape: Landscape, elite: Tensor, best: Tensor, rng: np.random.Generator
) -> float:
    """On the model's scale. It is the default search's, since a weaker one would find too little.

    With tasks, it is that of one more trial for each. With several objectives, it is the side of
    a cube as large as the expected gain in hypervolume.
    """
    beliefs, problem = landscape.beliefs, landscape.beliefs.problem

    def context_of(scorer: Scorer) -> Context:
        scorer.renew(elite, rng)
        return Context(scorer, tried, elite, elite[0], 1, WORK_PER_SEARCH, rng)

    tried = _finished(beliefs)
    if problem.tasks:
        found = beliefs.search(context_of(beliefs.scorer()))
        found.check_finite()
        return float(found.scores.max().exp()) * int(np.count_nonzero(problem.tasks.weights))

    context = context_of(
        beliefs.scorer() if problem.objectives > 1 else landscape.improvement(best)
    )
    scores = []
    if isinstance(landscape, PartsLandscape):
        # No search of single changes would reach the peak of hundreds of axes.
        harvest = DrawScorer(landscape.total, beliefs.risks, 0, 0, True)
        peak = context.score(beliefs.search(context_of(harvest)).best(1).points)
        context, scores = replace(context, current=peak.points[0]), [peak.scores]
    usual = with_default_algorithm(problem)
    composition = ALGORITHMS[usual.options.name](usual)
    assert composition is not None
    found = composition.search(beliefs.space, usual)(context)
    found.check_finite()
    return float((torch.cat([found.scores, *scores]).max() / problem.objectives).exp())


def _finished(beliefs: Beliefs) -> Tried:
    """A pending point may still bring its improvement, so it does not count as tried."""
    evidence, history = beliefs.evidence, beliefs.evidence.history
    is_over = ~np.isin(history.outcomes, (Outcome.PENDING, Outcome.ABANDONED))
    keys = Keys(beliefs.space, beliefs.problem.seed)
    if beliefs.problem.noisy:
        return Tried(evidence.region, keys, history.points[:0]).forgotten()
    return Tried(evidence.region, keys, history.points[is_over])
