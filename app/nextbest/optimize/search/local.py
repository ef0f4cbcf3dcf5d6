"""Local search: from the best candidates, rearrange and change single axes while the score rises.

A *leap* makes several of the best single changes at once. An *exchange* steps along the border of a
region, where a promising change needs another to make room for it.
Shapes: b climbs under way, k moves of each, d axes.
"""

import torch
from torch import Tensor

from nextbest.optimize.acquisition.base import MIN_GAIN, Context, Scored, rank
from nextbest.optimize.budget import ELEMENTS_IN_CACHE, rows_per_chunk, within
from nextbest.optimize.space.grid import Grid, Moves, Shifts
from nextbest.optimize.space.permutation import PermutationSpace

MAX_CLIMBS = 4
MAX_ROUNDS = 8
MAX_LEAPS = 6
KEPT_PER_PICK = 2
MOVES_SHARE = 256
"""The part of the work that the moves of one round get: one in so many."""

LEADS = 6
PAIRS = 8

MAX_SHUFFLES = 896
SHUFFLES_SHARE = 4
"""The part of the work that the moves get: one in so many."""
COMBINED, COMBINED_WITH = 4, 24
"""So many of the best moves are each paired with so many."""


def climb(
    space: Grid,
    context: Context,
    candidates: Scored,
    least: Tensor | None = None,
    most_rounds: int = MAX_ROUNDS,
) -> Scored:
    """The candidates, and the untried points that the climbs pass through. No move is shorter
    than its axis's (d,) `least`, unless all are."""
    if isinstance(space, PermutationSpace):
        candidates = climb_permutations(space, context, candidates)
        if not space.plain.dimension:
            return candidates
    acquisition = context.acquisition
    # A round of one climb scores its leaps in full, and its moves for the price of one more.
    steps = context.work // ((MAX_LEAPS + 1) * acquisition.work_per_point)
    climbs = within(steps // MAX_ROUNDS, 2, MAX_CLIMBS)
    rounds = within(steps // climbs, 1, min(most_rounds, MAX_ROUNDS))
    moves = context.affordable(context.work // MOVES_SHARE, acquisition.work_per_move)
    changes = space.changes(moves // climbs, context.rng)
    if least is not None and (is_long := changes.shifts.abs() >= least[changes.axes]).any():
        changes = Shifts(changes.axes[is_long], changes.shifts[is_long])

    # The best result is a start too. It is tried, so any untried move away from it is a gain.
    incumbent = Scored(context.starts[:1], candidates.scores.new_full((1,), -torch.inf))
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


def _step(space: Grid, context: Context, tops: Scored, changes: Shifts) -> Scored:
    """(b, j, d) the best few moves and leaps from each point, best first. Tried ones come last."""
    acquisition, tried = context.acquisition, context.tried
    moves = space.moves(tops.points, changes)
    reached = moves.points
    all_scores = acquisition.moves(moves)
    scores = all_scores.masked_fill(tried.contains(reached), -torch.inf)
    if space.dimension > 1:
        leaps = _leaps(moves, scores)
        if tried.region.has_rules:
            leaps = torch.cat([leaps, exchanges(context, moves, all_scores)], 1)
        leap_scores = acquisition.points(leaps.flatten(0, 1)).view(leaps.shape[:2])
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


def exchanges(context: Context, moves: Moves, scores: Tensor) -> Tensor:
    """(b, j, d) the best moves that break a rule, each with a second move or else repaired.

    `scores` are the (b, k) moves', whether they keep the rules or not.
    """
    region, reached = context.tried.region, moves.points
    b, _, d = reached.shape
    bases = torch.arange(b, device=reached.device)[:, None]
    allowed = region.allows(reached)
    scores = scores.masked_fill(~region.has_levels(reached), -torch.inf)
    leads = rank(scores.masked_fill(allowed, -torch.inf))[:, :LEADS]
    led = reached[bases, leads]
    repaired = region.repair(led.flatten(0, 1), context.rng, moves.axes[leads].flatten())

    # Allowed moves come first among the partners: they include those that undo a change.
    partners = rank(scores)
    first = allowed.gather(1, partners).byte().argsort(dim=1, descending=True, stable=True)
    partners = partners.gather(1, first)[:, : rows_per_chunk(b * LEADS * d, ELEMENTS_IN_CACHE)]
    axes, levels = moves.axes[partners][:, None], moves.levels.gather(1, partners)[:, None]
    touched = axes[..., None] == torch.arange(d, device=reached.device)
    pairs = torch.where(touched, levels[..., None], led[:, :, None])
    useful = region.allows(pairs) & (axes != moves.axes[leads][..., None])
    hopes = scores.gather(1, leads)[..., None] + scores.gather(1, partners)[:, None]
    best = rank(hopes.masked_fill(~useful, -torch.inf).flatten(1))[:, :PAIRS]
    return torch.cat([pairs.flatten(1, 2)[bases, best], repaired.view_as(led)], 1)


def climb_permutations(space: PermutationSpace, context: Context, candidates: Scored) -> Scored:
    """Tries the moves of a good point, then the best of them in pairs. A model of permutations
    predicts well only near its results, so this goes two moves at most."""
    limit = context.affordable(context.work // SHUFFLES_SHARE, context.acquisition.work_per_point)
    limit = min(limit, MAX_SHUFFLES)
    base = _base(space, context, candidates)
    reached = context.tried.untried(space.neighbours(base[None], limit, context.rng))
    if not len(reached):
        return candidates
    moved = context.score(reached)
    best = moved.best(min(COMBINED_WITH, limit // COMBINED)).points
    pairs = context.tried.untried(space.combine(base, best[:COMBINED], best).flatten(0, 1))
    leaps = [context.score(pairs)] if len(pairs) else []
    return Scored.join(candidates, moved, *leaps).untried(context.tried)


def _base(space: PermutationSpace, context: Context, candidates: Scored) -> Tensor:
    """(d,) the best result's permutations, beside the other axes of the best candidate."""
    orders, plain = space.split(torch.cat([context.starts[:1], candidates.best(1).points]))
    return space.join(orders[0], plain[-1])
