"""What guards add to a search on additive tables: a penalty for each limit that is at risk.

Shapes: j limits with K slots; B blocks with R features; L options for a block.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.models.additive.guards import STEEPNESS, Margins, logistic_risks

OPTION_WORK, SHORTLIST = 2**23, 8
"""Where not all of a block's options can be judged, so many are. Half are the most promising."""
CHUNK, SLOTS_AT_ONCE = 2**19, 2**11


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
    _moves: dict[Tensor, Tensor] = field(default_factory=dict)
    _kept: dict[Tensor, list[tuple[slice, Tensor, Tensor]]] = field(default_factory=dict)

    def at(self, features: Tensor) -> "Penalised":
        """A point with (B, R) features."""
        return Penalised(self, features)

    def of(self, means: Tensor, variances: Tensor, limits: slice = slice(None)) -> Tensor:
        """Of each limit, for (j, ...) margins and the variances that their slopes cause."""
        shape = -1, *[1] * (means.dim() - 1)
        sds = (variances.clamp_min(0) + self.margins.noises[limits].view(shape)).sqrt()
        per_sd = self.per_shortfall / STEEPNESS * self.margins.sizes[limits].view(shape)
        return (self.per_risk + per_sd * sds) * logistic_risks(means, sds)

    def of_moves(self, features: Tensor) -> Tensor:
        """(..., B) for (..., B, R)."""
        return self.per_move * (features != self.margins.origin).any(-1).double()

    def of_options(self, options: Tensor) -> Tensor:
        """The same for (L, B, R) options, which come up in every round."""
        if options not in self._moves:
            self._moves[options] = self.of_moves(options)
        return self._moves[options]

    def variances_of(self, changes: Tensor, wanted: Tensor | None = None) -> Tensor:
        """(j, K) that each slot adds, for (j, K, R) changes. Most are 0, and cost no time."""
        variances = changes.new_zeros(changes.shape[:2])
        if not self.is_drawn:
            rows, slots = (changes.any(2) if wanted is None else wanted).nonzero().T
            for some in zip(rows.split(SLOTS_AT_ONCE), slots.split(SLOTS_AT_ONCE), strict=True):
                own, covariances = changes[some][:, None], self.margins.covariances[some]
                variances[some] = _variances(own, covariances)[:, 0]
        return variances

    def changes_to(self, options: Tensor) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Some limits at a time: (j, K, L, R) changes to (L, B, R) options, and their variances."""
        slots, steps = self.margins.slots, (options - self.margins.origin).transpose(0, 1)
        size, steps = rows_per_chunk(slots.shape[1] * steps[0].numel(), CHUNK), steps.contiguous()
        for limits in (slice(start, start + size) for start in range(0, len(slots), size)):
            changes = torch.nn.functional.embedding(slots[limits], steps.flatten(1))
            changes = changes.view(*changes.shape[:2], *steps.shape[1:])
            if self.is_drawn:
                yield limits, changes, changes.new_zeros(())
            else:
                yield limits, changes, _variances(changes, self.margins.covariances[limits])

    def kept_changes_to(self, options: Tensor) -> list[tuple[slice, Tensor, Tensor]]:
        """The same, for options that come up in every round."""
        if options not in self._kept:
            self._kept[options] = list(self.changes_to(options))
        return self._kept[options]


class Penalised:
    def __init__(self, penalty: Penalty, features: Tensor) -> None:
        self._penalty, self._margins, self.per_move = penalty, penalty.margins, penalty.per_move
        self._changes = self._margins.changes(features)
        self._slopes = self._margins.slopes_at(self._changes)
        self._means = self._margins.means(self._changes, self._slopes)[:, None]
        self._variances = penalty.variances_of(self._changes)
        self._total = self._variances.sum(1, keepdim=True)
        self._each = penalty.of(self._means, self._total)
        self._moves = penalty.of_moves(features)
        self.amount = self._each.sum() + self._moves.sum()

    def deducted(self, gains: Tensor, options: Tensor) -> Tensor:
        """(L, B) gains of options with (L, B, R) features, less what they add to the amount."""
        if self._penalty.per_move:
            gains = gains + self._moves - self._penalty.of_options(options)
        if len(gains) <= max(SHORTLIST, OPTION_WORK // self._slopes.numel()):
            return gains - self._added(self._penalty.kept_changes_to(options), gains.shape[1])
        shortlist = self._shortlist(gains, options)
        options = options.gather(0, shortlist[..., None].expand(-1, -1, options.shape[2]))
        net = gains.gather(0, shortlist) - self._added(
            self._penalty.changes_to(options), gains.shape[1]
        )
        return torch.full_like(gains, -torch.inf).scatter(0, shortlist, net)

    def overlaps(self, steps: Tensor, ranks: Tensor) -> Tensor:
        """(B,) how much more a (B, R) step adds once those of a lower rank are made."""
        penalty, slots = self._penalty, self._margins.slots
        own, order = steps[slots], ranks[slots].argsort(dim=1, stable=True)
        moves = steps.any(1)[slots]
        shifts = (own * self._slopes).sum(2).gather(1, order)
        spreads = (penalty.variances_of(self._changes + own, moves) - self._variances) * moves
        spreads = spreads.gather(1, order)
        in_turn = penalty.of(self._means + shifts.cumsum(1), self._total + spreads.cumsum(1))
        alone = penalty.of(self._means + shifts, self._total + spreads) - self._each
        more = (in_turn.diff(dim=1, prepend=self._each) - alone).clamp_min(0)
        return _by_block(more, slots.gather(1, order), len(steps))

    def _added(self, chunks: Iterable[tuple[slice, Tensor, Tensor]], blocks: int) -> Tensor:
        """(L, B) by each option."""
        without = (self._means - (self._changes * self._slopes).sum(2))[..., None]
        others, after = (self._total - self._variances)[..., None], []
        for limits, changes, variances in chunks:
            means = without[limits] + (changes @ self._slopes[limits, ..., None])[..., 0]
            after.append(self._penalty.of(means, others[limits] + variances, limits))
        return _by_block(torch.cat(after) - self._each[..., None], self._margins.slots, blocks).T

    def _shortlist(self, gains: Tensor, options: Tensor) -> Tensor:
        """(SHORTLIST, B) options: the best at the limits' present prices, and others at random."""
        nudge = self._margins.noises[:, None].sqrt()
        prices = (self._penalty.of(self._means - nudge, self._total) - self._each) / nudge
        eased = _by_block(prices[..., None] * self._slopes, self._margins.slots, gains.shape[1])
        best = (
            (gains + (options.transpose(0, 1) @ eased[..., None])[..., 0].T)
            .topk(SHORTLIST // 2, dim=0)
            .indices
        )
        lots = gains.new_tensor(self._penalty.rng.random(gains.shape)).scatter_(0, best, 2)
        return lots.topk(SHORTLIST, dim=0).indices


def _variances(changes: Tensor, covariances: Tensor) -> Tensor:
    """(..., L) from (..., L, R) and (..., R, R)."""
    return (changes @ covariances).mul_(changes).sum(-1).clamp_min_(0)


def _by_block(amounts: Tensor, slots: Tensor, blocks: int) -> Tensor:
    """(B, ...) sums of (j, K, ...) amounts."""
    flat = amounts.flatten(0, 1)
    return flat.new_zeros(blocks, *flat.shape[1:]).index_add_(0, slots.flatten(), flat)
