"""Refinement: from the best candidates, rearrange and change single axes while the score rises.

A *leap* makes several of the best single changes at once.
Shapes: b climbs under way, k moves of each, d axes.
"""

import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import MIN_GAIN, Scored, rank
from nextbest.optimize.search.context import Context
from nextbest.optimize.search.exchange import exchanges
from nextbest.optimize.search.permutation_climb import climb_permutations
from nextbest.optimize.spaces.arrangement import Arrangement
from nextbest.optimize.spaces.grid import Changes, Grid, Moves

MAX_CLIMBS = 4
MAX_ROUNDS = 8
MAX_LEAPS = 6
KEPT_PER_PICK = 2
MOVES_SHARE = 256
"""The part of the work that the moves of one round get: one in so many."""


def climb(space: Grid, context: Context, candidates: Scored) -> Scored:
    """The candidates, and the untried points that the climbs pass through."""
    if isinstance(space, Arrangement):
        candidates = climb_permutations(space, context, candidates)
        if not space.plain.dimension:
            return candidates
    scorer = context.scorer
    # A round of one climb scores its leaps in full, and its moves for the price of one more.
    steps = context.work // ((MAX_LEAPS + 1) * scorer.work_per_point)
    climbs = min(max(steps // MAX_ROUNDS, 2), MAX_CLIMBS)
    rounds = min(max(steps // climbs, 1), MAX_ROUNDS)
    moves = context.affordable(context.work // MOVES_SHARE, scorer.work_per_move)
    changes = space.changes(moves // climbs, context.rng)

    # The best result is a start too. It is tried, so any untried move away from it is a gain.
    incumbent = Scored(context.elite[:1], candidates.scores.new_full((1,), -torch.inf))
    tops, seen = Scored.join(candidates.best(climbs - 1), incumbent), [candidates]
    for done in range(rounds):
        reached = _step(space, context, tops, changes)
        seen.append(Scored(reached.points.flatten(0, 1), reached.scores.flatten()))
        best = Scored(reached.points[:, 0], reached.scores[:, 0])
        tops = best[best.scores > tops.scores + MIN_GAIN]
        if done:  # From now on the lowest climb is given up each round. It seldom catches up.
            tops = tops.best(max(1, climbs - done))
        if not len(tops):
            break
    return Scored.join(*seen).untried(context.tried)


def _step(space: Grid, context: Context, tops: Scored, changes: Changes) -> Scored:
    """(b, j, d) the best few moves and leaps from each point, best first. Tried ones come last."""
    scorer, tried = context.scorer, context.tried
    moves = space.moves(tops.points, changes)
    reached = moves.points
    all_scores = scorer.moves(moves)
    scores = all_scores.masked_fill(tried.contains(reached), -torch.inf)
    if space.dimension > 1:
        leaps = _leaps(moves, scores)
        if tried.region.has_rules:
            leaps = torch.cat([leaps, exchanges(context, moves, all_scores)], 1)
        leap_scores = scorer.points(leaps.flatten(0, 1)).view(leaps.shape[:2])
        reached = torch.cat([reached, leaps], 1)
        scores = torch.cat([scores, leap_scores.masked_fill(tried.contains(leaps), -torch.inf)], 1)
    kept = rank(scores)[:, : KEPT_PER_PICK * context.picks]
    best = torch.arange(len(tops), device=space.device)[:, None], kept
    return Scored(reached[best], scores[best])


def _leaps(moves: Moves, scores: Tensor) -> Tensor:
    """(b, j, d) each base with the best move of its 2, 4, 8... most promising axes all made.

    One change a round would need as many rounds as there are axes.
    """
    bases, order = moves.bases, rank(scores)
    k, places = order.shape[1], order.argsort(dim=1)
    # For each axis, the place of its best move in the order; k where it has no move.
    firsts = torch.full_like(bases, k).scatter_reduce(
        1, moves.axes.expand_as(order), places, "amin"
    )
    levels = moves.levels.gather(1, order.gather(1, firsts.clamp_max(k - 1)))
    levels = torch.where(firsts < k, levels, bases)
    axis_places = firsts.argsort(dim=1, stable=True).argsort(dim=1)
    leaps = min(MAX_LEAPS, bases.shape[1].bit_length() - 1)
    widths = 2 << torch.arange(leaps, device=bases.device)
    return torch.where(axis_places[:, None] < widths[:, None], levels[:, None], bases[:, None])
