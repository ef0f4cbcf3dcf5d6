"""Results that are too good to take on trust, as a typing error would be."""

from collections.abc import Iterator

import numpy as np

from nextbest.optimize.arrays import Flags, Values
from nextbest.optimize.models.warp import without_cliffs

DOUBTFUL_SPANS = 3
"""By so many times their range, a result that leads all others is too good to take on trust."""
MIN_OTHERS = 8
MAX_SHARE = 1 / 4
"""Any more leaders are no slip, but the upper side of a cliff."""
MAX_STEPS = 8


def too_good(values: Values) -> Iterator[Flags]:
    """Sets that lead all the others by several times their range, which no cliff may stretch.

    The largest comes first.
    """
    quarters = np.sort(values / 4)  # So that differences can't overflow.
    firsts = np.arange(max(MIN_OTHERS, len(values) - int(MAX_SHARE * len(values))), len(values))
    steps = quarters[firsts] - quarters[firsts - 1]
    # The better half of the others is a quick lower bound on their range.
    firsts = firsts[steps / DOUBTFUL_SPANS > quarters[firsts - 1] - quarters[firsts // 2]]
    for first in firsts[:MAX_STEPS]:
        is_ahead: Flags = values / 4 >= quarters[first]
        span = np.ptp(without_cliffs(values[~is_ahead]) / 4)
        if 0 < span < (quarters[first] - quarters[first - 1]) / DOUBTFUL_SPANS:
            yield is_ahead
