"""The NumPy arrays that the optimiser passes round."""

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
