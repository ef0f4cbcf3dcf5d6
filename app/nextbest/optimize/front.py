"""The Pareto front of some results. It needs no torch, so that the API can use it too."""

import numpy as np

from nextbest.optimize.arrays import Flags, Rows, Values

MAX_COMPARED = 96


def undominated(values: Values) -> Rows:
    """The rows of (n, c) values, to be maximised, that no other beats. Of equal rows, the first.

    They come in falling order of the first column.
    """
    order = np.lexsort(-values.T[::-1])
    everyone = np.ones(len(order), dtype=np.bool_)
    rest = values[order, min(1, values.shape[1] - 1) :]
    return np.compress(~_matched(rest, everyone, everyone), order)


def spread_out(values: Values, count: int, first: int = 0) -> Rows:
    """Up to `count` rows of (n, c) values: `first`, then each furthest from those before it."""
    rows, gaps = [first], np.full(len(values), np.inf)
    while len(rows) < min(count, len(values)):
        gaps = np.minimum(gaps, np.square(values - values[rows[-1]]).sum(axis=1))
        gaps[rows[-1]] = -1
        rows.append(int(gaps.argmax()))
    return np.array(rows[: len(values)], dtype=np.int64)


def _matched(values: Values, rivals: Flags, judged: Flags) -> Flags:
    """Which judged rows have a rival before them that is as high in every column.

    By Kung's divide and conquer, since comparing all pairs of a long front would take minutes.
    """
    n, columns = values.shape
    matched: Flags
    if n <= MAX_COMPARED:
        as_high = np.logical_and.reduce([column >= column[:, None] for column in values.T])
        matched = judged & (np.tril(as_high, -1) & rivals).any(axis=1)
    elif columns == 1:
        highest = np.maximum.accumulate(np.where(rivals, values[:, 0], -np.inf))
        matched = judged & np.append(False, highest[:-1] >= values[1:, 0])
    else:
        halves = slice(n // 2), slice(n // 2, n)
        matched = np.concatenate([_matched(values[h], rivals[h], judged[h]) for h in halves])
        # Between the halves, an order by the first column can stand in for that column.
        is_early = np.arange(n) < n // 2
        rows = np.flatnonzero(np.where(is_early, rivals, judged) & ~matched)
        rows = rows[np.argsort(-values[rows, 0], kind="stable")]
        matched[rows] = _matched(values[rows, 1:], is_early[rows], ~is_early[rows])
    return matched
