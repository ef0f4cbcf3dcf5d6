"""Axes of whole numbers that go by their ratios. Each number has a level, so repeats are exact.

A level's *place* is its logarithm, stretched so that the first and the last stay where they are.
Shapes: d axes. On those that do not go by ratios, every method changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.contract import Axis


@dataclass(frozen=True)
class Ratios:
    is_log: Flags
    """(d,)"""
    starts: Values
    """(d,) the number of the first level."""
    stretches: Values
    """(d,) the places in one unit of the logarithm."""

    @classmethod
    def of(cls, axes: Sequence[Axis]) -> Self | None:
        """None if no axis goes by ratios."""
        is_log = np.array([bool(axis.log_start) and axis.size > 1 for axis in axes], np.bool_)
        if not is_log.any():
            return None
        starts = np.array([axis.log_start or 1 for axis in axes], np.float64)
        spans = np.array([max(1, axis.size - 1) for axis in axes], np.float64)
        return cls(is_log, starts, spans / np.log1p(spans / starts))

    def __getitem__(self, axes: Any) -> Self:
        return type(self)(self.is_log[axes], self.starts[axes], self.stretches[axes])

    def places(self, levels: NDArray[Any]) -> Values:
        """(..., d) of levels, or of positions up to half a level beyond the ends."""
        logs = np.log1p(levels * self.is_log / self.starts)
        return np.where(self.is_log, self.stretches * logs, levels)

    def positions(self, places: NDArray[Any]) -> Values:
        """The reverse."""
        grown = np.expm1(places * self.is_log / self.stretches)
        return np.where(self.is_log, self.starts * grown, places)

    def slopes(self, positions: NDArray[Any]) -> Values:
        """The levels in one place there."""
        return np.where(self.is_log, (self.starts + positions) / self.stretches, 1)

    def shares(self, shares: Values, first: NDArray[Any] | int, last: NDArray[Any]) -> Values:
        """(..., d) numbers in [0, 1) that are even in the logarithm, from ones that are even.

        They are for a draw in which the levels from `first` to `last` own equal slices.
        """
        low, high = self.places(np.stack(np.broadcast_arrays(first - 0.5, last + 0.5)))
        positions = self.positions(low + shares * (high - low))
        return np.where(
            self.is_log, ((positions - first + 0.5) / (last - first + 1)).clip(0), shares
        )
