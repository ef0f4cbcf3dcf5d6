"""Trials that look into a range which has just been widened.

A converged model follows a slope over the old bound well. Where it sees none, it tries the far
corners of the new ground. Those are bad for other reasons, and it then rules out all in between.
"""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from nextbest.optimize.models.model_list import ModelList
from nextbest.optimize.space.tried import Tried
from nextbest.optimize.strategy import MANY_LEVELS

PATIENCE = 10
"""Once the best lies on new ground, the others wait for so many trials without a gain."""


def opening_trials(models: ModelList, tried: Tried, rng: np.random.Generator) -> Iterator[Tensor]:
    """(d,) the best point, with one axis on an opened level that no trial has had yet.

    On a long axis the model has the first trial, as it knows better how far to go.
    """
    data, space, openings = models.data, models.space, models.problem.openings
    points = data.history.points
    if openings is None:
        return
    left = [(axis, level) for axis, level in openings.levels if level not in points[:, axis]]
    if not left or not len(row := data.best_rows(1)):
        return
    is_gaining, best = len(points) - row[0] <= PATIENCE, data.points(row)
    for axis, level in left:
        old, own = points[: openings.since, axis], points[row[0], axis]
        is_new = own not in old
        if models.problem.axes[axis].ordered:
            is_new = not old.min() <= own <= old.max()
        is_first = len(points) == openings.since
        if (is_gaining and is_new) or (is_first and models.problem.axes[axis].size > MANY_LEVELS):
            continue
        column, moved = space.tensor(np.flatnonzero(space.free == axis)), best.clone()
        moved[0, column] = level
        point = tried.region.repair(moved, rng, keep=column)
        if point[0, column] == level and not tried.contains(point):
            tried.add(point[0])
            yield point[0]
