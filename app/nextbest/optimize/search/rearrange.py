"""Refinement of permutations: try the moves of a good point, then the best of them together.

A model of permutations predicts well only near its results, so this goes three moves at most.
"""

import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.arrangement import Arrangement

MAX_MOVES = 1024
MOVES_SHARE = 4
"""The part of the work that the moves get: one in so many."""
COMBINED, COMBINED_WITH = 4, 24
"""So many of the best points so far are each moved in so many of the best ways."""
MAX_LEAPS = 2


def rearrange(space: Arrangement, context: Context, candidates: Scored) -> Scored:
    """The candidates, and the untried points that were tried out."""
    limit = context.affordable(context.work // MOVES_SHARE, context.scorer.work_per_point)
    limit = min(limit, MAX_MOVES)
    base = _base(space, context, candidates)
    reached = context.tried.untried(space.neighbours(base[None], limit, context.rng))
    if not len(reached):
        return candidates
    front = context.score(reached)
    seen, ways = [candidates, front], front.best(min(COMBINED_WITH, limit // COMBINED)).points
    for _ in range(MAX_LEAPS):
        front = front.best(COMBINED)
        reached = context.tried.untried(space.combine(base, front.points, ways).flatten(0, 1))
        if not len(reached):
            break
        seen.append(context.score(reached))
        if seen[-1].scores.max() <= front.scores[0]:
            break
        front = seen[-1]
    return Scored.join(*seen).untried(context.tried)


def _base(space: Arrangement, context: Context, candidates: Scored) -> Tensor:
    """(d,) the best result's permutations, beside the other axes of the best candidate."""
    orders, plain = space.split(torch.cat([context.elite[:1], candidates.best(1).points]))
    return space.join(orders[0], plain[-1])
