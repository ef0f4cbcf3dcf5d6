"""The Pareto front of some results. It needs no torch, so that the API can use it too."""

import numpy as np
from numpy.typing import NDArray


def undominated(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """The rows of (n, c) values, to be maximised, that no other beats. Of equal rows, the first.

    They come in falling order of the first column.
    """
    left = np.lexsort(-values.T[::-1])
    front = []
    while len(left):
        front.append(left[0])
        left = left[(values[left] > values[left[0]]).any(axis=1)]
    return np.array(front, dtype=np.int64)
