"""The arrays that spaces work with on the host."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Levels = NDArray[np.int64]
Flags = NDArray[np.bool_]


def locate(numbers: Levels, counts: Levels) -> tuple[Levels, Levels]:
    """For items numbered through groups of these sizes: each one's group, and its place there."""
    ends = counts.cumsum()
    groups = ends.searchsorted(numbers, side="right")
    return groups, numbers - (ends - counts)[groups]
