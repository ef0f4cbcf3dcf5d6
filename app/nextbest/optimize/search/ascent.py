"""Coordinate ascent on additive tables, many blocks at a time, within budgets of changes.

Points have a level for every axis, like the tables'.
Shapes: w axes in B blocks with R features; L options for a block's levels; j budgets.
"""

from copy import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from nextbest.optimize.acquisition.penalty import Penalised, Penalty
from nextbest.optimize.models.additive.tables import Tables

MAX_ROUNDS, MAX_EXCHANGES = 40, 6
MIN_RISE = 1e-7
"""As a share of a typical effect. Less may be rounding."""
SLIGHT_RISE = 1e-3
"""Under a penalty, smaller gains are not worth another round."""
LAST_RISE = 0.01
"""Nor is a round that adds less than this share. Large networks would otherwise take more."""
PRICE_STEPS, PRICE_RANGE = 12, 24.0
"""The price of a change is bisected so often, down to so many halvings under the highest."""
ROUNDING = 1e-9


@dataclass(frozen=True)
class Budgets:
    baseline: Tensor
    """(w,)"""
    costs: Tensor
    """(j, w) of changing each axis."""
    most: Tensor
    """(j,)"""


class Ascent:
    def __init__(self, tables: Tables, options: Tensor, budgets: Budgets | None) -> None:
        """`options` are (L, w). A block takes all its levels from one of those rows."""
        self.tables, self.options, self._basis = tables, options, tables.basis
        self._budgets = budgets
        self._penalty: Penalty | None = None
        self._by_block = self._basis(options).transpose(0, 1).contiguous()
        self._features = self._by_block.transpose(0, 1)
        """(L, B, R)"""
        self._latest: dict[Tensor, tuple[Tensor, Tensor, Penalised | None]] = {}
        if budgets:
            self._costs = self._costs_of(options)
            """(j, L, B)"""
            self._weights = 1 / budgets.most.clamp_min(ROUNDING)[:, None, None]

    @property
    def _min_gain(self) -> Tensor:
        return (SLIGHT_RISE if self._penalty else MIN_RISE) * self.tables.effects.abs().mean()

    def on(self, tables: Tables, penalty: Penalty | None) -> "Ascent":
        other = copy(self)
        other.tables, other._penalty, other._latest = tables, penalty, {}
        return other

    def gains(self, point: Tensor) -> Tensor:
        """(L, B) of giving one block each of its options."""
        features, slopes, penalised = self._at(point)
        gains = (self._by_block @ slopes[..., None])[..., 0].T - (features * slopes).sum(1)
        return penalised.deducted(gains, self._features) if penalised else gains

    def taking(self, point: Tensor, choices: Tensor, moving: Tensor) -> Tensor:
        """(..., w) with each of the (..., B) moving blocks at its (B,) choice of option."""
        block_of = self._basis.block_of
        return torch.where(
            moving[..., block_of], self.options.gather(0, choices[None, block_of])[0], point
        )

    def peak(self, start: Tensor, afresh: bool = True) -> Tensor:
        """A (w,) point that no change or exchange improves. `start` must keep the budgets."""
        if self._budgets is None:
            return self._climb(start)
        peak = self._exchange(self._climb(start))
        other = self._exchange(self._climb(self._budgets.baseline)) if afresh else peak
        return other if self._rise(other, peak) > self._min_gain else peak

    def are_free(self, point: Tensor) -> Tensor:
        """(L, B) the options that can be taken, all at once, without spending any more."""
        if self._budgets is None:
            return torch.ones_like(self._features[..., 0], dtype=torch.bool)
        return (self._extra_costs(point) <= 0).all(0)

    def _at(self, point: Tensor) -> tuple[Tensor, Tensor, Penalised | None]:
        """Its features, slopes and penalty. A round looks at each of two points several times."""
        if point not in self._latest:
            features = self._basis(point)
            penalised = self._penalty.at(features) if self._penalty else None
            own = features, self.tables.slopes(features), penalised
            self._latest = dict([*self._latest.items()][-1:]) | {point: own}
        return self._latest[point]

    def _rise(self, point: Tensor, origin: Tensor) -> Tensor:
        (before, early, was), (after, late, now) = self._at(origin), self._at(point)
        rise = ((after - before) * (early + late)).sum() / 2
        return rise + was.amount - now.amount if was and now else rise

    def _climb(self, point: Tensor) -> Tensor:
        """A block moves if it still gains after its worst overlaps with those that gain more."""
        slots, risen = self.tables.slots, 0.0
        for _ in range(MAX_ROUNDS):
            gains, best, order, moving = self._choices(point, self.gains(point))
            if not moving.any():
                break
            (features, _, penalised), ranks = self._at(point), order.argsort()
            changes = self._basis(self.taking(point, best, moving)) - features
            later = torch.where(ranks[slots] > ranks[slots[:, :1]], slots, slots[:, :1])
            overlaps = self.tables.overlaps(changes).clamp_max(0)
            gains = gains.index_add(0, later.flatten(), overlaps.flatten())
            if penalised is None:
                point = self.taking(point, best, moving & (gains > self._min_gain))
                continue
            moving &= gains - penalised.overlaps(changes, ranks) > self._min_gain
            # A block may have counted on one that stays after all.
            places, count = moving[order].cumsum(0)[ranks], int(moving.sum())
            while count:
                other = self.taking(point, best, moving & (places <= count))
                if (rise := float(self._rise(other, point))) > 0:
                    break
                count //= 2
            else:
                break
            point, risen = other, risen + rise
            # Where moves have a price, it is the last few guards that matter.
            if rise < (penalised.per_move or LAST_RISE * risen):
                break
        return point

    def _choices(self, point: Tensor, gains: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """(B,) each block's gain and option, the blocks in order of merit, and those that move."""
        if self._budgets is None:
            gains, best = gains.max(0)
            return gains, best, gains.argsort(descending=True, stable=True), gains > self._min_gain
        extra, spare = self._extra_costs(point).clamp_min(0), self._spare(point)
        gains = gains.masked_fill((extra > spare[:, None, None]).any(0), -torch.inf)
        best = self._at_price(gains, extra, spare)
        gains, extra = gains.gather(0, best[None])[0], _chosen(extra, best)
        moving = gains > self._min_gain
        merits = gains / (self._weights[..., 0] * extra).sum(0).clamp_min(ROUNDING)
        order = merits.argsort(descending=True, stable=True)
        fits = ((extra * moving)[:, order].cumsum(1) <= spare[:, None]).all(0)
        return gains, best, order, moving & fits[order.argsort()]

    def _at_price(self, gains: Tensor, extra: Tensor, spare: Tensor) -> Tensor:
        """(B,) the best options at a price of changes that is just too low to keep the budgets."""
        costs = (self._weights * extra).sum(0)

        def fits(best: Tensor) -> bool:
            return bool((_chosen(extra, best).sum(1) <= spare).all())

        if fits(best := gains.argmax(0)):
            return best
        highest, halvings = (gains / costs)[costs > 0].max().clamp_min(0), PRICE_RANGE / 2
        for nth in range(2, PRICE_STEPS + 2):
            choices = (gains - highest * 2**-halvings * costs).argmax(0)
            is_dear = fits(choices)
            best = best if is_dear else choices
            halvings += (1 if is_dear else -1) * PRICE_RANGE / 2**nth
        return best

    def _exchange(self, point: Tensor) -> Tensor:
        """Undoes the changes that are worth less than some that had no room, and climbs again."""
        for _ in range(MAX_EXCHANGES):
            gains, extra = self.gains(point), self._extra_costs(point)
            best = self._at_price(gains, extra, self._spare(point))
            savings = -(self._weights[..., 0] * _chosen(extra, best)).sum(0)
            saves = (savings > 0) & (_chosen(extra, best) <= 0).all(0)
            worth = (-gains.gather(0, best[None])[0] / savings).masked_fill(~saves, torch.inf)
            least = torch.arange(len(worth), device=worth.device) == worth.argmin()
            # Offers may spoil each other, so if all of them together fail, the best is tried alone.
            for undone in [saves, least][: int(saves.sum())]:
                other = self._climb(self.taking(point, best, undone))
                if self._rise(other, point) > self._min_gain:
                    point = other
                    break
            else:
                break
        return point

    def _costs_of(self, points: Tensor) -> Tensor:
        """(j, m, B) of (m, w) points."""
        assert self._budgets is not None
        changed = points != self._budgets.baseline
        return self._basis.sum_in_blocks(self._budgets.costs[:, None] * changed)

    def _extra_costs(self, point: Tensor) -> Tensor:
        return self._costs - self._costs_of(point[None])

    def _spare(self, point: Tensor) -> Tensor:
        assert self._budgets is not None
        return self._budgets.most * (1 + ROUNDING) - self._costs_of(point[None]).sum((1, 2))


def _chosen(costs: Tensor, best: Tensor) -> Tensor:
    """(j, B) from (j, L, B), at the (B,) options."""
    return costs.gather(1, best.expand(len(costs), 1, -1))[:, 0]
