"""Pareto fronts, and what they leave undominated. It needs no torch, as the API uses it too.

Boxes are (B, 2, c): the lower and upper corner of each, over c objectives to be maximised.
BoTorch's partitioning gives about as many, but takes 25 to 55 times as long at c = 3 and 4.
"""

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


def everything_above(reference: Values) -> Values:
    return np.array([[reference, np.full_like(reference, np.inf)]])


def without_dominated(boxes: Values, points: Values) -> Values:
    """The boxes, less what the (n, c) points dominate."""
    # From the top of the last objective down, a piece that lies above one point is never cut again.
    for point in points[np.argsort(-points[:, -1], kind="stable")]:
        is_hit = (boxes[:, 0] < point).all(axis=1)
        pieces, rest = [boxes[~is_hit]], boxes[is_hit]
        for objective, value in enumerate(point):
            beyond = rest[rest[:, 1, objective] > value]
            beyond[:, 0, objective] = value
            pieces.append(beyond)
            rest[:, 1, objective] = np.minimum(rest[:, 1, objective], value)
        boxes = np.concatenate(pieces)
    for objective in range(points.shape[1]):
        boxes = _joined_along(objective, boxes)
    return boxes


def _joined_along(objective: int, boxes: Values) -> Values:
    """Boxes that meet face to face become one."""
    faces = np.delete(boxes, objective, axis=2).reshape(len(boxes), -1)
    order = np.lexsort([boxes[:, 0, objective], *faces.T])
    boxes, faces = boxes[order], faces[order]
    bottoms, tops = boxes[:, :, objective].T
    is_gap = (faces[1:] != faces[:-1]).any(axis=1) | (bottoms[1:] != tops[:-1])
    joined: Values = boxes[np.append(True, is_gap)]
    joined[:, 1, objective] = tops[np.append(is_gap, True)]
    return joined
