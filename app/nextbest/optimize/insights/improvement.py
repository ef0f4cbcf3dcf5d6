"""The largest improvement that any further trial is expected to bring."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scorer
from nextbest.optimize.algorithms import ALGORITHMS
from nextbest.optimize.batch import WORK_PER_SEARCH
from nextbest.optimize.beliefs.base import Beliefs
from nextbest.optimize.contract import Outcome
from nextbest.optimize.insights.landscape import Landscape
from nextbest.optimize.insights.parts import PartsLandscape
from nextbest.optimize.insights.stand_in import with_default_algorithm
from nextbest.optimize.parts.scorer import DrawScorer
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.tried import Keys, Tried


def largest_improvement(landscape: Landscape, elite: Tensor, rng: np.random.Generator) -> float:
    """On the model's scale. Raises `NothingLeftError` if no point is left to try.

    With tasks, it is that of one more trial for each. With several objectives, it is the side of
    a cube as large as the expected gain in hypervolume.
    """
    beliefs, problem = landscape.beliefs, landscape.beliefs.problem
    tried = finished(beliefs)

    def context_of(scorer: Scorer) -> Context:
        scorer.renew(elite, rng)
        return Context(scorer, tried, elite, elite[0], 1, WORK_PER_SEARCH, rng)

    if problem.tasks:
        found = beliefs.search(context_of(beliefs.scorer()))
        found.check_finite()
        return float(found.scores.max().exp()) * int(np.count_nonzero(problem.tasks.weights))

    best = landscape.moments(elite[:1])[0][0]
    context = context_of(
        beliefs.scorer() if problem.objectives > 1 else landscape.improvement(best)
    )
    scores = []
    if isinstance(landscape, PartsLandscape):
        # No search of single changes would reach the peak of hundreds of axes.
        mean = DrawScorer(landscape.total, beliefs.risks, step=0, pending=0, has_eligible=True)
        peak = context.score(beliefs.search(context_of(mean)).best(1).points)
        context, scores = replace(context, current=peak.points[0]), [peak.scores]
    # The study's own search may be a weak one, which would find too little.
    default = with_default_algorithm(problem)
    composition = ALGORITHMS[default.options.name](default)
    assert composition is not None
    found = composition.search(beliefs.space, default)(context)
    found.check_finite()
    return float((torch.cat([found.scores, *scores]).max() / problem.objectives).exp())


def finished(beliefs: Beliefs) -> Tried:
    """A pending point may still bring its improvement, so it does not count as tried."""
    evidence, history = beliefs.evidence, beliefs.evidence.history
    keys = Keys(beliefs.space, beliefs.problem.seed)
    if beliefs.problem.noisy:
        return Tried(evidence.region, keys).forgotten()
    is_over = ~np.isin(history.outcomes, (Outcome.PENDING, Outcome.ABANDONED))
    return Tried(evidence.region, keys, history.points[is_over])
