"""What guards add to a search on additive tables: a penalty for each limit that is at risk.

Shapes: j limits with K slots; B blocks with R features; L options for a block.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.budget import within
from nextbest.optimize.models.additive.guards import STEEPNESS, Margins, risks
from nextbest.optimize.models.additive.total import roots_of

OPTION_WORK, MIN_OPTIONS = 2**22, 6
"""Where not all of a block's options can be judged, half are the most promising."""


@dataclass(frozen=True)
class Penalty:
    """In the objective's units."""

    margins: Margins
    rng: np.random.Generator
    per_risk: float = 0.0
    """For each factor of e by which the chance of keeping all limits falls."""
    per_shortfall: float = 0.0
    """For each typical unit by which a limit is expected to be missed."""
    doubt: float = 1.0
    """A factor on the variances of the slopes."""

    def __call__(self, features: Tensor) -> Tensor:
        """At a point with (B, R) features."""
        _, means, variances = self._at(features)
        return self._of(means, variances.sum(1, keepdim=True)).sum()

    def deducted(self, gains: Tensor, options: Tensor, features: Tensor) -> Tensor:
        """(L, B) gains of options with (L, B, R) features, less what they add to it."""
        margins, (changes, means, variances) = self.margins, self._at(features)
        slopes, total = margins.slopes_at(changes), variances.sum(1, keepdim=True)
        count = within(OPTION_WORK // slopes.numel(), MIN_OPTIONS, len(gains))
        shortlist = None
        if count < len(gains):
            shortlist = self._shortlist(gains, options, slopes, means, total, count)
            options = options.gather(0, shortlist[..., None].expand(-1, -1, options.shape[2]))
        moved = options.transpose(0, 1)[margins.slots] - margins.origin[:, :, None]
        shifts = (moved @ slopes[..., None])[..., 0] - (changes * slopes).sum(2, keepdim=True)
        others = (total - variances)[..., None]
        after = self._of(means[..., None] + shifts, others + margins.variances(moved))
        added = (after - self._of(means, total)[..., None]).flatten(0, 1)
        added = (
            added.new_zeros(gains.shape[1], len(options))
            .index_add_(0, margins.slots.flatten(), added)
            .T
        )
        if shortlist is None:
            return gains - added
        return torch.full_like(gains, -torch.inf).scatter(
            0, shortlist, gains.gather(0, shortlist) - added
        )

    def overlaps(self, features: Tensor, steps: Tensor, ranks: Tensor) -> Tensor:
        """(B,) how much more a (B, R) step adds to it once those of a lower rank are made."""
        margins, (changes, means, variances) = self.margins, self._at(features)
        own, total = steps[margins.slots], variances.sum(1, keepdim=True)
        shifts = (own * margins.slopes_at(changes)).sum(2)
        spreads = margins.variances((changes + own)[:, :, None])[..., 0] - variances
        order = ranks[margins.slots].argsort(dim=1, stable=True)
        shifts, spreads, now = (
            shifts.gather(1, order),
            spreads.gather(1, order),
            self._of(means, total),
        )
        in_turn = self._of(means + shifts.cumsum(1), total + spreads.cumsum(1)).diff(
            dim=1, prepend=now
        )
        alone = self._of(means + shifts, total + spreads) - now
        more = (in_turn - alone).clamp_min(0).flatten()
        return more.new_zeros(len(ranks)).index_add_(
            0, margins.slots.gather(1, order).flatten(), more
        )

    def _at(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(j, K, R) changes, (j, 1) means and (j, K) variances."""
        changes = self.margins.changes(features)
        variances = self.margins.variances(changes[:, :, None])[..., 0]
        return changes, self.margins.means(changes)[:, None], variances

    def _of(self, means: Tensor, variances: Tensor) -> Tensor:
        """Of each limit, for (j, ...) margins and variances of their slopes."""
        shape = -1, *[1] * (means.dim() - 1)
        sds = (self.doubt * variances.clamp_min(0) + self.margins.noises.view(shape)).sqrt()
        per_sd = self.per_shortfall / STEEPNESS * self.margins.sizes.view(shape)
        return (self.per_risk + per_sd * sds) * risks(means, sds)

    def _shortlist(
        self,
        gains: Tensor,
        options: Tensor,
        slopes: Tensor,
        means: Tensor,
        total: Tensor,
        count: int,
    ) -> Tensor:
        """(count, B) options: the best at the limits' present prices, and others at random."""
        nudge = self.margins.noises[:, None].sqrt()
        prices = (self._of(means - nudge, total) - self._of(means, total)) / nudge
        eased = (prices[..., None] * slopes).flatten(0, 1)
        eased = torch.zeros_like(options[0]).index_add_(0, self.margins.slots.flatten(), eased)
        best = (gains + (options * eased).sum(2)).topk(count // 2, dim=0).indices
        lots = gains.new_tensor(self.rng.random(gains.shape)).scatter_(0, best, 2)
        return lots.topk(count, dim=0).indices


def drawn(margins: Margins, scale: float, rng: np.random.Generator) -> Margins:
    """With random slopes, whose spread is `scale` times the posterior's."""
    roots = roots_of(margins.covariances.flatten(0, 1))
    errors = roots @ roots.new_tensor(rng.standard_normal((*roots.shape[:2], 1)))
    is_filled = margins.covariances.any(3).any(2, keepdim=True)
    return replace(
        margins, slopes=margins.slopes + scale * errors.view_as(margins.slopes) * is_filled
    )
