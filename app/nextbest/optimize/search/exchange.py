"""Steps along the border of a region, where a promising change needs another to make room for it.

Shapes: b bases, k moves of each, d axes.
"""

import torch
from torch import Tensor

from nextbest.optimize.acquisition.scorer import rank
from nextbest.optimize.search.context import Context
from nextbest.optimize.spaces.grid import Moves

LEADS = 6
PAIRS = 8
LEVELS_COMPARED = 2**17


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
    partners = partners.gather(1, first)[:, : max(1, LEVELS_COMPARED // (b * LEADS * d))]
    axes, levels = moves.axes[partners][:, None], moves.levels.gather(1, partners)[:, None]
    touched = axes[..., None] == torch.arange(d, device=reached.device)
    pairs = torch.where(touched, levels[..., None], led[:, :, None])
    useful = region.allows(pairs) & (axes != moves.axes[leads][..., None])
    hopes = scores.gather(1, leads)[..., None] + scores.gather(1, partners)[:, None]
    best = rank(hopes.masked_fill(~useful, -torch.inf).flatten(1))[:, :PAIRS]
    return torch.cat([pairs.flatten(1, 2)[bases, best], repaired.view_as(led)], 1)
