"""Refinement of permutations: try the moves of a good point, then the best of them in pairs.

A model of permutations predicts well only near its results, so this goes two moves at most.
"""

import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.arrangement import Arrangement

MAX_MOVES = 896
MOVES_SHARE = 4
"""The part of the work that the moves get: one in so many."""
COMBINED, COMBINED_WITH = 4, 24
"""So many of the best moves are each paired with so many."""


def climb_permutations(space: Arrangement, context: Context, candidates: Scored) -> Scored:
    """The candidates, and the untried points that were tried out."""
    limit = context.affordable(context.work // MOVES_SHARE, context.scorer.work_per_point)
    limit = min(limit, MAX_MOVES)
    base = _base(space, context, candidates)
    reached = context.tried.untried(space.neighbours(base[None], limit, context.rng))
    if not len(reached):
        return candidates
    moved = context.score(reached)
    best = moved.best(min(COMBINED_WITH, limit // COMBINED)).points
    pairs = context.tried.untried(space.combine(base, best[:COMBINED], best).flatten(0, 1))
    leaps = [context.score(pairs)] if len(pairs) else []
    return Scored.join(candidates, moved, *leaps).untried(context.tried)


def _base(space: Arrangement, context: Context, candidates: Scored) -> Tensor:
    """(d,) the best result's permutations, beside the other axes of the best candidate."""
    orders, plain = space.split(torch.cat([context.elite[:1], candidates.best(1).points]))
    return space.join(orders[0], plain[-1])
