"""A function of a point that is a sum of effects of single axes and of pairs."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from nextbest.optimize.parts.basis import Basis
from nextbest.optimize.parts.local import Hyperparameters, LocalProcesses, Sample

ELEMENTS_PER_CHUNK = 2**21
JITTER = 1e-9


@dataclass(frozen=True)
class Tables:
    """Σ_i effects_i · f_i + Σ_ik f_{slots_ik} · pairs_ik f_i, where f_i are axis i's features."""

    basis: Basis
    effects: Tensor
    """(w, R)"""
    slots: Tensor
    """(w, K)"""
    pairs: Tensor
    """(w, K, R, R) 0 where a slot holds its own axis."""

    def slopes(self, features: Tensor) -> Tensor:
        """(w, R) by the (w, R) features of a point. They are exact while one axis changes."""
        flat = self.pairs.flatten(1, 2)
        own = self.effects + (features[self.slots].flatten(1)[:, None] @ flat)[:, 0]
        others = (flat @ features[..., None]).view(-1, self.basis.rank)
        return own.index_add_(0, self.slots.flatten(), others)

    def overlaps(self, changes: Tensor) -> Tensor:
        """(w, K) what each pair adds when both axes change their features by (w, R)."""
        halves = (self.pairs.flatten(1, 2) @ changes[..., None]).view(*self.slots.shape, -1)
        return (halves * changes[self.slots]).sum(2)

    def gains(self, points: Tensor, origin: Tensor) -> Tensor:
        """(m,) values of (m, w) points, less that of a (w,) one. Only changed axes cost time."""
        before = self.basis(origin)
        slopes, rank = self.slopes(before), self.basis.rank
        changed = (points != origin).any(0)
        axes, places = changed.nonzero()[:, 0], changed.cumsum(0) - 1
        slots = self.slots[axes]
        pairs = (self.pairs[axes] * changed[slots][..., None, None]).flatten(1, 2)
        gains = []
        size = ELEMENTS_PER_CHUNK // max(1, slots.numel() * rank) + 1
        for chunk in torch.split(points[:, axes], size):
            changes = (self.basis(chunk, axes) - before[axes]).permute(1, 2, 0).contiguous()
            others = changes[places[slots].clamp_min(0)].flatten(1, 2)
            factors = torch.baddbmm(slopes[axes, :, None], pairs.mT, others)
            gains.append((factors * changes).sum((0, 1)))
        return torch.cat(gains)


@dataclass(frozen=True)
class Posterior:
    """Of the sum of the parts, near an anchor."""

    mean: Tables
    covariances: Tensor
    """(w, R, R) of each axis's slopes at the anchor. The parts are taken to err independently."""

    @classmethod
    def of(
        cls, sample: Sample, fitted: Hyperparameters, basis: Basis, anchor: Tensor, slope: float
    ) -> Self:
        """Times `slope`."""
        (width, slots), rank, features = fitted.slots.shape, basis.rank, basis(anchor)
        effects = features.new_zeros(width, rank)
        covariances = features.new_zeros(width, rank, rank)
        pairs = features.new_zeros(width, slots, rank, rank)
        for parts in sample.chunks(slots):
            expansion = LocalProcesses(sample, parts, fitted).expand(features)
            axes = fitted.slots[parts].flatten()
            units = slope * sample.units[parts, None, None, None]
            effects.index_add_(0, axes, (expansion.effects * units[..., 0]).flatten(0, 1))
            covariances.index_add_(0, axes, (expansion.covariances * units.square()).flatten(0, 1))
            pairs[parts] = expansion.pairs * units
        return cls(Tables(basis, effects, fitted.slots, pairs), covariances)


def roots_of(covariances: Tensor) -> Tensor:
    """Lower triangular factors of (w, R, R) matrices that may be singular."""
    diagonals = covariances.diagonal(dim1=1, dim2=2)
    jitter = JITTER * (diagonals.abs() + diagonals.abs().mean())
    roots: Tensor = torch.linalg.cholesky(covariances + torch.diag_embed(jitter))
    return roots
