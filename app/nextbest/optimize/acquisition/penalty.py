"""What guards add to a search on additive tables: a penalty for each limit that is at risk.

Shapes: j limits with K slots; B blocks with R features; L options for a block.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.models.additive.guards import STEEPNESS, Margins, risks

OPTION_WORK, SHORTLIST = 2**23, 8
"""Where not all of a block's options can be judged, so many are. Half are the most promising."""


@dataclass(frozen=True)
class Penalty:
    """In the objective's units."""

    margins: Margins
    rng: np.random.Generator
    per_risk: float = 0.0
    """For each factor of e by which the chance of keeping all limits falls."""
    per_shortfall: float = 0.0
    """For each typical unit by which a limit is expected to be missed."""
    is_drawn: bool = False
    """The slopes are a draw, and so are taken for certain."""
    per_move: float = 0.0
    """For each block that leaves the margins' origin."""
    _options: list[Tensor] = field(default_factory=list, compare=False)

    def at(self, features: Tensor) -> "Penalised":
        """A point with (B, R) features."""
        return Penalised(self, features)

    def of(self, means: Tensor, variances: Tensor) -> Tensor:
        """Of each limit, for (j, ...) margins and the variances that their slopes cause."""
        shape = -1, *[1] * (means.dim() - 1)
        sds = (variances.clamp_min(0) + self.margins.noises.view(shape)).sqrt()
        per_sd = self.per_shortfall / STEEPNESS * self.margins.sizes.view(shape)
        return (self.per_risk + per_sd * sds) * risks(means, sds)

    def of_moves(self, features: Tensor) -> Tensor:
        """(..., B) for (..., B, R)."""
        return self.per_move * (features != self.margins.origin).any(-1).double()

    def variances(self, changes: Tensor) -> Tensor:
        """(j, K, L) that each slot adds, for L alternative (j, K, L, R) changes."""
        if self.is_drawn:
            return changes.new_zeros(*changes.shape[:2], 1)
        return ((changes @ self.margins.covariances) * changes).sum(3).clamp_min(0)

    def changes_to(self, options: Tensor) -> list[Tensor]:
        """(j, K, L, R) changes and their variances, for (L, B, R) options. The last are kept."""
        if not (self._options and self._options[0] is options):
            changes = (options - self.margins.origin).transpose(0, 1)[self.margins.slots]
            self._options[:] = options, changes, self.variances(changes)
        return self._options[1:]


class Penalised:
    def __init__(self, penalty: Penalty, features: Tensor) -> None:
        self._penalty, self._margins = penalty, penalty.margins
        self._changes = self._margins.changes(features)
        self._means = self._margins.means(self._changes)[:, None]
        self._variances = penalty.variances(self._changes[:, :, None])[..., 0]
        self._total = self._variances.sum(1, keepdim=True)
        self._each = penalty.of(self._means, self._total)
        self._moves = penalty.of_moves(features)
        self.amount = self._each.sum() + self._moves.sum()

    def deducted(self, gains: Tensor, options: Tensor) -> Tensor:
        """(L, B) gains of options with (L, B, R) features, less what they add to the amount."""
        if self._penalty.per_move:
            gains = gains + self._moves - self._penalty.of_moves(options)
        if len(gains) <= max(SHORTLIST, OPTION_WORK // self._slopes.numel()):
            return gains - self._added(options)
        shortlist = self._shortlist(gains, options)
        options = options.gather(0, shortlist[..., None].expand(-1, -1, options.shape[2]))
        net = gains.gather(0, shortlist) - self._added(options)
        return torch.full_like(gains, -torch.inf).scatter(0, shortlist, net)

    def overlaps(self, steps: Tensor, ranks: Tensor) -> Tensor:
        """(B,) how much more a (B, R) step adds once those of a lower rank are made."""
        penalty, slots = self._penalty, self._margins.slots
        own, order = steps[slots], ranks[slots].argsort(dim=1, stable=True)
        shifts = (own * self._slopes).sum(2).gather(1, order)
        spreads = penalty.variances((self._changes + own)[:, :, None])[..., 0] - self._variances
        spreads = spreads.gather(1, order)
        in_turn = penalty.of(self._means + shifts.cumsum(1), self._total + spreads.cumsum(1))
        alone = penalty.of(self._means + shifts, self._total + spreads) - self._each
        more = (in_turn.diff(dim=1, prepend=self._each) - alone).clamp_min(0)
        return _by_block(more, slots.gather(1, order), len(steps))

    @cached_property
    def _slopes(self) -> Tensor:
        return self._margins.slopes_at(self._changes)

    def _added(self, options: Tensor) -> Tensor:
        (changes, variances), slopes = self._penalty.changes_to(options), self._slopes
        without = self._means - (self._changes * slopes).sum(2)
        means = without[..., None] + (changes @ slopes[..., None])[..., 0]
        after = self._penalty.of(means, (self._total - self._variances)[..., None] + variances)
        return _by_block(after - self._each[..., None], self._margins.slots, options.shape[1]).T

    def _shortlist(self, gains: Tensor, options: Tensor) -> Tensor:
        """(SHORTLIST, B) options: the best at the limits' present prices, and others at random."""
        nudge = self._margins.noises[:, None].sqrt()
        prices = (self._penalty.of(self._means - nudge, self._total) - self._each) / nudge
        eased = _by_block(prices[..., None] * self._slopes, self._margins.slots, gains.shape[1])
        best = (gains + (options * eased).sum(2)).topk(SHORTLIST // 2, dim=0).indices
        lots = gains.new_tensor(self._penalty.rng.random(gains.shape)).scatter_(0, best, 2)
        return lots.topk(SHORTLIST, dim=0).indices


def _by_block(amounts: Tensor, slots: Tensor, blocks: int) -> Tensor:
    """(B, ...) sums of (j, K, ...) amounts."""
    flat = amounts.flatten(0, 1)
    return flat.new_zeros(blocks, *flat.shape[1:]).index_add_(0, slots.flatten(), flat)
