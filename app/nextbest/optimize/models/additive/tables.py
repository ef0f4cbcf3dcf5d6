"""A function of a point that is a sum of effects of single axes and of pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.arrays import Values
from nextbest.optimize.budget import rows_per_chunk
from nextbest.optimize.contract import Axis
from nextbest.optimize.space.grid import Grid, Moves, Spacing, Where

MAX_ORDERED, MAX_UNORDERED = 6, 16
SMOOTHNESS = 2.3
"""On an ordered axis, the variance of a polynomial falls with this power of its degree."""


class Basis:
    """A few features of a level: polynomials that are orthogonal over its axis, and to a constant.

    Their squares add up to 1 on average, except on a locked axis, where they are all 0.
    """

    def __init__(self, axes: Sequence[Axis], space: Grid) -> None:
        self.space = space
        sizes = np.array([[axis.size] for axis in axes], dtype=np.float64)
        ordered = np.array([[axis.ordered] for axis in axes])
        counts = np.minimum(sizes - 1, np.where(ordered, MAX_ORDERED, MAX_UNORDERED))
        self.rank = int(counts.max())
        degrees = np.arange(1.0, self.rank + 1)
        used = degrees <= counts
        variances = used * np.where(ordered, degrees**-SMOOTHNESS, 1)
        # The recurrence of Gram's polynomials, on positions from -1/2 to 1/2.
        steps = degrees**2 * (1 - (degrees / sizes) ** 2) / (16 * degrees**2 - 4)
        steps, centres = np.sqrt(np.where(used, steps, 1)), np.zeros_like(steps)
        for row, axis in enumerate(axes):
            if axis.coordinates:
                count = int(counts[row, 0])
                centres[row, :count], steps[row, :count] = _recurrence(axis.coordinates, count)
        self._steps, self._centres = space.tensor(steps), space.tensor(centres)
        self._spacing = Spacing.of(axes, space.device)
        self._weights = space.tensor(np.sqrt(variances / variances.sum(1, keepdims=True).clip(1)))
        self._sizes = space.tensor(sizes[:, 0])
        self.free = space.tensor(space.free)
        # Short axes are looked up, in a table that starts at level -1.
        self._table, self._longest = None, int(sizes.max())
        if self._longest <= MAX_UNORDERED + 1:
            every = space.tensor(np.arange(-1, self._longest))[:, None].expand(-1, len(axes))
            self._table = self._by_formula(every, slice(None)).transpose(0, 1).flatten(0, 1)
        self._zeros = space.tensor(np.arange(len(axes)) * (self._longest + 1) + 1)

    def __call__(self, levels: Tensor, axes: Tensor | slice = slice(None)) -> Tensor:
        """(..., w, R) from (..., w) levels, or from those of some axes. Level -1 gives zeros."""
        if self._table is None or levels.is_floating_point():
            return self._by_formula(levels, axes)
        # The task's axis counts as locked here, but may have any level.
        rows = levels.clamp_max(self._longest - 1) + self._zeros[axes]
        return torch.nn.functional.embedding(rows, self._table)

    def _by_formula(self, levels: Tensor, axes: Tensor | slice) -> Tensor:
        positions = (self._spacing[axes](levels).double() + 0.5) / self._sizes[axes] - 0.5
        before, polynomials = torch.zeros_like(positions), [torch.ones_like(positions)]
        for centre, step in zip(self._centres[axes].T, self._steps[axes].T, strict=True):
            polynomials.append(((positions - centre) * polynomials[-1] - before) / step)
            before = step * polynomials[-2]
        return torch.stack(polynomials[1:], -1) * self._weights[axes] * (levels >= 0)[..., None]


def _recurrence(coordinates: Sequence[float], count: int) -> tuple[Values, Values]:
    """The centres and steps of so many polynomials on an uneven axis, by Stieltjes's procedure."""
    positions = (np.array(coordinates) - 0.5) * (1 - 1 / len(coordinates))
    centres, steps = np.empty((2, count))
    before, last = np.zeros_like(positions), np.ones_like(positions)
    for degree in range(count):
        centres[degree] = (positions * last) @ last / len(last)
        following = (positions - centres[degree]) * last - before
        steps[degree] = np.sqrt(following @ following / len(last))
        before, last = steps[degree] * last, following / steps[degree]
    return centres, steps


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
    anchor: Tensor
    """(w,)"""
    offset: float = 0.0
    """The value there."""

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
        changed = (points != origin).any(0) | points.requires_grad
        axes, places = changed.nonzero()[:, 0], changed.cumsum(0) - 1
        slots = self.slots[axes]
        pairs = (self.pairs[axes] * changed[slots][..., None, None]).flatten(1, 2)
        gains = []
        size = rows_per_chunk(slots.numel() * rank)
        for chunk in torch.split(points[:, axes], size):
            changes = (self.basis(chunk, axes) - before[axes]).permute(1, 2, 0).contiguous()
            others = changes[places[slots].clamp_min(0)].flatten(1, 2)
            factors = torch.baddbmm(slopes[axes, :, None], pairs.mT, others)
            gains.append((factors * changes).sum((0, 1)))
        return torch.cat(gains)

    def values(self, settings: Where) -> Tensor:
        """(m,) at settings, which lack the locked axes. It is quick if they share most levels."""
        basis = self.basis
        if not isinstance(settings, Moves):
            wide = basis.space.widen(settings)
            first = self.offset + self.gains(wide[:1], self.anchor)
            return first + self.gains(wide, wide[0]) if len(wide) > 1 else first
        axes, features = basis.free[settings.axes], basis(basis.space.widen(settings.bases))
        slopes = torch.stack([self.slopes(each)[axes] for each in features])
        gains = ((basis(settings.levels, axes) - features[:, axes]) * slopes).sum(2)
        return (self.values(settings.bases)[:, None] + gains).flatten()


def weighted_sum(terms: Sequence[tuple[float, Tables]]) -> Tables:
    """Of tables with one anchor. Those of one metric share their slots; others' are joined."""
    pairs: dict[Tensor, Tensor] = {}
    for weight, each in terms:
        own = each.pairs if weight == 1 else weight * each.pairs
        pairs[each.slots] = pairs[each.slots] + own if each.slots in pairs else own
    slots, blocks = (
        torch.cat(x, 1) if len(x) > 1 else x[0] for x in zip(*pairs.items(), strict=True)
    )
    effects = torch.stack([weight * each.effects for weight, each in terms]).sum(0)
    offset = sum(weight * each.offset for weight, each in terms)
    return replace(terms[0][1], effects=effects, slots=slots, pairs=blocks, offset=offset)
