"""Refinement: from the best candidates, change single axes while the score rises."""

import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import Scored, rank
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.grid import Grid, Moves

STARTS = 3
MAX_ROUNDS = 8
MIN_GAIN = 1e-3
ROUND_SHARE = 256
"""The part of the work that the moves of one round get: one in so many."""


def climb(space: Grid, context: Context, candidates: Scored) -> Scored:
    """The candidates, and the untried points where the climbs end."""
    scorer, tried = context.scorer, context.tried
    starts = candidates.best(STARTS)
    # The best result is a start too. It is tried, so any untried move away from it is a gain.
    points = torch.cat([starts.points, context.elite[:1]])
    scores = torch.cat([starts.scores, starts.scores.new_full((1,), -torch.inf)])
    limit = context.affordable(context.work // ROUND_SHARE, scorer.rows) // len(points)
    changes = space.changes(limit, context.rng)

    ends = []
    for _ in range(MAX_ROUNDS):
        moves = space.moves(points, changes)
        reached = moves.points
        values = scorer.moves(moves).masked_fill(tried.contains(reached), -torch.inf)
        if space.dimension > LEAP_FROM:
            leaps = _leaps(moves, values)
            leap_values = scorer.points(leaps.flatten(0, 1)).view(leaps.shape[:2])
            reached = torch.cat([reached, leaps], dim=1)
            values = torch.cat(
                [values, leap_values.masked_fill(tried.contains(leaps), -torch.inf)], 1
            )
        best = torch.arange(len(points), device=points.device), rank(values)[:, 0]
        rising = values[best] > scores + MIN_GAIN
        points, scores = reached[best][rising], values[best][rising]
        ends.append(Scored(points, scores))
        if not len(points):
            break

    everything = torch.cat([candidates.points, *(end.points for end in ends)])
    different = tried.first_untried(everything)
    scores = torch.cat([candidates.scores, *(end.scores for end in ends)])
    return Scored(everything[different], scores[different])


LEAP_FROM = 3


def _leaps(moves: Moves, values: Tensor) -> Tensor:
    """(b, j, d) each base with the best move of its 2, 4, 8... most promising axes all made.

    One change a round would need as many rounds as there are axes.
    """
    bases = moves.bases
    order = rank(values)
    count, places = order.shape[1], order.argsort(dim=1)
    axes = moves.axes.expand_as(order)
    best_places = torch.full_like(bases, count).scatter_reduce(1, axes, places, "amin")
    best_levels = moves.levels.gather(1, order.gather(1, best_places.clamp_max(count - 1)))
    best_levels = torch.where(best_places < count, best_levels, bases)
    axis_ranks = best_places.argsort(dim=1, stable=True).argsort(dim=1)
    widths = 2 << torch.arange(min(bases.shape[1], count).bit_length() - 1, device=bases.device)
    return torch.where(axis_ranks[:, None] < widths[:, None], best_levels[:, None], bases[:, None])
