"""Where the levels of ordered axes lie for the models: unevenly perhaps, or round a circle.

A circle is measured by its chords, which keeps every kernel positive definite. It is as wide across
as its axis would be long. Shapes: d axes, c of them circles.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from nextbest.optimize.contract import Axis
from nextbest.optimize.space.ratios import Ratios


@dataclass(frozen=True)
class Spacing:
    """Where levels lie along their axes, in mean steps from the first. Models measure by this."""

    table: Tensor | None
    """(2, entries) how far a level lies from its number, and the slope of that. Even axes share
    the first entry, which is 0. None if there are no others."""
    firsts: Tensor
    """(d,) each axis's first entry."""
    lasts: Tensor
    """(d,) its last level that has one."""
    circles: Tensor | None
    """(2, d) the radians in a mean step, or 0; and the diameter. None if no axis is a circle."""
    logs: Tensor | None = None
    """(2, d) the starts and the stretches of `Ratios`, the latter 0 on the other axes."""

    @classmethod
    def of(cls, axes: Sequence[Axis], device: torch.device) -> Self:
        blocks, firsts, entries = [np.zeros((2, 1))], dict[Any, int]({None: 0}), 1
        for own in dict.fromkeys(axis.coordinates for axis in axes):
            if own is not None:
                shifts = np.array(own) * (len(own) - 1) - np.arange(len(own))
                blocks.append(np.stack([shifts, np.pad(np.diff(shifts), (0, 1), "edge")]))
                firsts[own], entries = entries, entries + len(own)
        rates = np.array([math.tau / (axis.period or math.inf) for axis in axes])
        circles = np.stack([rates, [axis.size - 1 for axis in axes]])
        ratios = Ratios.of(axes)
        logs = ratios and np.stack([ratios.starts, ratios.stretches * ratios.is_log])
        return cls(
            torch.tensor(np.hstack(blocks), device=device) if entries > 1 else None,
            torch.tensor([firsts[axis.coordinates] for axis in axes], device=device),
            torch.tensor(
                [axis.size - 1 if axis.coordinates else 0 for axis in axes], device=device
            ),
            torch.tensor(circles, device=device) if rates.any() else None,
            None if logs is None else torch.tensor(logs, device=device),
        )

    def __getitem__(self, axes: Tensor | slice) -> Self:
        if self.table is None and self.circles is None and self.logs is None:
            return self
        circles = None if self.circles is None else self.circles[:, axes]
        logs = None if self.logs is None else self.logs[:, axes]
        firsts, lasts = self.firsts[axes], self.lasts[axes]
        return replace(self, firsts=firsts, lasts=lasts, circles=circles, logs=logs)

    def __call__(self, levels: Tensor) -> Tensor:
        """Of (..., d) levels, or of positions between them."""
        if self.logs is None:
            return self._looked_up(levels)
        starts, stretches = self.logs
        by_ratios = stretches * (levels.double().clamp_min(-0.5) / starts).log1p()
        return torch.where(stretches > 0, by_ratios, self._looked_up(levels))

    def unstretched(self, places: Tensor) -> Tensor:
        """(..., d) positions, from the places of the axes that go by ratios. Others stay."""
        if self.logs is None:
            return places
        starts, stretches = self.logs
        logs = places * (stretches > 0) / stretches.where(stretches > 0, 1)
        return torch.where(stretches > 0, starts * logs.expm1(), places)

    def _looked_up(self, levels: Tensor) -> Tensor:
        """Positions follow straight lines between the levels."""
        if self.table is None:
            return levels
        below = levels.long().clamp_min(0).minimum(self.lasts)
        entries = below + self.firsts
        places = self.table[0].take(entries) + levels
        if levels.is_floating_point():
            return places.addcmul(levels - below, self.table[1].take(entries))
        return places

    def angles(self, levels: Tensor) -> Tensor:
        """(..., d) in radians from the first level; 0 on an axis that is no circle."""
        assert self.circles is not None
        return self(levels) * self.circles[0]

    def embedded(self, levels: Tensor) -> Tensor:
        """(..., d + c) places, with a circle's in a plane: its second coordinate comes last."""
        if self.circles is None:
            return self(levels)
        axes, places = self._circular, self(levels).double()
        rates, diameters = self.circles[:, axes]
        angles, radii = places[..., axes] * rates, diameters / 2
        firsts = places.index_copy(-1, axes, radii * (1 + angles.cos()))
        return torch.cat([firsts, radii * (1 + angles.sin())], -1)

    def widened(self, by_axis: Tensor) -> Tensor:
        """(d + c,) to go with `embedded`, from (d,)."""
        return by_axis if self.circles is None else torch.cat([by_axis, by_axis[self._circular]])

    def chords(self, differences: Tensor, dim: int) -> Tensor:
        """Of places, in straight lines and of either sign. The axes run along a negative `dim`."""
        if self.circles is None:
            return differences
        rates, diameters = self.circles.reshape(2, -1, *[1] * (-1 - dim))
        return torch.where(rates > 0, diameters * (differences * (rates / 2)).sin(), differences)

    @cached_property
    def _circular(self) -> Tensor:
        assert self.circles is not None
        return self.circles[0].nonzero()[:, 0]
