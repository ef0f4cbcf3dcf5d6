"""A function of a point that is a sum of effects of single blocks and of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.models.additive.basis import Basis
from nextbest.optimize.space.grid import Moves, Where


@dataclass(frozen=True)
class Tables:
    """Σ_b effects_b · f_b + Σ_ik f_{slots_ik} · pairs_ik f_{slots_i0}, for blocks' features f."""

    basis: Basis
    effects: Tensor
    """(B, R)"""
    slots: Tensor
    """(P, K)"""
    pairs: Tensor
    """(P, K, R, R) 0 where a slot holds the block of the first."""
    anchor: Tensor
    """(w,)"""
    offset: float = 0.0
    """The value there."""

    def slopes(self, features: Tensor) -> Tensor:
        """(B, R) by the (B, R) features of a point. They are exact while one block changes."""
        slopes = paired_slopes(self.pairs, features[self.slots])
        return self.effects.index_add(0, self.slots.flatten(), slopes.flatten(0, 1))

    @cached_property
    def anchor_slopes(self) -> Tensor:
        return self.slopes(self.basis(self.anchor))

    def overlaps(self, changes: Tensor) -> Tensor:
        """(P, K) what each pair adds when both blocks change their features by (B, R)."""
        return overlaps_of(self.pairs, changes[self.slots])

    def gains(self, points: Tensor) -> Tensor:
        """(m,) values of (m, w) points, less that of the anchor."""
        return self._gains(points, self.anchor, self.anchor_slopes)

    def values(self, settings: Where) -> Tensor:
        """(m,) at settings, which lack the locked axes. It is quick if they share most levels."""
        basis = self.basis
        if not isinstance(settings, Moves):
            wide = basis.space.widen(settings)
            first, slopes = self._with_slopes(basis(wide[:1]))
            return first + self._gains(wide, wide[0], slopes[0]) if len(wide) > 1 else first
        axes, bases = basis.free_axes[settings.axes], basis.space.widen(settings.bases)
        blocks, features = basis.block_of[axes], basis(bases)
        values, slopes = self._with_slopes(features)
        changes = basis.moved(bases, axes, settings.levels) - features[:, blocks]
        return (values[:, None] + (changes * slopes[:, blocks]).sum(2)).flatten()

    def _with_slopes(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """(m,) and (m, B, R), at points with (m, B, R) features. A quadratic rises by its mean
        slope."""
        slopes, changes = (
            torch.stack([*map(self.slopes, features)]),
            features - self.basis(self.anchor),
        )
        return self.offset + (changes * (slopes + self.anchor_slopes)).sum((1, 2)) / 2, slopes

    def _gains(self, points: Tensor, origin: Tensor, slopes: Tensor) -> Tensor:
        """Over a (w,) point with (B, R) slopes. Only changed blocks cost time."""
        basis, before = self.basis, self.basis(origin)
        changed = basis.any_in_blocks((points != origin).any(0) | points.requires_grad)
        blocks, places = changed.nonzero()[:, 0], changed.cumsum(0) - 1
        slots, pairs, slopes = self.slots, self.pairs, slopes[blocks].flatten()
        # A copy of a part's pairs costs as much as several points do.
        if len(rows := changed[slots[:, 0]].nonzero()[:, 0]) < len(slots) / 2:
            slots, pairs = slots[rows], pairs.index_select(0, rows)
        # The blocks that stay share a last row of zeros.
        slots, gains = places.masked_fill(~changed, len(blocks))[slots], []
        size = rows_per_chunk(max(slots.numel(), len(blocks)) * basis.rank)
        for chunk in torch.split(points, size):
            changes = (basis(chunk, blocks) - before[blocks]).permute(1, 2, 0)
            padded = torch.nn.functional.pad(changes, (0, 0, 0, 0, 0, 1)).contiguous()
            paired = (pairs.flatten(1, 2).mT @ padded[slots].flatten(1, 2)) * padded[slots[:, 0]]
            gains.append(slopes @ padded[:-1].flatten(0, 1) + paired.sum((0, 1)))
        return torch.cat(gains)


def paired_slopes(pairs: Tensor, features: Tensor) -> Tensor:
    """(P, K, R) of (P, K, R, R) pairs, by the (P, K, R) features of their slots."""
    flat = pairs.flatten(1, 2)
    others = (flat @ features[:, 0, :, None]).view_as(features)
    return torch.cat([features.flatten(1)[:, None] @ flat, others[:, 1:]], 1)


def overlaps_of(pairs: Tensor, changes: Tensor) -> Tensor:
    """(P, K) from the (P, K, R) changes of their slots' features."""
    return ((pairs.flatten(1, 2) @ changes[:, 0, :, None]).view_as(changes) * changes).sum(2)


def weighted_sum(terms: Sequence[tuple[float, Tables]]) -> Tables:
    """Of tables with one anchor. Those of one metric share their slots; others' are joined."""
    pairs: dict[Tensor, Tensor] = {}
    for weight, each in terms:
        own = each.pairs if weight == 1 else weight * each.pairs
        pairs[each.slots] = pairs[each.slots] + own if each.slots in pairs else own
    slots, joined = (torch.cat(x) if len(x) > 1 else x[0] for x in zip(*pairs.items(), strict=True))
    effects = torch.stack([weight * each.effects for weight, each in terms]).sum(0)
    offset = sum(weight * each.offset for weight, each in terms)
    return replace(terms[0][1], effects=effects, slots=slots, pairs=joined, offset=offset)
