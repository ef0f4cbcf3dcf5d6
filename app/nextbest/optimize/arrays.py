"""The NumPy arrays that the optimiser passes round, and scales at which they can't overflow."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
"""Places along the first dimension of another array, most often the history's."""
Levels = NDArray[np.int64]
Values = NDArray[np.float64]
Flags = NDArray[np.bool_]
Points = NDArray[np.integer[Any]]
"""(m, d) a level for every axis, as in a history."""

RESOLUTION = 1e-6
"""Scores or standardised means closer than this are tied, so that rounding decides nothing."""


def exponent_of(values: Values) -> int:
    """Of the least power of two above all their sizes."""
    return math.frexp(abs(values).max())[1]


def finite_ldexp(number: float, exponent: int) -> float:
    """`number` times 2**`exponent`, stopping at the largest finite float."""
    try:
        scaled = math.ldexp(number, exponent)
    except OverflowError:
        scaled = math.copysign(math.inf, number)
    return min(max(scaled, -sys.float_info.max), sys.float_info.max)
