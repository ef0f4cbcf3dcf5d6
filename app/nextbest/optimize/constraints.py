"""Parameter constraints, as plain data that needs no torch."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

RELATIVE_SLACK = 1e-12
"""A result keeps a linear rule if it would once each number were moved by this share of itself,
and by its axis's `Numbers.slack`. Suggestions use half of that at most."""
CONTINUOUS_SLACK = 1e-9


@dataclass(frozen=True)
class Numbers:
    """The numbers that an axis's levels stand for: straight lines between knots."""

    levels: tuple[int, ...]
    """Rising, from 0 to the last level."""
    values: tuple[float, ...]
    """In any order, since a list of values need not be sorted."""
    log: bool = False
    """The lines are straight in the logarithm of the values."""

    def slack(self, continuous: bool) -> float:
        """A share of a continuous range. Steps carry the rounding of the lowest number."""
        if continuous and len(self.values) > 1:
            return CONTINUOUS_SLACK * max(map(abs, self.values))
        return 16 * sys.float_info.epsilon * abs(min(self.values))


@dataclass(frozen=True)
class Linear:
    """Limits on the sum of each coefficient times its axis's number."""

    coefficients: Mapping[int, float]
    at_least: float = -math.inf
    at_most: float = math.inf


@dataclass(frozen=True)
class Rules:
    """What every suggestion keeps."""

    linear: tuple[Linear, ...] = ()
    numbers: Mapping[int, Numbers] = field(default_factory=dict)
    """For each axis of `linear`."""
    levels: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """The only levels that these axes may take, rising. Very many come as a `range`."""
    max_changes: int | None = None
    """How many axes may differ from the baseline."""
