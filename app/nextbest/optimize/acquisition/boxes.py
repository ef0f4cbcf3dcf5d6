"""Cuts what a front leaves undominated into disjoint boxes.

Boxes are (B, 2, c): the lower and upper corner of each, over c objectives to be maximised.
BoTorch's partitioning gives about as many, but takes over a hundred times as long at c = 4.
"""

import numpy as np

from nextbest.optimize.arrays import Values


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
